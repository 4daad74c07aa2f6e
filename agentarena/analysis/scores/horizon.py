"""How far a model sees: its pass rate by distance to mate, and where that falls through a half."""

from collections import defaultdict
from collections.abc import Sequence
from statistics import fmean
from typing import Any

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

from agentarena.analysis.scores.statistics import Interval, mean_with_interval, resamples
from agentarena.records.summary import TrialSummary

_HALF = 0.5 - 1e-9  # Sums of thirds that make a half must count as one.

_Floats = NDArray[np.float64]


class AtDistance(Struct, frozen=True):
    cases: int
    trials: int
    pass_rate: float
    pass_rate_95ci: Interval


def horizon_fields(by_case: Sequence[Sequence[TrialSummary]]) -> dict[str, Any]:
    """Return the fields that a row gains from cases that `cases.from_mate` made, if it has any."""
    rates: dict[int, dict[str, list[float]]] = defaultdict(lambda: defaultdict(list))
    played: dict[int, int] = defaultdict(int)
    for trials in by_case:
        if trials and (case := trials[0].case).parent_case and case.mate_plies:
            rates[case.mate_plies][case.parent_case].append(fmean(t.passed for t in trials))
            played[case.mate_plies] += len(trials)
    if not rates:
        return {}
    distances = sorted(rates)
    by_plies = {}
    for plies in distances:
        own = [rate for parent in sorted(rates[plies]) for rate in rates[plies][parent]]
        by_plies[str(plies)] = AtDistance(len(own), played[plies], *mean_with_interval(own))

    # A line for each parent, since its positions share their pieces and their ideas.
    parents = sorted({parent for each in rates.values() for parent in each})
    table = [[rates[plies].get(parent, ()) for plies in distances] for parent in parents]
    wins, cases = (np.array([list(map(f, line)) for line in table], float) for f in (sum, len))
    [horizon] = _crossings(distances, wins.sum(0, keepdims=True), cases.sum(0, keepdims=True))
    return {
        "by_mate_plies": by_plies,
        "horizon": float(horizon) if np.isfinite(horizon) else None,
        "horizon_95ci": _interval(distances, wins, cases) if len(parents) > 1 else (None, None),
        "horizon_below": distances[0] if horizon == -np.inf else None,
        "horizon_at_least": distances[-1] if horizon == np.inf else None,
    }


def _interval(
    distances: list[int], wins: _Floats, cases: _Floats
) -> tuple[float | None, float | None]:
    """Return the horizon's interval. An end is None where it lies past the distances played."""
    found = [
        _crossings(distances, wins[block].sum(1), cases[block].sum(1))
        for block in resamples(len(wins))
    ]
    low, high = np.quantile(np.concatenate(found), [0.025, 0.975], method="inverted_cdf")
    return (
        None if low == -np.inf else float(min(low, distances[-1])),
        None if high == np.inf else float(max(high, distances[0])),
    )


def _crossings(distances: list[int], wins: _Floats, cases: _Floats) -> _Floats:
    """Return, for each line of counts, the distance at which its rate is a half.

    It is infinite where that lies outside the distances that the line has cases at.
    """
    crossings = np.empty(len(wins))
    kinds, kind_of = np.unique(cases > 0, axis=0, return_inverse=True)
    for kind, has_cases in enumerate(kinds):  # A resample may lack a distance that few reach.
        lines, plies = kind_of.ravel() == kind, np.array(distances)[has_cases]
        rates = _never_rising(wins[lines][:, has_cases], cases[lines][:, has_cases])
        seen = (rates >= _HALF).sum(1)
        found = np.where(seen == 0, -np.inf, np.inf)
        inside = np.flatnonzero((seen > 0) & (seen < len(plies)))
        far = seen[inside]
        before, after = rates[inside, far - 1], rates[inside, far]
        share = np.maximum(before - 0.5, 0) / (before - after)
        found[inside] = plies[far - 1] + share * (plies[far] - plies[far - 1])
        crossings[lines] = found
    return crossings


def _never_rising(wins: _Floats, cases: _Floats) -> _Floats:
    """Return the closest rates that never rise with distance, by isotonic regression.

    Otherwise a few lucky long mates could give a second crossing.
    """
    width = wins.shape[1]
    won, played = (np.pad(each.cumsum(1), ((0, 0), (1, 0))) for each in (wins, cases))
    fitted = np.full(wins.shape, np.inf)
    for start in range(width):
        # The rate of each stretch from `start`, and then the best that reaches each distance.
        pooled = (won[:, start + 1 :] - won[:, [start]]) / (
            played[:, start + 1 :] - played[:, [start]]
        )
        best = np.maximum.accumulate(pooled[:, ::-1], axis=1)[:, ::-1]
        fitted[:, start:] = np.minimum(fitted[:, start:], best)
    return fitted
