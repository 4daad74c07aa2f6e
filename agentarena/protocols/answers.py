"""Finds the move that a free-text reply commits to. No answer is better than a wrong guess."""
# ruff: noqa: RUF001

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise, takewhile
from operator import itemgetter

from agentarena.core.commands import Verb
from agentarena.core.game import Board, Game, Position
from agentarena.core.text import encodable
from agentarena.protocols.repl import fenced_blocks
from agentarena.protocols.written_moves import (
    MoveFinder,
    WrittenMove,
    first_of_line,
    reply_to,
    strip_markup,
)

_TAG = re.compile(
    r"<(/?)(?:answer|final_answer|(?:uci_|best_|final_)?move)>|<\|(?:begin|(end))_of_box\|>"
    r"|(?P<box>\\(?:boxed|fbox) ?\{)|(?P<brace>[{}])",
    re.IGNORECASE,
)
_JSON = re.compile(
    r"""(?<=[{,\s])(["'])(?:(?:final|best|my|chosen|next|uci|san)[_ ]?)?"""
    r"""(?:(?P<move>move(?:_?(?:uci|san))?|uci|san)|answer|action|solution|moves)\1\s*:\s*"""
    r"""(?P<value>"[^"\n]*"|'[^'\n]*'|\[[^\[\]]*\]|\{[^{}]*\}|null)"""
    r"""|(?P<bracket>[\[\]{}])|"(?:\\.|[^"\n\\]){0,5000}+["]""",
    re.IGNORECASE,
)

# A label is a noun with nothing but these before it, at the start of a line or a sentence.
_OWN = (
    "my|our|the|final|best|correct|right|winning|mating|strongest|optimal|chosen|selected"
    "|recommended|suggested|predicted|key|first|uci|san|iccs|so|therefore|thus|hence|and"
    "|here is|here['’]s|所以|因此|我的|最佳|最[终終]|正确|推荐"
)
_NOTATION = r"(?: ?\([^()\n]{1,30}\)| in \w+(?: notation| format)?| uci| san| to play| here)?"
_CHINESE_NOUN = "(?:答案|[着招走]法|走棋|选择|選擇)"
_NOUN = f"(?:move|answer|solution|choice|decision|output|final|{_CHINESE_NOUN})"
_FINAL = re.compile(
    r"(?<![a-z])(?:final|corrected|revised)[ _]?(?:answer|move|choice|decision|solution)"
    rf"|最[终終]{_CHINESE_NOUN}",
    re.IGNORECASE,
)
_START = r"(?:^[ #>+-]*+(?:\d{1,2}[.)] )?[^\w\n]{0,4}|(?<=[.!?] )|(?<=[。,])(?=[^\0-~]))"
_SEPARATOR = r"""["']? ?(?:(?:is|would be|是|为|為)? ?:|[=→]|- )"""
_STATEMENT = re.compile(
    r"(?:\b(?:answer|solution|(?:best|correct|right|winning|key|my|the) ?move(?: for \w+| here)?)"
    r" is|\bI(?: will|['’]ll| would|['’]d)? (?:play|choose|go with)|\bbestmove|我(?:走|选择)"
    rf"|{_CHINESE_NOUN}[是为為])[ :]*",
    re.IGNORECASE,
)
_RETRACTION = re.compile(r"\b(?:wait|actually|instead(?! of)|no[,.!:]|at first)|等等|不对", re.I)
_DOUBT = re.compile(r"\b(?:but|however|fails)\b|但", re.IGNORECASE)
_LEAD = re.compile(r"[\W\d]*+(?:(?:chess )?(?:best)?move )?", re.IGNORECASE)
_NO_WORDS = re.compile(r"\W*")
_GOES_ON = re.compile(r"[+#!?]* (?!(?:or|and|then|followed|(?:check)?mate)\b)[a-z]{2}")
_SENTENCE_END = re.compile(r"[+#!?]* ?[.。](?!\.)(?!\s*\d)")
_ANY_SENTENCE_END = re.compile(r"(?<! \d)[.!?] |[。\n]")
_LIST_ITEM = re.compile(r"\n[ #>•+-]*(?:\d[.)] *)?$")
_HEADING_END = re.compile(r"[+#!. )]*\n")
_FENCE_OPENING = re.compile(r"\A\s*```\w*\n")
_TAG_JOINT = re.compile(r"[ ,(]*(?:or|and|,|\d+\.+) *")
_ASIDE = re.compile(r"\((?!or\b)[^()]{1,60} [a-z]{2}[^()]{0,60}\)")
_ESCAPE = re.compile(r"\\u([0-9a-fA-F]{4})")
_RESIGNS = re.compile(r"\W*(?:I )?resign\W*", re.IGNORECASE)
# The limit may have cut `e2e4` to `e2`, or long castling to short.
_UNFINISHED = re.compile(r"(?<![A-Za-z0-9-])(?:[a-z]\d|[O0]-[O0])[a-z-]?\Z")
_LABELS_TRIED = 100
_ANSWER_LENGTH = 400
"""How far past its label an answer is looked for, in characters."""
_PROSE_LENGTH = 20_000
"""How much of the end of a reply is read for a move that was not marked."""


