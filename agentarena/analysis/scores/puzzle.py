"""What a row of puzzles has beyond pass@k. Every puzzle weighs the same, whatever its trials."""

import dataclasses
from collections import defaultdict
from collections.abc import Iterator, Sequence
from statistics import fmean
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from agentarena.analysis.scores.pass_rates import mean_reward, pass_rate_rows, trainable_cases
from agentarena.analysis.scores.rows import ScoredRow, Scoring
from agentarena.records.summary import TrialSummary
from agentarena.tasks.puzzle import REWARD_WEIGHTS
from agentarena.tasks.rating_fit import Results

_BAND = 200
_MIDDLING_RATING = 1500
_LEAST_SHARE_ON_EACH_SIDE = 0.05


class SolveRate(Struct, frozen=True):
    rate: float
    puzzles: int


def puzzle_rows(trials: Sequence[TrialSummary], scoring: Scoring) -> Iterator[ScoredRow]:
    for scored in pass_rate_rows(trials, scoring):
        counted = [each[: scoring.trials_per_case] for each in scored.by_case]
        yield dataclasses.replace(scored, row=replace(scored.row, **_figures(counted)))


def _figures(by_case: Sequence[Sequence[TrialSummary]]) -> dict[str, Any]:
    by_band: dict[int, list[float]] = defaultdict(list)
    by_theme: dict[str, list[float]] = defaultdict(list)
    rated: list[tuple[int, float]] = []
    for trials in by_case:
        case, solved = trials[0].case, fmean(trial.passed for trial in trials)
        if case.rating is not None:
            by_band[case.rating // _BAND * _BAND].append(solved)
            rated.append((case.rating, solved))
        for theme in set(case.themes):
            by_theme[theme].append(solved)
    drawn = by_case[0][0].settings.puzzles
    return {
        "puzzle_source": str(drawn.get("source")),
        "trainable_cases": trainable_cases(by_case, drawn.get("split")),
        **(_puzzle_rating(rated) if rated else {}),
        **{name: mean_reward(by_case, name) for name in REWARD_WEIGHTS},
        "by_rating": {f"{low}-{low + _BAND - 1}": _rate(by_band[low]) for low in sorted(by_band)},
        "by_theme": {theme: _rate(by_theme[theme]) for theme in sorted(by_theme)},
    }


def _puzzle_rating(rated: Sequence[tuple[int, float]]) -> dict[str, Any]:
    """Return the rating of a player for whom each puzzle is one game, however often it is tried."""
    rating, low, high = map(round, Results(rated, _MIDDLING_RATING).estimate())
    easier = fmean(own <= rating - _BAND for own, _ in rated)
    harder = fmean(own >= rating + _BAND for own, _ in rated)
    return {
        "puzzle_rating": rating,
        "puzzle_rating_95ci": (low, high),
        "puzzle_rating_is_extrapolated": min(easier, harder) < _LEAST_SHARE_ON_EACH_SIDE,
    }


def _rate(solved: list[float]) -> SolveRate:
    return SolveRate(fmean(solved), len(solved))
