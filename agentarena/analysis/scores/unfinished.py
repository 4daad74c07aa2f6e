"""Counts the trials that have begun and have no record, and what they cost."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from math import fsum
from pathlib import Path
from typing import Any

import msgspec

from agentarena.analysis.scores.rows import ScoredRow
from agentarena.records.record import TrialHeader, cost_by_model
from agentarena.records.summary import TrialSummary
from agentarena.storage.journal import DamagedJournalError, Journal, Stop
from agentarena.storage.summary import Summaries
from agentarena.tasks.base import task_or_base


class WithoutARow(msgspec.Struct, frozen=True):
    """A model and setting in which trials have begun, and none has finished."""

    task: str
    game: str
    model: str
    setting: str
    unfinished_trials: int
    unfinished_cost: float | None
    unfinished_reasons: dict[str, int]


@dataclass(frozen=True)
class UnfinishedTrial:
    """One model's part in a trial that has a journal and no record."""

    path: Path
    header: TrialHeader
    settings_digest: str
    model: str
    cost: float | None
    stop: Stop
    error: str | None
    opponents_cost: float
    """What is known of the cost of a model that it plays against, and that has no row."""
    replies: int


def unfinished_trials(loaded: Summaries, damaged: dict[str, str]) -> list[UnfinishedTrial]:
    """Read the journals. One that cannot be read goes into `damaged`, with the cause."""
    if not loaded.journals:
        return []
    finished, lost = loaded.finished(), {t.path for t in loaded.trials if t.is_unfinished}
    seen = {(t.model, t.settings_digest, t.case_id, t.case_fen, t.trial) for t in finished}
    found: list[UnfinishedTrial] = []
    for path in sorted(loaded.journals, key=lambda path: path not in lost):
        try:
            journal = Journal(Path(path))
        except DamagedJournalError as error:
            damaged[path] = error.cause
            continue
        if header := journal.header:
            _, settings = loaded.pooled(header.model, header.settings, header.behaviours)
            case = header.case
            key = header.model, settings, case.id, case.fen, header.trial
            if key not in seen or path in lost:
                seen.add(key)
                found += _parts(journal, header, settings)
    return found


def _parts(journal: Journal, header: TrialHeader, settings: str) -> Iterator[UnfinishedTrial]:
    task, rival = header.settings.task, header.case.opponent
    has_two_rows = task_or_base(task).shares_a_folder
    stop = journal.stopped.cause if journal.stopped else Stop.NOT_FINISHED
    for model in [header.model, rival] if rival and has_two_rows else [header.model]:
        costs = [reply.cost for reply in journal.replies.get(model, ())]
        failed = cost_by_model(journal.failed_calls).get(model, 0.0)
        cost = None if None in costs else fsum(filter(None, costs)) + failed
        error = journal.stopped.error if journal.stopped else None
        others = (r for name, own in journal.replies.items() if name != model for r in own)
        theirs = 0.0 if has_two_rows else fsum(reply.cost or 0 for reply in others)
        about = journal.path, header, settings, model
        yield UnfinishedTrial(*about, cost, stop, error, theirs, len(costs))


def with_unfinished(
    rows: Sequence[ScoredRow], unfinished: Sequence[UnfinishedTrial], *, is_of_a_split: bool
) -> tuple[list[ScoredRow], list[WithoutARow]]:
    """Return the rows with what they leave out filled in, and the trials that no row has."""
    filled, placed = [], set()
    for scored in rows:
        model, trials = scored.row.model, [t for case in scored.by_case for t in case]
        failed = fsum(t.failed_calls_cost.get(model, 0) for t in trials if t.failed_calls_cost)
        own = [each for each in unfinished if each.model == model]
        if own:
            # A tournament's games have the settings of whoever moves first, but share a folder.
            folders, digests = (
                {Path(t.path).parent for t in trials},
                {t.settings_digest for t in trials},
            )
            own = [u for u in own if u.settings_digest in digests or u.path.parent in folders]
            placed |= set(map(id, own))
        if is_of_a_split and scored.group:
            own = [each for each in own if each.header.case.id in scored.group.by_case]
        row = msgspec.structs.replace(
            scored.row,
            failed_calls_cost=failed,
            unfinished_losses=sum(t.is_unfinished and _is_lost_by(t, model) for t in trials),
            **_figures(own),
        )
        filled.append(replace(scored, row=row))
    rowless = defaultdict(list)
    for each in unfinished:
        if id(each) not in placed:
            settings = each.header.settings
            rowless[settings.task, settings.game, each.model, settings.setting].append(each)
    return filled, [WithoutARow(*key, **_figures(own)) for key, own in sorted(rowless.items())]


def _is_lost_by(trial: TrialSummary, model: str) -> bool:
    return trial.passed != (trial.model == model)


def _figures(trials: Sequence[UnfinishedTrial]) -> dict[str, Any]:
    costs = [trial.cost for trial in trials]
    return {
        "unfinished_trials": len(trials),
        "unfinished_cost": None if None in costs else fsum(filter(None, costs)),
        "unfinished_reasons": dict(Counter(str(trial.stop) for trial in trials).most_common()),
    }
