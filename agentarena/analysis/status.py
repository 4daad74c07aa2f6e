"""How far each model is in a folder, whether or not a run is going on in it."""

import os
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from agentarena.analysis.scores.unfinished import UnfinishedTrial
from agentarena.core.forks import Fork
from agentarena.core.game import DRAW
from agentarena.records.record import Totals
from agentarena.storage.journal import Stop
from agentarena.storage.summary import Summaries
from agentarena.tasks.base import task_or_base


@dataclass
class StuckTrial:
    path: str
    reason: Stop
    error: str


@dataclass
class Status:
    """One model in one setting. A game between two entrants counts for both."""

    model: str
    setting: str
    task: str
    game: str
    of_forks: bool
    finished: int = 0
    passed: int = 0
    under_way: int = 0
    """Trials that have begun, and whose last step did not fail."""
    stuck: int = 0
    cost: float | None = 0.0
    """The cost of all the trials, finished or not. Null if some reply's cost is not known."""
    opponents_cost: float = 0.0
    last_activity: float = 0.0
    """When one of its files last changed, in Unix time."""
    stuck_trials: list[StuckTrial] = field(default_factory=list)

    def add_trial(self, path: str | Path, cost: float | None) -> None:
        self.cost = None if cost is None or self.cost is None else self.cost + cost
        with suppress(OSError):  # Its trial may have just finished.
            self.last_activity = max(self.last_activity, os.stat(path).st_mtime)  # noqa: PTH116


def statuses(loaded: Summaries, unfinished: Iterable[UnfinishedTrial]) -> list[Status]:
    """Return a row for each model and setting."""
    rows: dict[tuple[str, str, str, str, bool], Status] = {}

    def row_of(model: str, setting: str, task: str, game: str, fork: Fork | None) -> Status:
        key = model, setting, task, game, bool(fork)
        return rows.get(key) or rows.setdefault(key, Status(*key))

    for trial in loaded.finished():
        seats = [(trial.model, trial.totals, trial.passed)]
        rival = trial.match.rival_totals if trial.match else None
        has_two_rows = task_or_base(trial.task).shares_a_folder
        if trial.match and has_two_rows:
            has_won = not trial.passed and trial.winner not in (None, DRAW)
            seats.append((trial.match.opponent, rival, has_won))
        for model, totals, has_won in seats:
            row = row_of(model, trial.setting, trial.task, trial.game, trial.fork)
            row.finished += 1
            row.passed += has_won
            row.opponents_cost += rival.cost if rival and not has_two_rows else 0.0
            row.add_trial(trial.path, _cost(totals, trial.failed_calls_cost.get(model, 0.0)))
    for begun in unfinished:
        settings, fork = begun.header.settings, begun.header.case.fork
        row = row_of(begun.model, settings.setting, settings.task, settings.game, fork)
        row.opponents_cost += begun.opponents_cost
        row.add_trial(begun.path, begun.cost)
        if begun.error is None:
            row.under_way += 1
        else:
            row.stuck += 1
            row.stuck_trials.append(StuckTrial(str(begun.path), begun.stop, begun.error))
    return [rows[key] for key in sorted(rows)]


def _cost(totals: Totals | None, of_failed_calls: float) -> float | None:
    cost = totals.known_cost if totals else None
    return None if cost is None else cost + of_failed_calls
