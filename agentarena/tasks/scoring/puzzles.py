"""What a row of puzzles has beyond pass@k: a rating, and the solve rate by rating and theme."""

from collections.abc import Iterable, Iterator, Sequence
from statistics import fmean
from typing import Any

from agentarena.metrics.groups import Group
from agentarena.metrics.intervals import LEVEL, Estimate
from agentarena.metrics.metric import BaseMetric, FittedMetric, Metric
from agentarena.metrics.pass_rates import PassRates
from agentarena.metrics.row import Breakdown, Column, Fields
from agentarena.metrics.scoring import describe_draw, draw_fields, figures_of
from agentarena.records.summary import TrialSummary
from agentarena.tasks.rating_fit import Results

REWARD_WEIGHTS = {"correct_move_reward": 1.0, "legal_move_reward": 0.5, "completion_reward": 2.0}

_BAND = 200
_MIDDLING_RATING = 1500
_LEAST_SHARE_ON_EACH_SIDE = 0.05
_SOLVED = Metric("rate", "Solved", lambda trial: trial.passed, unit="%")


def _rated(group: Group) -> list[tuple[int, float]]:
    """Return each rated puzzle as one game against its rating, however often it is tried."""
    ratings = ((own[0].case.rating, own) for own in group.by_case.values())
    return [(rating, _SOLVED.tally(own)[0]) for rating, own in ratings if rating is not None]


def _fit(group: Group, level: float = LEVEL) -> Estimate:
    """Return the rating, unless too few puzzles are clearly easier than it, or clearly harder."""
    if not (rated := _rated(group)):
        return Estimate()
    rating, low, high = map(round, Results(rated, _MIDDLING_RATING).estimate(level))
    easier = fmean(own <= rating - _BAND for own, _ in rated)
    harder = fmean(own >= rating + _BAND for own, _ in rated)
    if min(easier, harder) < _LEAST_SHARE_ON_EACH_SIDE:
        return Estimate()
    return Estimate(rating, (low, high), len(rated))


RATING = FittedMetric(
    "puzzle_rating",
    "Puzzle rating",
    _fit,
    are_rows_independent=True,  # Shared puzzles only make a difference surer than this allows.
    digits=0,
    about="On the scale of the puzzles' own ratings. It is not playing strength.",
    applies=lambda group: bool(_rated(group)),
)


def _band(trial: TrialSummary) -> Iterable[str]:
    low = (trial.case.rating or 0) // _BAND * _BAND
    return [] if trial.case.rating is None else [f"{low}-{low + _BAND - 1}"]


def _solve_rate(part: Group) -> Fields:
    return Fields(figures_of([_SOLVED], part), puzzles=len(part.by_case))


_CELL = [Column("Solved %", lambda part: f"{_SOLVED.written(part.rate)} ({part.puzzles})")]


class PuzzleScoring(PassRates):
    breakdowns = (
        *PassRates.breakdowns,
        Breakdown(
            *("by_rating", "Solved % by rating (puzzles)", "Rating", _band, _solve_rate, _CELL),
            order=lambda band, _: int(band[0] + band[1:].partition("-")[0]),
        ),
        Breakdown(
            "by_theme",
            "Solved % by theme (puzzles)",
            "Theme",
            lambda trial: trial.case.themes,
            _solve_rate,
            _CELL,
        ),
    )

    def metrics(self, group: Group, n: int) -> list[BaseMetric]:
        return [*super().metrics(group, n), RATING]

    def most_rewards(self, group: Group) -> dict[str, float]:
        moves = max(len(trial.case.solution[::2]) for trial in group.trials)
        parts = dict.fromkeys(REWARD_WEIGHTS, 1.0) | {"correct_move_reward": moves}
        total = sum(weight * parts[name] for name, weight in REWARD_WEIGHTS.items())
        return {"reward": total} | parts | super().most_rewards(group)

    def fields(self, group: Group, n: int, figures: Fields) -> dict[str, Any]:
        drawn = group.first.settings.puzzles
        return super().fields(group, n, figures) | {
            "puzzle_source": str(drawn.get("source")),
            "puzzle_seed": drawn.get("seed"),
            **draw_fields(group, drawn),
            "puzzle_rating_is_extrapolated": figures.puzzle_rating is None and bool(_rated(group)),
        }

    def describe(self, row: Fields) -> list[str]:
        return describe_draw(row.puzzle_source, row.split, row.puzzle_seed)

    def columns(self, rows: Sequence[Fields]) -> list[Column]:
        is_rated = any(row.puzzle_rating is not None for row in rows)
        return [*super().columns(rows), *([RATING.column()] if is_rated else [])]

    def notes(self, row: Fields) -> Iterator[str]:
        yield from super().notes(row)
        if row.puzzle_rating_is_extrapolated:
            yield "the draw is too narrow for a puzzle rating"
