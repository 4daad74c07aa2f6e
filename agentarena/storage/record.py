"""The record of one finished trial."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal

from msgspec import Struct

from agentarena.core.cases import Case
from agentarena.core.digest import digest
from agentarena.core.events import Event
from agentarena.core.messages import Message
from agentarena.storage.totals import Totals as Totals
from agentarena.tasks.base import Result
from agentarena.tasks.conduct import Conduct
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
    """None in a puzzle, whose solution holds the opponent's moves, and where two agents play."""
    fallback: EngineIdentity | None
    moves: list[OpponentMove]


class SeatHead(Struct, frozen=True):
    """One of the two agents of a game."""

    side: str
    model: str
    status: Literal["pass", "fail"]
    totals: Totals
    conduct: Conduct
    settings: Settings


class SeatRecord(SeatHead, frozen=True):
    config: dict[str, Any]
    """Its model's section."""
    templates: dict[str, str]
    messages: list[Message]
    digest: str


class RecordHead(Struct, frozen=True, kw_only=True, omit_defaults=True):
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
    conduct: Conduct | None = None
    """In a match or tournament."""
    seats: Sequence[SeatHead] = ()
    """Where two agents play. The other fields then describe the first."""


class Record(RecordHead, frozen=True, kw_only=True):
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
    seats: Sequence[SeatRecord] = ()


@dataclass(frozen=True)
class Participant:
    """An agent, as a record describes it."""

    model: str
    terms: Terms
    settings: Settings
    config: dict[str, Any]
    """The run's, with this model and its mode alone."""


@dataclass(frozen=True)
class Context:
    """What a record says of its run, beyond the heading and the trial itself."""

    arena_version: str
    suite: SuitePlace
    agent: Participant
    rival: Participant | None
    engine: EngineIdentity | None
    fallback: EngineIdentity | None


def build_record(heading: Heading, context: Context, trial: Trial, finished_at: float) -> Record:
    outcome = trial.referee.outcome
    if outcome is None:
        raise RuntimeError("only a finished trial has a record")
    terms, moves = context.agent.terms, trial.referee.position.moves
    side = terms.side(heading.case)
    messages = trial.messages(side)
    departures = terms.departures(heading.settings, heading.case)
    seats: Sequence[SeatRecord] = ()
    if context.rival:
        seated = {side: context.agent, terms.game.opponent(side): context.rival}
        seats = [_seat(trial, s, agent, won=outcome.winner == s) for s, agent in seated.items()]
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
        moves=list(moves),
        result=terms.task.verdict(heading.case, side, moves, outcome),
        totals=Totals.of(messages),
        settings=heading.settings,
        suite=context.suite,
        started_at=heading.started_at,
        finished_at=finished_at,
        conduct=Conduct.of(trial, side) if heading.settings.match else None,
        arena_version=context.arena_version,
        config=context.agent.config,
        opponent=Opponent(context.engine, context.fallback, trial.opponent_moves),
        templates=terms.templates,
        messages=messages,
        digest=digest(messages),
        events=trial.events,
        seats=seats,
    )


def _seat(trial: Trial, side: str, agent: Participant, *, won: bool) -> SeatRecord:
    messages = trial.messages(side)
    return SeatRecord(
        side=side,
        model=agent.model,
        status="pass" if won else "fail",
        totals=Totals.of(messages),
        conduct=Conduct.of(trial, side),
        settings=agent.settings,
        config=agent.config.get("model", {}),
        templates=agent.terms.templates,
        messages=messages,
        digest=digest(messages),
    )
