"""Rows of pass@k: those of endgames, and of any task that has no scorer of its own."""

from collections import Counter
from collections.abc import Iterator, Sequence
from statistics import fmean
from typing import Any

from agentarena.analysis.scores.grouping import Group, group_trials
from agentarena.analysis.scores.horizon import AtDistance, horizon_fields
from agentarena.analysis.scores.rows import (
    BaseRow,
    ScoredRow,
    Scoring,
    identity_fields,
    reply_fields,
)
from agentarena.analysis.scores.statistics import (
    Interval,
    mean_with_interval,
    pass_at_k,
    pass_hat_k,
)
from agentarena.core.cases import TRAIN_SPLIT
from agentarena.core.results import Reason
from agentarena.records.summary import TrialSummary

_INVALID = (Reason.FORFEIT_INVALID, Reason.FORFEIT_NO_COMMAND, Reason.FORFEIT_REPLIES)
_PASS_AT_SEED, _PASS_HAT_SEED, _SEED_STEP = 2027, 2427, 100


class Row(BaseRow, frozen=True):
    """One model in one setting. Rates are fractions, and the `_k` fields are keyed "1", "2", ..."""

    n_cases: int
    n_trials: int
    trials_per_case: int
    most_trials: int
    """The most that any case has, before the cut at `trials_per_case`."""
    pass_at_k: dict[str, float]
    pass_at_k_95ci: dict[str, Interval]
    pass_hat_k: dict[str, float]
    pass_hat_k_95ci: dict[str, Interval]
    solved: int
    invalid_rate: float
    incomplete_cases: list[str]
    endings: dict[str, int]
    mirrored: bool
    paper_exact: bool = False
    """Whether the row was played with the paper's messages and settings, and so fits its table."""
    by_mate_plies: dict[str, AtDistance] = {}
    """Pass rates by distance. Like the horizon, they are given only under `cases.from_mate`."""
    horizon: float | None = None
    """The distance, in plies, at which it wins half the time. Null outside those played."""
    horizon_95ci: tuple[float | None, float | None] = (None, None)
    horizon_below: int | None = None
    horizon_at_least: int | None = None
    # `reward` is null where records hold none. The rest are filled in for puzzles alone.
    puzzle_source: str | None = None
    trainable_cases: int | None = None
    """How many cases a training draw can take. Null if the draw kept to no split."""
    reward: float | None = None
    correct_move_reward: float | None = None
    legal_move_reward: float | None = None
    completion_reward: float | None = None
    puzzle_rating: int | None = None
    """On the scale of the puzzles' own ratings. It is not playing strength."""
    puzzle_rating_95ci: Interval = (None, None)
    puzzle_rating_is_extrapolated: bool = False
    """The draw has too few puzzles that are clearly easier than that, or clearly harder."""
    by_rating: dict[str, Any] = {}
    by_theme: dict[str, Any] = {}


def pass_rate_rows(trials: Sequence[TrialSummary], scoring: Scoring) -> Iterator[ScoredRow]:
    for group in group_trials(trials, scoring.split):
        row = pass_rate_row(group, scoring.trials_per_case)
        yield ScoredRow(row, list(group.by_case.values()), (-row.pass_at_k["1"], row.model), group)


def mean_reward(by_case: Sequence[Sequence[TrialSummary]], name: str) -> float | None:
    """Return the mean of a part of the reward, in which every case weighs the same."""
    means = [
        fmean(t.rewards.get(name, 0) for t in trials)
        for trials in by_case
        if trials and trials[0].rewards
    ]
    return fmean(means) if means else None


def trainable_cases(by_case: Sequence[Sequence[TrialSummary]], split: str | None) -> int | None:
    """Return how many of a draw's cases could have been trained on, if its split tells."""
    cases = [trials[0].case for trials in by_case if trials]
    return sum(split == TRAIN_SPLIT or case.trainable for case in cases) if split else None


def pass_rate_row(group: Group, n: int) -> Row:
    """Return the row of the earliest `n` trials of each case."""
    counted = {case_id: trials[:n] for case_id, trials in group.by_case.items()}
    tallies = [(sum(t.passed for t in trials), len(trials)) for trials in counted.values()]
    endings = Counter(trial.reason for trials in counted.values() for trial in trials)

    at, hat = {}, {}
    for k in range(1, n + 1):
        at[str(k)] = mean_with_interval(
            [pass_at_k(*tally, k) for tally in tallies], _PASS_AT_SEED + _SEED_STEP * k
        )
        hat[str(k)] = (
            mean_with_interval(
                [pass_hat_k(*tally, k) for tally in tallies], _PASS_HAT_SEED + _SEED_STEP * k
            )
            if k > 1
            else at["1"]
        )
    first = group.first
    return Row(
        **identity_fields(first),
        standard=first.standard,
        partial=sum(map(bool, counted.values())) < group.expected_cases,
        n_cases=len(counted),
        n_trials=endings.total(),
        trials_per_case=n,
        most_trials=max(map(len, group.by_case.values())),
        pass_at_k={k: mean for k, (mean, _) in at.items()},
        pass_at_k_95ci={k: interval for k, (_, interval) in at.items()},
        pass_hat_k={k: mean for k, (mean, _) in hat.items()},
        pass_hat_k_95ci={k: interval for k, (_, interval) in hat.items()},
        solved=sum(passes > 0 for passes, _ in tallies),
        invalid_rate=sum(endings[reason] for reason in _INVALID) / endings.total(),
        incomplete_cases=[case_id for case_id, trials in counted.items() if len(trials) < n],
        endings=dict(sorted(endings.items())),
        mirrored=first.mirrored,
        paper_exact=first.is_paper_exact and not endings[Reason.CONTEXT_OVERFLOW],
        **horizon_fields(list(counted.values())),
        reward=mean_reward(list(counted.values()), "reward"),
        **reply_fields([trial.totals for trials in counted.values() for trial in trials]),
    )
