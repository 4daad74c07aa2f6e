"""Splits a model's thinking from its answer, by the delimiters of every known family of models."""

import re
from collections.abc import Iterator

_TAGS = (
    *("think", "thinking", "thought", "thoughts", "reasoning", "scratchpad"),
    *("seed:think", "mm:think", "longcat_think"),
)
# What opens thinking, and what closes it. A chat template may have written the first itself.
_FAMILIES = (
    *((f"(?i:<{tag}>)", f"(?i:</{tag}>)") for tag in _TAGS),
    (r"\[THINK\]", r"\[/THINK\]"),  # Mistral
    ("◁think▷", "◁/think▷"),  # Kimi
    (r"<\|channel>(?:thought)?", r"<channel\|>"),  # Gemma
    (r"<\|think\|>", r"<\|/think\|>"),
    ("<unused94>(?:thought)?", "<unused95>"),  # MedGemma
    (r"<\|START_THINKING\|>", r"<\|END_THINKING\|>"),  # Cohere
    (r"<\|begin_of_thought\|>", r"<\|end_of_thought\|>"),
    (r"<\|inner_prefix\|>", r"<\|inner_suffix\|>"),  # Apertus
    # Apriel's and Granite's openings are plain English, and count only with their close.
    (r"\AHere are my reasoning steps:(?=.*\[BEGIN FINAL RESPONSE\])", r"\[BEGIN FINAL RESPONSE\]"),
    (r"\AHere is my thought process:(?=.*Here is my response:)", r"Here is my response:"),
    # gpt-oss, with its special tokens and as it reads once a tokenizer has dropped them.
    (
        r"<\|channel\|>(?:analysis|commentary)[^<]{0,80}(?:<\|constrain\|>\w{0,20})?<\|message\|>"
        r"|\Aanalysis(?=[^\sa-z:])|assistant(?:analysis|commentary)",
        r"<\|channel\|>final[^<]{0,80}(?:<\|constrain\|>\w{0,20})?<\|message\|>|assistantfinal",
    ),
)
_GRANITE, _HARMONY = str(len(_FAMILIES) - 2), str(len(_FAMILIES) - 1)
_DELIMITER = re.compile(
    # Delimiters are only quoted in inline code, and in the text of a `think` command.
    r"(?P<quoted>(?<![^ (])`[<\[][^`\s]{1,30}[>\]]`(?![\w`])|```\w*\nthink [^`\n]*\n```)"
    r"|(?P<end>(?:<\|end\|>)?<\|start\|>assistant|<\|(?:end|return|call)\|>)"
    r"|(?P<frame><\|(?:START|END)_RESPONSE\|>|<\|(?:begin|end)_of_solution\|>"
    r"|\[END FINAL RESPONSE\])|"
    + "|".join(f"(?P<open_{n}>{a})|(?P<close_{n}>{b})" for n, (a, b) in enumerate(_FAMILIES)),
    re.DOTALL,
)
_START = re.compile(r"<|\[|◁|`|analysis|assistant|Here ")
"""How every delimiter begins. Trying `_DELIMITER` only there is quicker than searching for it."""


def split_thinking(text: str) -> tuple[str, str]:
    """Return the answer and the thinking, without delimiters. The answer has no more to split.

    Thinking is each delimited block, closed or not, and all before a lone closing delimiter.
    """
    answer, thinking = text, []
    # Taking delimiters out can bring another to the start, where alone some of them count.
    while parts := _split_once(answer):
        answer = "\n".join(parts[0]).strip()
        thinking += parts[1]
    return answer, "\n".join(thinking).strip()


def _split_once(text: str) -> tuple[list[str], list[str]] | None:
    """Return the pieces of answer and of thinking, or None if the text has no delimiters."""
    answer: list[str] = []
    thinking: list[str] = []
    opened: list[str] = []
    cursor = 0
    for delimiter in _delimiters_in(text):
        kind, _, family = str(delimiter.lastgroup).partition("_")
        if kind == "quoted" or (kind == "close" and family == _GRANITE and family not in opened):
            continue
        if piece := text[cursor : delimiter.start()]:
            (thinking if opened else answer).append(piece)
        cursor = delimiter.end()
        if kind == "open" and family not in opened:
            opened.append(family)
        elif kind == "close" and opened:
            # A model may close with another family's delimiter than it opened with.
            del opened[opened.index(family) if family in opened else -1 :]
        elif kind == "close":
            thinking += answer
            answer.clear()
        elif kind == "end" and _HARMONY in opened:
            opened.clear()
    if not cursor:
        return None
    (thinking if opened else answer).append(text[cursor:])
    return answer, thinking


def _delimiters_in(text: str) -> Iterator[re.Match[str]]:
    end = 0
    for start in _START.finditer(text):
        if start.start() >= end and (delimiter := _DELIMITER.match(text, start.start())):
            end = delimiter.end()
            yield delimiter
