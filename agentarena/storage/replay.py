"""Verifies records by playing their inputs again."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from agentarena.core.digest import digest
from agentarena.core.errors import ArenaError
from agentarena.storage.files import Paths, record_files
from agentarena.storage.mismatch import MismatchError, compare
from agentarena.storage.reading import NotARecordError, read_record, record_from_data
from agentarena.storage.record import Context, Heading, Record, build_record
from agentarena.storage.reference import ReferenceRecord
from agentarena.storage.reference_replay import replay_reference
from agentarena.tasks.terms import Terms, stored_terms
from agentarena.tasks.trial import Input, Trial

_REWORDED = "its wording is not this version's, so its messages were checked by digest only"


class ReplayResult(Struct, frozen=True):
    path: str
    ok: bool
    mismatch: str | None = None
    """The first difference."""
    notes: tuple[str, ...] = ()


def replay(source: Paths | Mapping[str, Any]) -> list[ReplayResult]:
    """Verify the records in files and folders, or one record as `play_trial` returns it."""
    if isinstance(source, Mapping):
        return list(_verify(dict(source)))
    return [result for path in record_files(source) for result in _verify(path)]


def _verify(source: Path | dict[str, Any]) -> Iterator[ReplayResult]:
    name = str(source) if isinstance(source, Path) else ""
    try:
        record = read_record(source) if isinstance(source, Path) else record_from_data(source)
        _, notes = replay_record(record)
    except NotARecordError:
        return
    except ArenaError as error:
        yield ReplayResult(name, ok=False, mismatch=str(error))
    else:
        yield ReplayResult(name, ok=True, notes=tuple(notes))


def replay_record(record: Record | ReferenceRecord) -> tuple[Trial, list[str]]:
    """The trial played again, and any notes. Raises `ArenaError` at the first difference."""
    if isinstance(record, ReferenceRecord):
        return replay_reference(record)
    settings = record.settings
    terms = stored_terms(settings, record.templates)
    same_wording = terms.protocol.wording == settings.wording
    trial = _play_again(record, terms)
    again = _record_again(record, terms, trial)

    compare("events", record.events, again.events)
    compare("moves", record.moves, again.moves)
    compare("result", record.result, again.result)
    if same_wording:
        compare("messages", record.messages, again.messages)
    else:
        compare("messages", _replies_in_place(record), _replies_in_place(again))
    compare("digest", record.digest, digest(record.messages))
    for name in ("opponent", "task", "game", "mode", "side", "standard", "departures", "totals"):
        compare(name, getattr(record, name), getattr(again, name))
    compare("config.budgets", record.config.get("budgets"), settings.budgets)
    compare("settings.own_templates", settings.own_templates, bool(record.templates))
    return trial, [] if same_wording else [_REWORDED]


def _play_again(record: Record, terms: Terms) -> Trial:
    replies = (message for message in record.messages if message.role == "assistant")
    moves = iter(record.opponent.moves)
    trial = terms.start(record.case)
    while not trial.is_over:
        # Once the events part ways, what follows fails for reasons that explain nothing.
        checked = len(trial.events)
        given: Input | None = next(replies, None) if trial.agent_to_reply else next(moves, None)
        if given is None:
            raise MismatchError("its replies and moves run out before the game ends")
        trial.take(given)
        if trial.events[checked:] != record.events[checked : len(trial.events)]:
            compare("events", record.events[: len(trial.events)], trial.events)
    return trial


def _record_again(record: Record, terms: Terms, trial: Trial) -> Record:
    heading = Heading(
        record.format,
        record.id,
        record.model,
        record.trial,
        record.case,
        record.settings,
        record.started_at,
    )
    opponent = record.opponent
    context = Context(
        record.arena_version, record.config, record.suite, opponent.engine, opponent.fallback
    )
    return build_record(heading, context, terms, trial, record.finished_at)


def _replies_in_place(record: Record) -> list[object]:
    return [m if m.role == "assistant" else replace(m, content="") for m in record.messages]
