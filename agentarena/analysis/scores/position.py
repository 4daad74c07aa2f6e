"""The rows of positions: one for each model and judge. Every position weighs the same."""

from collections.abc import Callable, Iterator, Sequence
from statistics import fmean
from typing import Any

from agentarena.analysis.scores.grouping import Group, group_trials
from agentarena.analysis.scores.match import JudgeName, judge_name
from agentarena.analysis.scores.pass_rates import trainable_cases
from agentarena.analysis.scores.rewards import ByRecord, marks_by_judge, rewards_by_case
from agentarena.analysis.scores.rows import (
    BaseRow,
    ScoredRow,
    Scoring,
    count_endings,
    identity_fields,
    reply_fields,
)
from agentarena.analysis.scores.statistics import Interval, mean_with_interval, wilson_interval
from agentarena.core.centipawns import LIMIT
from agentarena.core.rewards import Mark
from agentarena.records.summary import TrialSummary


class PositionRow(BaseRow, frozen=True):
    """The figures that need a judge are null while any trial is unjudged."""

    judge: JudgeName | None
    position_source: str | None
    position_seed: int | None
    split: str | None
    positions: int
    trainable_cases: int | None
    """How many positions a training draw can take. Null if the draw kept to no split."""
    n_trials: int
    trials_per_case: int
    most_trials: int
    """The most that any position has, before the cut at `trials_per_case`."""
    unjudged_trials: int
    k: int
    legal_rate: float
    legal_rate_95ci: Interval
    best_move_rate: float | None
    best_move_rate_95ci: Interval
    top_k_rate: float | None
    top_k_rate_95ci: Interval
    acpl: float | None
    """A reply without a legal move loses 1,000, as resigning does in a match."""
    acpl_95ci: Interval
    acpl_without_penalty: float | None
    """The mean loss of the legal moves alone."""
    reward: float | None
    reward_95ci: Interval
    endings: dict[str, int]


def position_rows(trials: Sequence[TrialSummary], scoring: Scoring) -> Iterator[ScoredRow]:
    weighted = (trial for trial in trials if trial.settings.rewards)
    for group in group_trials(weighted, scoring.split):
        by_case = list(group.by_case.values())
        counted = (trial for own in by_case for trial in own[: scoring.trials_per_case])
        for judged in marks_by_judge(counted, scoring.judgements).values() or [{}]:
            row = _row(group, scoring.trials_per_case, judged)
            judge = (-(row.judge.depth or 0), row.judge.key) if row.judge else (1, "")
            sample = str(row.position_source), str(row.split), row.position_seed or 0
            order = sample, judge, row.acpl is None, row.acpl or 0, -row.legal_rate, row.model
            yield ScoredRow(row, by_case, order)


def _row(group: Group, trials_per_case: int, judged: ByRecord) -> PositionRow:
    first, by_case = group.first, [own[:trials_per_case] for own in group.by_case.values()]
    trials = [trial for own in by_case for trial in own]
    assert first.settings.rewards
    drawn = first.settings.task_settings.get("positions", {})
    marks = {path: judgement.marks[0] for path, judgement in judged.items() if judgement.marks}
    unjudged = sum(trial.path not in judged for trial in trials)

    def by_mark(value: Callable[[Mark], float], without_a_move: float) -> list[float] | None:
        if unjudged:
            return None
        return [
            fmean(value(marks[t.path]) if t.path in marks else without_a_move for t in own)
            for own in by_case
        ]

    rewards = rewards_by_case(by_case, judged)
    return PositionRow(
        **identity_fields(first),
        standard=first.standard,
        partial=len(by_case) < group.expected_cases,
        judge=next((judge_name(judgement.judge) for judgement in judged.values()), None),
        position_source=drawn.get("source"),
        position_seed=drawn.get("seed"),
        split=drawn.get("split"),
        positions=len(by_case),
        trainable_cases=trainable_cases(by_case, drawn.get("split")),
        n_trials=len(trials),
        trials_per_case=trials_per_case,
        most_trials=max(map(len, group.by_case.values())),
        unjudged_trials=unjudged,
        k=first.settings.rewards.k,
        **_rate("legal_rate", [fmean(trial.passed for trial in own) for own in by_case]),
        **_rate("best_move_rate", by_mark(lambda mark: mark.rank == 1, 0)),
        **_rate("top_k_rate", by_mark(lambda mark: mark.rank is not None, 0)),
        **_mean("acpl", by_mark(lambda mark: mark.loss, LIMIT)),
        acpl_without_penalty=fmean(m.loss for m in marks.values())
        if marks and not unjudged
        else None,
        **_mean("reward", rewards.get("reward")),
        rewards={name: fmean(values) for name, values in rewards.items()},
        endings=count_endings(trials),
        **reply_fields([trial.totals for trial in trials]),
    )


def _rate(name: str, shares: list[float] | None) -> dict[str, Any]:
    """Return a rate and its interval. A position counts once, as its trials are not independent."""
    if shares is None:
        return _mean(name, None)
    return {name: fmean(shares), f"{name}_95ci": wilson_interval(sum(shares), len(shares))}


def _mean(name: str, values: list[float] | None) -> dict[str, Any]:
    interval = mean_with_interval(values)[1] if values else (None, None)
    return {name: fmean(values) if values else None, f"{name}_95ci": interval}
