"""The record of one finished trial."""

import math
from collections.abc import Iterable
from typing import Any

from msgspec import Struct

from agentarena.core.cases import Case
from agentarena.core.digest import digest
from agentarena.core.events import Event
from agentarena.core.messages import Message, Usage
from agentarena.tasks.base import Result
from agentarena.tasks.settings import Settings
from agentarena.tasks.terms import Terms
from agentarena.tasks.trial import OpponentMove, Trial

FORMAT = 1


class Heading(Struct, frozen=True):
    """What is known of a trial before it starts. It is a journal's first line."""

    format: int
    id: str
    """Unique to one playing of the trial, and so the same in copies of its record."""
    model: str
    trial: int
    case: Case
    settings: Settings
    started_at: float


class SuitePlace(Struct, frozen=True):
    """Where a case stands in the split or file that it came from."""

    split: str | None
    index: int
    size: int
    """How many cases a whole row of scores has."""
    digest: str


class EngineIdentity(Struct, frozen=True):
    backend: str
    name: str
    sha256: dict[str, str]
    """Of its `binary` and its `network`, where it has them."""
    options: dict[str, str | int]


class Opponent(Struct, frozen=True):
    engine: EngineIdentity | None
    """None in a puzzle, whose solution holds the opponent's moves."""
    fallback: EngineIdentity | None
    moves: list[OpponentMove]


class Totals(Struct, frozen=True):
    """Sums over replies. Tokens and cost cover only the replies for which they are known."""

    replies: int = 0
    usage: Usage = Usage(0, 0)
    without_usage: int = 0
    cost: float = 0.0
    without_cost: int = 0
    truncated: int = 0
    refused: int = 0
    served_by: tuple[str, ...] = ()

    @classmethod
    def of(cls, messages: Iterable[Message]) -> "Totals":
        return cls.sum(cls._of_reply(reply) for reply in messages if reply.role == "assistant")

    @classmethod
    def _of_reply(cls, reply: Message) -> "Totals":
        served_by = " via ".join(filter(None, (reply.served_model, reply.served_provider)))
        return cls(
            replies=1,
            usage=reply.usage or Usage(0, 0),
            without_usage=int(reply.usage is None),
            cost=reply.cost or 0.0,
            without_cost=int(reply.cost is None),
            truncated=int(reply.truncated),
            refused=int(reply.refused),
            served_by=(served_by,) if served_by else (),
        )

    @classmethod
    def sum(cls, parts: Iterable["Totals"]) -> "Totals":
        parts = list(parts)
        tokens = (sum(getattr(p.usage, name) for p in parts) for name in Usage.__struct_fields__)
        return cls(
            replies=sum(part.replies for part in parts),
            usage=Usage(*tokens),
            without_usage=sum(part.without_usage for part in parts),
            cost=math.fsum(part.cost for part in parts),
            without_cost=sum(part.without_cost for part in parts),
            truncated=sum(part.truncated for part in parts),
            refused=sum(part.refused for part in parts),
            served_by=tuple(sorted({name for part in parts for name in part.served_by})),
        )


class RecordHead(Struct, frozen=True):
    """The fields that scoring reads. They are decoded without the long ones."""

    format: int
    id: str
    task: str
    game: str
    mode: str
    model: str
    trial: int
    standard: bool
    departures: list[str]
    """The config keys that make it non-standard."""
    case: Case
    side: str
    moves: list[str]
    result: Result
    totals: Totals
    settings: Settings
    suite: SuitePlace
    started_at: float
    finished_at: float


class Record(RecordHead, frozen=True):
    """One finished trial. Its inputs are the replies in `messages` and `opponent.moves`."""

    arena_version: str
    config: dict[str, Any]
    opponent: Opponent
    templates: dict[str, str]
    """The user's own templates, if any."""
    messages: list[Message]
    digest: str
    """Of `messages`."""
    events: list[Event]


class Context(Struct, frozen=True):
    """What a record says of its run, beyond the heading and the trial itself."""

    arena_version: str
    config: dict[str, Any]
    suite: SuitePlace
    engine: EngineIdentity | None
    fallback: EngineIdentity | None


def build_record(
    heading: Heading, context: Context, terms: Terms, trial: Trial, finished_at: float
) -> Record:
    outcome = trial.referee.outcome
    if outcome is None:
        raise RuntimeError("only a finished trial has a record")
    side = terms.side(heading.case)
    messages = trial.messages(side)
    departures = terms.task.departures(terms.game, heading.settings, heading.case)
    return Record(
        format=FORMAT,
        id=heading.id,
        task=terms.task.name,
        game=terms.game.name,
        mode=terms.seat.mode.name,
        model=heading.model,
        trial=heading.trial,
        standard=not departures,
        departures=departures,
        case=heading.case,
        side=side,
        moves=list(trial.referee.position.moves),
        result=terms.task.verdict(heading.case, side, trial.referee.position.moves, outcome),
        totals=Totals.of(messages),
        settings=heading.settings,
        suite=context.suite,
        started_at=heading.started_at,
        finished_at=finished_at,
        arena_version=context.arena_version,
        config=context.config,
        opponent=Opponent(context.engine, context.fallback, trial.opponent_moves),
        templates=terms.templates,
        messages=messages,
        digest=digest(messages),
        events=trial.events,
    )