@dataclass(frozen=True)
class ReplyAnswer:
    word: str | None
    """The move as written, or None where the reply answers with no move, or with several."""
    is_guessed: bool = False


class AnswerReader:
    """Reads the replies of one game."""

    def __init__(self, game: Game, *, skips_comments: bool) -> None:
        self.game, self.skips_comments = game, skips_comments
        self.find_moves = MoveFinder(game).find
        sides = "|".join(map(re.escape, game.sides))
        self.label = re.compile(
            rf"(?:{_FINAL.pattern}){_NOTATION}(?:{_SEPARATOR}| is\b|[是为為])"
            rf"|{_START}(?:(?:{_OWN}|(?P<next>next)|(?P<side>{sides})(?:['’]s)?),?[ _]?){{0,5}}"
            rf"{_NOUN}(?: for (?P<owner>{sides}))?{_NOTATION}(?:{_SEPARATOR}| ?$)",
            re.IGNORECASE | re.MULTILINE,
        )

    def read(
        self, text: str, position: Position, *, is_cut: bool, may_be_cut: bool = False
    ) -> ReplyAnswer:
        """Return a reply's answer. One that `is_cut` at the token limit must have marked it.

        So must one that `may_be_cut`, unless it is nothing but one move.
        """
        must_mark = is_cut or (may_be_cut and not self.is_one_move(text))
        search = _AnswerSearch(self, position, must_mark)
        if is_cut and (unfinished := _UNFINISHED.search(text, max(0, len(text) - 4))):
            text = text[: unfinished.start()]
        if tagged := _last_tagged(text):
            inside, after_box = tagged
            return search.final(after_box) or search.marked(inside) or search.whole(inside)
        return search.marked(text) or (ReplyAnswer(None) if must_mark else search.guessed(text))

    def is_one_move(self, reply: str) -> bool:
        text = strip_markup(reply) if len(reply.strip()) <= _ANSWER_LENGTH else ""
        moves = self.find_moves(text)
        return len(moves) == 1 and bool(
            _LEAD.fullmatch(text, 0, moves[0].start) and _NO_WORDS.fullmatch(text, moves[0].end)
        )


