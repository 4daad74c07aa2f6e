"""How far a model sees: its pass rate by distance to mate, and where that falls through a half."""

import math
from collections.abc import Iterable, Mapping

from agentarena.metrics.groups import Group
from agentarena.metrics.intervals import Estimate
from agentarena.metrics.metric import FittedMetric, Metric
from agentarena.metrics.row import NOTHING, Breakdown, Column, Fields
from agentarena.metrics.scoring import figures_of
from agentarena.records.summary import TrialSummary

_HALF = 0.5 - 1e-9  # Sums of thirds that make a half must count as one.
_PASS_RATE = Metric("pass_rate", "Won", lambda trial: trial.passed, unit="%")


def _distance(trial: TrialSummary) -> Iterable[str]:
    """Return the distance of a case that `cases.from_mate` made."""
    return [str(trial.case.mate_plies)] if trial.case.parent_case and trial.case.mate_plies else []


def _by_distance(group: Group) -> dict[int, Group]:
    parts = group.split_by(_distance)
    return {int(plies): parts[plies] for plies in sorted(parts, key=int)}


def _crossing(parts: Mapping[int, Group]) -> float:
    """Return the distance at which the rate is a half, or an infinity if it is not among these.

    The rates are first made never to rise, by isotonic regression. Otherwise a few lucky long
    mates could give a second crossing.
    """
    runs: list[tuple[float, int, list[int]]] = []
    for plies, part in parts.items():
        wins = sum(_PASS_RATE.tally(own)[0] for own in part.by_case.values())
        cases, distances = len(part.by_case), [plies]
        while runs and runs[-1][0] / runs[-1][1] < wins / cases:
            earlier = runs.pop()
            wins, cases, distances = earlier[0] + wins, earlier[1] + cases, earlier[2] + distances
        runs.append((wins, cases, distances))
    rates = [(plies, wins / cases) for wins, cases, distances in runs for plies in distances]
    if (seen := sum(rate >= _HALF for _, rate in rates)) in (0, len(rates)):
        return math.inf if seen else -math.inf
    (near, before), (far, after) = rates[seen - 1 : seen + 1]
    return near + max(before - 0.5, 0) / (before - after) * (far - near)


def _fit(group: Group, level: float) -> Estimate:
    """Return the horizon, between the nearest distances that are surely on either side of it."""
    parts = _by_distance(group)
    crossing, within, beyond = _crossing(parts), [], []
    for plies, part in parts.items():
        low, high = _PASS_RATE.estimate(part, level).interval
        if plies <= crossing and low and low > 0.5:
            within.append(plies)
        elif plies >= crossing and high and high < 0.5:
            beyond.append(plies)
    return Estimate(
        crossing if math.isfinite(crossing) else None,
        (max(within, default=None), min(beyond, default=None)),
        len(set(group.units.values())) if parts else 0,
    )


def bounds(group: Group) -> dict[str, int | None]:
    """Return the last distance played, on the side at which the horizon lies beyond them all."""
    parts = _by_distance(group)
    crossing = _crossing(parts) if parts else 0
    return {
        "horizon_below": min(parts) if crossing == -math.inf else None,
        "horizon_at_least": max(parts) if crossing == math.inf else None,
    }


def _cell(row: Fields) -> str:
    text = HORIZON.written(row.horizon, row.horizon_95ci)
    if not (bound := row.horizon_below or row.horizon_at_least):
        return text
    figure = f"under {bound}" if row.horizon_below else f"{bound} or more"
    return figure if bound in row.horizon_95ci else figure + text.removeprefix(NOTHING)


HORIZON = FittedMetric(
    "horizon",
    "Horizon",
    _fit,
    about="The distance to mate, in plies, at which half are won.",
    applies=lambda group: any(map(_distance, group.trials)),
)
COLUMN = Column(HORIZON.column().title, _cell, HORIZON.about)
BY_DISTANCE = Breakdown(
    "by_mate_plies",
    "Won % by distance to mate (cases)",
    "Plies",
    _distance,
    lambda part: Fields(
        figures_of([_PASS_RATE], part), cases=len(part.by_case), trials=len(part.trials)
    ),
    [Column("Won %", lambda at: f"{_PASS_RATE.written(at.pass_rate)} ({at.cases:,})")],
    lambda plies, _: int(plies),
)
