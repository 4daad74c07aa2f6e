"""Joins each row of `score` to its trials, and to its row of `diagnose`."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from agentarena.analysis.diagnosis import Diagnosis
from agentarena.analysis.grouping import Group, group_trials
from agentarena.analysis.scoring import Row, score
from agentarena.running.diagnosing import diagnose_within
from agentarena.storage.summary import TrialSummary

DEFAULT_TRIALS = 3


@dataclass(frozen=True)
class Limits:
    trials: int | None
    """Of each case. None leaves `score` and `diagnose` each its own default."""
    search_seconds: float
    nodes: int | None
    case_nodes: int | None


@dataclass(frozen=True)
class Figures:
    group: Group
    row: Row
    diagnosis: Diagnosis | None
    per_case: int | None

    @property
    def is_fully_searched(self) -> bool:
        found = self.diagnosis
        return not found or not found.n_trials or "proven_first_move" in found.counts

    @property
    def unsearched_losses(self) -> int:
        if self.diagnosis is None:
            return 0
        seen = {*self.diagnosis.not_replayed, *(loss.path for loss in self.diagnosis.losses)}
        counted = (t for trials in self.group.by_case.values() for t in trials[: self.per_case])
        return sum(not trial.passed and trial.path not in seen for trial in counted)


def figures(trials: Sequence[TrialSummary], limits: Limits) -> list[Figures]:
    """In the order of the leaderboard."""
    scored = _scored(trials, limits.trials or DEFAULT_TRIALS)
    diagnoses = iter(
        diagnose_within(
            limits.search_seconds,
            [group for group, row in scored if row.task == "endgame"],
            per_case=limits.trials,
            nodes=limits.nodes,
            case_nodes=limits.case_nodes,
        )
    )
    return [
        Figures(group, row, next(diagnoses) if row.task == "endgame" else None, limits.trials)
        for group, row in scored
    ]


def _scored(trials: Sequence[TrialSummary], per_case: int) -> list[tuple[Group, Row]]:
    namesakes = defaultdict(list)
    for group in group_trials(trials):
        namesakes[_name(group.first)].append(group)

    def group_of(row: Row) -> Group:
        groups = namesakes[_name(row)]
        if len(groups) == 1:
            return groups[0]
        # They differ only in the files that their cases came from.
        found = next(each for each in groups if row in score(_paths(each), trials=per_case).rows)
        groups.remove(found)
        return found

    rows = score([trial.path for trial in trials], trials=per_case).rows
    return [(group_of(row), row) for row in rows]


def _name(of: TrialSummary | Row) -> tuple[object, ...]:
    return of.task, of.game, of.setting, of.model, of.standard, of.settings_digest[:12]


def _paths(group: Group) -> list[str]:
    return [trial.path for trials in group.by_case.values() for trial in trials]