@dataclass
class _AnswerSearch:
    reader: AnswerReader
    position: Position
    is_cut: bool

    @cached_property
    def board(self) -> Board:
        return self.position.board(self.reader.game)

    def whole(self, marked: str) -> ReplyAnswer:
        """Return the answer in a tag or a JSON value, which counts even if it is no move."""
        if self.reader.game.written_move().fullmatch(marked.strip()):
            return ReplyAnswer(marked.strip())
        text = strip_markup(marked)
        text = text[:_PROSE_LENGTH]
        if self.reader.find_moves(without_asides := _ASIDE.sub(" ", text)):
            text = without_asides
        if moves := self.reader.find_moves(text):
            return ReplyAnswer(self._stated(text, moves) or self._first(moves))
        return ReplyAnswer(Verb.RESIGN if _RESIGNS.fullmatch(text) else marked.strip() or None)

    def final(self, reply: str) -> ReplyAnswer | None:
        """Return the answer after the last label such as "Final answer:" that has one."""
        text = strip_markup(reply)
        found = self._labelled(text, [*filter(_is_final, self._labels(text))])
        return found[1] if found else None

    def marked(self, reply: str) -> ReplyAnswer | None:
        """Return the answer under a final label, a JSON key, or else another label or a fence."""
        value = self._json_value(reply)
        # A label inside the JSON that ends a reply is only part of its reasons.
        is_json = value is not None and reply.rstrip("`\n\r ").endswith("}")
        if not is_json and (answer := self.final(reply)):
            return answer
        if value is not None:
            return self.whole(value)
        text = strip_markup(reply)
        labels = self._labels(text)
        labelled = self._labelled(text, [label for label in labels if not label["next"]])
        marks = filter(None, (labelled, self._fenced(text)))
        # After "First move:", "Next move:" is a later move of the line.
        found = max(marks, key=itemgetter(0), default=None) or self._labelled(text, labels)
        return found[1] if found else None

    def guessed(self, reply: str) -> ReplyAnswer:
        """Return the move that prose says it plays, or else its last move or line of moves."""
        text = strip_markup(reply[-_PROSE_LENGTH:])
        finals = [label.end() for label in self._labels(text) if _is_final(label)]
        text = text[max(finals, default=0) :]
        moves = self.reader.find_moves(text)
        if not moves:
            return ReplyAnswer(None)
        stated = _last_stated(text, moves)
        if stated is not None:
            run = _run(text, moves[stated:])
            if not _RETRACTION.search(text[run[-1].end : moves[-1].start]):
                later = moves[stated + len(run) :]
                end = self._next_subject(text, run[0], later) or moves[-1]
                doubt = _DOUBT.search(text[run[-1].end : end.start])
                is_doubted = doubt and moves[-1].word != run[0].word
                return ReplyAnswer(None if is_doubted else self._first(run), is_guessed=True)
        start = len(moves) - 1
        while start and moves[start].is_joined and not _starts_a_sentence(text, moves[start]):
            start -= 1
        if self._continues_a_line(moves[: start + 1]):
            return ReplyAnswer(None)
        return ReplyAnswer(self._first(moves[start:]), is_guessed=True)

    def _next_subject(
        self, text: str, stated: WrittenMove, later: Sequence[WrittenMove]
    ) -> WrittenMove | None:
        """Return the move with which prose turns from its stated move to other candidates."""
        sentence_end = _ANY_SENTENCE_END.search(text, stated.end)
        if not (self.reader.skips_comments and sentence_end):
            return None
        own = self.board.read_move(stated.word)
        for move in later:
            if move.start > sentence_end.start() and move.word != stated.word:
                played = self.board.read_move(move.word)
                if played != own if played else _LIST_ITEM.search(move.before):
                    return move
        return None

    def _labels(self, text: str) -> list[re.Match[str]]:
        """Return the labels in text without markup, but for those of the other side's moves."""
        return [
            label
            for label in self.reader.label.finditer(text)
            if not (side := label["side"] or label["owner"]) or side.lower() == self.board.turn
        ]

    def _labelled(
        self, text: str, labels: Sequence[re.Match[str]]
    ) -> tuple[int, ReplyAnswer] | None:
        """Return the last of some labels that has an answer, by its place, and that answer."""
        for label in reversed(labels[-_LABELS_TRIED:]):
            after = text[label.end() : label.end() + _ANSWER_LENGTH]
            answer = self._leading(after)
            lines = (after.lstrip() if _is_final(label) else after).split("\n")
            if not answer and (moves := self.reader.find_moves(lines[0])):
                word = self._stated(lines[0], moves) or self._first(moves)
                answer = ReplyAnswer(word) if word or _is_final(label) else None
                if self.reader.skips_comments and _is_final(label):
                    answer = self._below_comment(text[label.end() :], moves, word) or answer
            if not answer and _is_final(label):
                below = (self._leading("\n".join(lines[n:])) for n in range(1, len(lines)))
                answer = next(filter(None, below), None)
            # A cut reply is mostly thought, where "Move: Ra7?" only asks.
            if answer and not (self.is_cut and not _is_final(label) and "?" in lines[0]):
                return label.start(), answer
        return None

    def _below_comment(
        self, section: str, moves: Sequence[WrittenMove], word: str | None
    ) -> ReplyAnswer | None:
        """Return what is marked below a final label's first line, if that line only comments.

        The line names `moves`, and would be read as `word`.
        """
        line, _, rest = section.lstrip().partition("\n")
        is_heading = not section.partition("\n")[0].strip()
        if word and (not is_heading or self._stated(line, moves)):
            return None
        alone = [each for each in rest[:_PROSE_LENGTH].split("\n") if self.reader.is_one_move(each)]
        below = self.marked(rest) or (None if word or alone[1:] else self._leading("".join(alone)))
        # The rest of the comment's own line of play is no new answer.
        if word and below and (not below.word or reply_to(self.board, word, below.word)):
            return None
        return below

    def _fenced(self, text: str) -> tuple[int, ReplyAnswer] | None:
        for place, block in reversed([*fenced_blocks(text)][-_LABELS_TRIED:]):
            if answer := self._leading(block[:_ANSWER_LENGTH]):
                return place, answer
        return None

    def _leading(self, text: str) -> ReplyAnswer | None:
        """Return the answer that some text starts with, if it starts with one."""
        text = _FENCE_OPENING.sub("", text)
        if _RESIGNS.fullmatch(text.strip().partition("\n")[0]):
            return ReplyAnswer(Verb.RESIGN)
        moves = self.reader.find_moves(text)
        if moves and _LEAD.fullmatch(moves[0].before):
            return ReplyAnswer(self._first(_run(text, moves)))
        return None

    def _stated(self, text: str, moves: Sequence[WrittenMove]) -> str | None:
        stated = _last_stated(text, moves)
        return None if stated is None else self._first(_run(text, moves[stated:]))

    def _json_value(self, text: str) -> str | None:
        """Return the last of the outermost move keys' values, or all of them if in a list."""
        brackets: list[str] = []
        values: list[str] = []
        best = (len(text), True)
        for found in _JSON.finditer(text):
            if bracket := found["bracket"]:
                brackets[-1:] = [*brackets[-1:], bracket] if bracket in "[{" else []
            elif found["value"] and brackets:
                value = "" if found["value"] == "null" else _unquoted(found["value"])
                rank = (len(brackets), not found["move"])
                if rank <= best and (found["move"] or self.reader.find_moves(strip_markup(value))):
                    if rank < best or brackets[-2:-1] != ["["]:
                        values.clear()
                    best = rank
                    values.append(value)
        return ", ".join(values) if values else None

    def _continues_a_line(self, moves: Sequence[WrittenMove]) -> bool:
        """Return whether the last move's number may follow on from a line that prose broke up."""
        *earlier, last = moves
        if last.number is None:
            return False
        wanted = last.number if last.is_dotted else last.number - 1
        for move, following in reversed([*pairwise(moves)]):
            if move.number == wanted and not (move.is_dotted and last.is_dotted):
                return self._first([move, following]) is not None or move is not earlier[-1]
        return False

    def _first(self, moves: Sequence[WrittenMove]) -> str | None:
        return first_of_line(moves, self.board) if moves[1:] else moves[0].word


