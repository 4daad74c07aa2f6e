"""Warns, once for each model, of signs that its scores will not mean what they seem to."""

from collections import Counter

from agentarena.core.messages import Message
from agentarena.core.text import one_line
from agentarena.system.log import log

_HIGH_SHARE_TRUNCATED = 0.1
_FEWEST_REPLIES_TO_JUDGE = 20
_HIGH_SHARE_SILENT = 0.5
_FEWEST_SILENT = 5
_QUOTED_CHARACTERS = 300


class ReplyWarnings:
    def __init__(self) -> None:
        self._replies: Counter[str] = Counter()
        self._truncated: Counter[str] = Counter()
        self._silent: Counter[str] = Counter()
        self._warned: set[tuple[str, str]] = set()

    def see(self, model: str, reply: Message, *, has_command: bool) -> None:
        self._replies[model] += 1
        self._silent[model] += not has_command
        silent, replies = self._silent[model], self._replies[model]
        if not has_command and silent >= max(_FEWEST_SILENT, _HIGH_SHARE_SILENT * replies):
            self._warn(
                model,
                "no_command",
                f"{silent:,} of {replies:,} replies held no command that can be read, and such "
                f"trials are lost; if that is not what you mean to measure, stop the run. "
                f"{_quoted(reply)}",
            )
        self._truncated[model] += reply.truncated
        if self._replies[model] >= _FEWEST_REPLIES_TO_JUDGE:
            self._check_truncation(model)

    def conclude(self) -> None:
        for model in self._replies:
            self._check_truncation(model)

    def _check_truncation(self, model: str) -> None:
        truncated, replies = self._truncated[model], self._replies[model]
        if truncated >= _HIGH_SHARE_TRUNCATED * replies:
            self._warn(
                model,
                "truncated",
                f"{truncated:,} of {replies:,} replies were truncated, and are scored as they "
                "stand; a higher max_tokens may change the score",
            )

    def _warn(self, model: str, kind: str, text: str) -> None:
        if (model, kind) not in self._warned:
            self._warned.add((model, kind))
            log.warning("{model}: {text}", model=model, kind=kind, text=text)


def _quoted(reply: Message) -> str:
    """Return the end of a reply, which is where its command should be."""
    text = reply.content.strip()
    if not text:
        return f"The latest was empty, with finish reason {one_line(str(reply.finish_reason))}"
    verb = "ends" if len(text) > _QUOTED_CHARACTERS else "is"
    return f"The latest {verb}: {text[-_QUOTED_CHARACTERS:]!r}"
