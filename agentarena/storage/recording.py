"""Makes the record of a trial that has ended."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from agentarena.config.providers import agent_kind
from agentarena.core import events
from agentarena.core.cases import SuitePlace
from agentarena.core.digest import digest
from agentarena.core.results import Conduct
from agentarena.core.settings import Settings
from agentarena.protocols.tags import rationale
from agentarena.records.record import (
    FORMAT,
    EngineIdentity,
    Opponent,
    Record,
    SeatRecord,
    Totals,
    TrialHeader,
)
from agentarena.tasks.setup import TrialSetup
from agentarena.tasks.trial import Trial


@dataclass(frozen=True)
class Seat:
    """An agent, as a record describes it."""

    model: str
    setup: TrialSetup
    settings: Settings
    config: dict[str, Any]
    """The run's, with this model and its mode alone."""


@dataclass(frozen=True)
class Context:
    """What a record says of its run, beyond the header and the trial itself."""

    arena_version: str
    suite: SuitePlace
    agent: Seat
    rival: Seat | None
    engine: EngineIdentity | None
    fallback: EngineIdentity | None


def build_record(header: TrialHeader, context: Context, trial: Trial, finished_at: float) -> Record:
    outcome = trial.referee.outcome
    if outcome is None:
        raise RuntimeError("only a finished trial has a record")
    setup, moves = context.agent.setup, trial.referee.position.moves
    side = setup.side(header.case)
    messages = trial.messages(side)
    departures = setup.departures(header.settings, header.case)
    seats: Sequence[SeatRecord] = ()
    if context.rival:
        seated = {side: context.agent, setup.game.opponent(side): context.rival}
        seats = [_seat(trial, s, agent, won=outcome.winner == s) for s, agent in seated.items()]
    return Record(
        format=FORMAT,
        id=header.id,
        task=setup.task.name,
        game=setup.game.name,
        mode=setup.seat.mode.name,
        model=header.model,
        trial=header.trial,
        standard=not departures,
        departures=departures,
        **agent_kind(header.settings.model),
        case=header.case,
        side=side,
        moves=list(moves),
        result=setup.verdict(header.case, trial),
        totals=Totals.of(messages),
        settings=header.settings,
        behaviours=header.behaviours,
        suite=context.suite,
        started_at=header.started_at,
        finished_at=finished_at,
        conduct=conduct_of(trial, side) if header.settings.match else None,
        arena_version=context.arena_version,
        config=context.agent.config,
        opponent=Opponent(context.engine, context.fallback, trial.opponent_moves),
        templates=setup.templates,
        messages=messages,
        digest=digest(messages),
        events=trial.events,
        seats=seats,
    )


def _seat(trial: Trial, side: str, agent: Seat, *, won: bool) -> SeatRecord:
    messages = trial.messages(side)
    return SeatRecord(
        side=side,
        model=agent.model,
        status="pass" if won else "fail",
        totals=Totals.of(messages),
        conduct=conduct_of(trial, side),
        settings=agent.settings,
        config=agent.config.get("model", {}),
        templates=agent.setup.templates,
        messages=messages,
        digest=digest(messages),
    )


def conduct_of(trial: Trial, side: str) -> Conduct:
    moved = clean = 0
    has_failed = False
    for event in trial.events:
        if event.to != side:
            continue
        if isinstance(event, events.FAULTS):
            has_failed = True
        elif isinstance(event, events.Moved):
            moved, clean, has_failed = moved + 1, clean + (not has_failed), False
    replies = (m.content for m in trial.messages(side) if m.role == "assistant")
    reasons = sum(bool(rationale(text, trial.protocols[side].edition)) for text in replies)
    return Conduct(moved + has_failed, clean, reasons)
