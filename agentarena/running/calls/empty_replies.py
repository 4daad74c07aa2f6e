"""Tells a model that cannot answer within its token limit from one that only answers badly."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from pathlib import Path

from agentarena.agents.base import CallError
from agentarena.core.messages import Message

_PATIENCE_ONCE_ANSWERED = 3


class EmptyRepliesError(CallError):
    """So many replies in a row were cut off before any text that the model's setup is at fault."""


class InDoubtError(Exception):
    """A trial has ended on empty replies, and its record waits until the model proves to work."""


class EmptyReplies:
    """Counts each model's latest replies that were cut off with no text, by the trial's path."""

    def __init__(self, limit: int) -> None:
        self._limit = limit
        self._streaks: dict[str, Counter[Path]] = defaultdict(Counter)
        self._has_answered: set[str] = set()

    def resume(self, model: str, trial: Path, replies: Sequence[Message]) -> None:
        """Count an earlier run's replies, so that running again does not score them by default."""
        if replies and model not in self._has_answered and all(map(_is_empty, replies)):
            self._streaks[model][trial] = len(replies)

    def see(self, model: str, trial: Path, reply: Message) -> None:
        """Count a new reply, as its protocol has read it."""
        if _is_empty(reply):
            self._streaks[model][trial] += 1
        else:
            self._streaks[model].clear()
            self._has_answered.add(model)

    def is_in_doubt(self, trial: Path) -> bool:
        return bool(self._limit) and any(trial in streak for streak in self._streaks.values())

    def failure(self, model: str) -> EmptyRepliesError | None:
        """Return the reason to stop calling a model, if there is one."""
        limit = self._limit * (_PATIENCE_ONCE_ANSWERED if model in self._has_answered else 1)
        if not 0 < limit <= self._streaks[model].total():
            return None
        return EmptyRepliesError(
            f"{limit:,} replies in a row from {model} were cut off at the token limit with no text"
        )


def _is_empty(reply: Message) -> bool:
    has_answer = reply.content.strip() or reply.tool_calls or reply.command_from_reasoning
    return reply.truncated and not has_answer