def _unquoted(value: str) -> str:
    text = value.strip("\"'").replace("\\n", "\n")
    return encodable(_ESCAPE.sub(lambda code: chr(int(code[1], 16)), text))


def _is_final(label: re.Match[str]) -> bool:
    return bool(_FINAL.search(label[0]))


def _last_tagged(text: str) -> tuple[str, str] | None:
    """Return what the last tag or box holds, the inner of two, and the text after it if a box."""
    spans: list[tuple[int, int, int, int]] = []
    braces: list[re.Match[str] | None] = []
    tag = None
    for found in _TAG.finditer(text):
        opening = None
        if found["box"] or found["brace"] == "{":
            braces.append(found if found["box"] else None)
        elif found["brace"]:
            opening = braces.pop() if braces else None
        elif found[1] or found[2]:
            opening, tag = tag, None
        else:
            tag = found
        if opening:
            spans.append((opening.start(), opening.end(), found.start(), found.end()))
    if not spans:
        return None
    spans.sort()
    _, start, end, _ = spans[-1]
    # Tags that are joined as moves are, by "or" or a move number, are one answer.
    for (_, earlier, _, gap_start), (gap_end, *_) in reversed([*pairwise(spans)]):
        if gap_start > gap_end or not _TAG_JOINT.fullmatch(strip_markup(text[gap_start:gap_end])):
            break
        start = earlier
    inside = _TAG.sub(lambda found: found[0] if found.lastgroup else " ", text[start:end])
    return inside, text[end:] if text[end] == "}" else ""


def _last_stated(text: str, moves: Sequence[WrittenMove]) -> int | None:
    """Return the index of the last move that follows words such as "I play", or is the heading."""
    stated = [
        index
        for index, move in enumerate(moves)
        if any(
            _LEAD.fullmatch(move.before, words.end()) for words in _STATEMENT.finditer(move.before)
        )
    ]
    is_heading = not moves[0].before.strip(" \n#") and _HEADING_END.match(text, moves[0].end)
    return stated[-1] if stated else 0 if is_heading else None


def _starts_a_sentence(text: str, move: WrittenMove) -> bool:
    starts_prose = "\n" in move.before and move.number is None and _GOES_ON.match(text, move.end)
    return bool(starts_prose or _SENTENCE_END.match(move.before))


def _run(text: str, moves: Sequence[WrittenMove]) -> list[WrittenMove]:
    """Return the first move, and those given together with it before any prose."""

    def belongs(move: WrittenMove) -> bool:
        is_apart = "\n\n" in move.before.replace(" ", "") or _SENTENCE_END.match(move.before)
        starts_prose = _GOES_ON.match(text, move.end)
        return move.is_alternative or (move.is_joined and not is_apart and not starts_prose)

    return [moves[0], *takewhile(belongs, moves[1:])]
