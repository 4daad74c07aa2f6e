"""The intervals of means, rates and differences.

numpy is imported where it is used, since every command reads the tasks and their metrics.
"""

import math
from collections.abc import Sequence
from functools import lru_cache
from statistics import NormalDist
from typing import Any, NamedTuple

Interval = tuple[float | None, float | None]
"""An end is None where the data set no limit."""
Bounds = tuple[float, float]
Tally = tuple[float, float]
"""A sum of values, and how many there are."""

LEVEL = 0.95
RATE: Bounds = (0.0, 1.0)

_GRID_POINTS, _GRID_DEVIATIONS = 2001, 12
_RESAMPLES = 4000
_MOST_DRAWS_AT_ONCE = 30_000
_MOST_CASES_KEPT = 200


class Estimate(NamedTuple):
    value: float | None = None
    interval: Interval = (None, None)
    units: int = 0
    """How many independent units it rests on."""


def z_score(level: float) -> float:
    return NormalDist().inv_cdf((1 + level) / 2)


def joint_level(intervals: int) -> float:
    """Return the level at which so many intervals all hold at once, by Bonferroni's rule."""
    return 1 - (1 - LEVEL) / intervals


def mean_of(units: Sequence[Tally], bounds: Bounds, level: float = LEVEL) -> Estimate:
    """Return the mean of all the units' values, with Gaffke's interval.

    Each end is a quantile of a Bayesian bootstrap that has one more unit, at that bound. So the
    interval allows for what is too rare to have been seen. For units of 0 or 1 it is Clopper and
    Pearson's.
    """
    import numpy as np

    if not (units := [unit for unit in units if unit[1]]):
        return Estimate()
    sums, sizes = zip(*units, strict=True)
    mean, mirrored = float(np.sum(sums) / np.sum(sizes)), [-each for each in sums]
    low, high = -_upper(mirrored, sizes, -bounds[0], level), _upper(sums, sizes, bounds[1], level)
    return Estimate(mean, (min(low, mean) + 0.0, max(high, mean)), len(units))


def open_bounds(units: Sequence[Tally]) -> Bounds:
    """Return bounds for a figure that has none, such as a cost: twice the most that was seen."""
    means = [0.0, *(total / size for total, size in units if size)]
    return (2 * min(means), 2 * max(means)) if any(means) else RATE


def _upper(sums: Sequence[float], sizes: Sequence[float], bound: float, level: float) -> float:
    import numpy as np

    weights = np.array([*sizes, np.dot(sizes, sizes) / np.sum(sizes)])
    values = np.append(np.divide(sums, sizes), bound)
    least, span = values.min(), np.ptp(values)
    if span < 1e-12:
        return bound
    # The bootstrap's distribution is close to the beta that has its mean and variance.
    shares, weights = (values - least) / span, weights / weights.sum()
    mean = shares @ weights
    variance = np.sum((weights * (shares - mean)) ** 2) * len(values) / (len(values) + 1)
    size = mean * (1 - mean) / variance - 1
    return float(least + span * _beta_quantile(mean * size, (1 - mean) * size, (1 + level) / 2))


def _beta_quantile(a: float, b: float, chance: float) -> float:
    """Return a quantile of the beta distribution, by summing the density of its log-odds."""
    import numpy as np

    reach = _GRID_DEVIATIONS * math.sqrt(1 / a + 1 / a**2 + 1 / b + 1 / b**2)
    odds = math.log(a / b) + np.linspace(-reach, reach, _GRID_POINTS)
    log_density = a * odds - (a + b) * np.logaddexp(0, odds)
    density = np.exp(log_density - log_density.max())
    below = (density.cumsum() - density / 2) / density.sum()
    return (1 + math.tanh(np.interp(chance, below, odds) / 2)) / 2


def unpaired_difference(a: Estimate, b: Estimate, *, are_independent: bool) -> Estimate:
    """Return `a` less `b`, from their own intervals. Independent margins add as squares."""

    def less(ours: float | None, theirs: float | None) -> float | None:
        return None if ours is None or theirs is None else ours - theirs

    value, units = less(a.value, b.value), min(a.units, b.units)
    low, high = less(a.interval[0], b.interval[1]), less(a.interval[1], b.interval[0])
    if are_independent and value is not None and low is not None and high is not None:
        below_a, above_a, below_b, above_b = (
            less(end, each.value) or 0 for each in (a, b) for end in each.interval
        )
        low, high = value - math.hypot(below_a, above_b), value + math.hypot(above_a, below_b)
    return Estimate(value, (low, high), units)


def papers_bootstrap(values: Sequence[float], seed: int) -> Interval:
    """Return the XiangqiBench paper's interval, digit for digit. It fails where wins are rare."""
    import numpy as np

    if len(values) < 2:
        return None, None
    draw = _kept_resamples if len(values) <= _MOST_CASES_KEPT else _resamples
    data = np.asarray(values, dtype=float)
    means = np.concatenate([data.take(block).mean(1) for block in draw(len(data), seed)])
    low, high = np.quantile(means, [0.025, 0.975])
    return float(low), float(high)


def _resamples(cases: int, seed: int) -> Any:
    """Yield the cases of each resample, a row each, in blocks that fit the processor's cache."""
    import numpy as np

    generator, rows = np.random.default_rng(seed), max(1, _MOST_DRAWS_AT_ONCE // cases)
    for done in range(0, _RESAMPLES, rows):
        yield generator.integers(0, cases, (min(rows, _RESAMPLES - done), cases))


# Every row of a leaderboard asks for the same few.
_kept_resamples = lru_cache(maxsize=8)(lambda cases, seed: tuple(_resamples(cases, seed)))
