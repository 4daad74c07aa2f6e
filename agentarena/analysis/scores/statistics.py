"""pass@k, pass^k and their intervals, computed as the XiangqiBench paper does."""

from collections.abc import Iterator, Sequence
from functools import lru_cache
from math import comb, sqrt
from statistics import NormalDist

import numpy as np
from numpy.typing import NDArray

Interval = tuple[float, float] | tuple[None, None]

SEED = 2027
"""The paper's seed for resampling."""

_Z = NormalDist().inv_cdf(0.975)
_RESAMPLES = 4000
_MOST_DRAWS_AT_ONCE = 30_000
_MOST_CASES_KEPT = 200


def pass_at_k(passes: int, trials: int, k: int) -> float:
    """Return the chance that at least one of k trials passes."""
    if trials < k:
        return float(passes > 0)
    return 1 - comb(trials - passes, k) / comb(trials, k)


def pass_hat_k(passes: int, trials: int, k: int) -> float:
    """Return the chance that all of k trials pass."""
    return comb(passes, k) / comb(trials, k) if trials >= k else 0.0


def mean_with_interval(values: Sequence[float], seed: int = SEED) -> tuple[float, Interval]:
    """Return the mean over cases, and its 95% bootstrap interval."""
    data = np.asarray(values, dtype=float)
    if len(data) < 2:
        return float(data.sum()), (None, None)
    sample = _kept_resamples if len(data) <= _MOST_CASES_KEPT else resamples
    means = [data.take(block).mean(1) for block in sample(len(data), seed)]
    return float(data.mean()), _middle_95(means)


def wilson_interval(wins: float, games: int) -> Interval:
    """Return Wilson's 95% interval, which has a width even if no game or every game was won."""
    spread = _Z * sqrt(wins * (games - wins) / games + _Z**2 / 4)
    low, high = ((wins + _Z**2 / 2 + sign * spread) / (games + _Z**2) for sign in (-1, 1))
    return (0.0 if wins == 0 else low, 1.0 if wins == games else high)


def ratio_with_interval(tallies: Sequence[tuple[int, int]]) -> tuple[float | None, Interval]:
    """Return the pooled rate of each case's (count, total), and its 95% bootstrap interval.

    Whole cases are resampled, since what happens in the trials of one case is not independent.
    """
    data = np.asarray([tally for tally in tallies if tally[1]], dtype=np.int64)
    if len(data) == 0:
        return None, (None, None)
    counts, totals = data.T
    rate = float(counts.sum() / totals.sum())
    if len(data) < 2:
        return rate, (None, None)
    rates = [counts[block].sum(1) / totals[block].sum(1) for block in resamples(len(data))]
    return rate, _middle_95(rates)


def clustered_mean(
    clusters: Sequence[Sequence[float]], bounds: tuple[float, float]
) -> tuple[float, Interval]:
    """Return the mean of all the values, and a 95% interval from resampling whole clusters.

    Where every cluster has the same mean, resampling would claim certainty. The interval then
    allows for as large a share of other clusters, at either of the `bounds`, as Wilson's would.
    """
    sums, sizes = (np.array(list(map(each, clusters)), float) for each in (sum, len))
    mean = float(sums.sum() / sizes.sum())
    if np.allclose(sums / sizes, mean):
        unseen = _Z**2 / (len(clusters) + _Z**2)
        low, high = (mean + unseen * (bound - mean) for bound in bounds)
        return mean, (low, high)
    means = [sums[block].sum(1) / sizes[block].sum(1) for block in resamples(len(sums))]
    return mean, _middle_95(means)


def _middle_95(blocks: Sequence[NDArray[np.float64]]) -> Interval:
    low, high = np.quantile(np.concatenate(blocks), [0.025, 0.975])
    return float(low), float(high)


def resamples(cases: int, seed: int = SEED) -> Iterator[NDArray[np.int64]]:
    """Yield the cases of each resample, a row each, in blocks that fit the processor's cache.

    The generator gives the same numbers as in one draw.
    """
    generator, rows = np.random.default_rng(seed), max(1, _MOST_DRAWS_AT_ONCE // cases)
    for done in range(0, _RESAMPLES, rows):
        yield generator.integers(0, cases, (min(rows, _RESAMPLES - done), cases))


@lru_cache(maxsize=8)
def _kept_resamples(cases: int, seed: int) -> tuple[NDArray[np.int64], ...]:
    """Return cached resamples, since every row of a leaderboard asks for the same few."""
    return tuple(resamples(cases, seed))
