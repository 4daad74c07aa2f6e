"""pass@k, pass^k and their intervals, computed as the XiangqiBench paper does."""

from collections.abc import Sequence
from math import comb

import numpy as np

Interval = tuple[float, float] | tuple[None, None]

_RESAMPLES = 4000
_MOST_DRAWS_AT_ONCE = 4_000_000


def pass_at_k(passes: int, trials: int, k: int) -> float:
    """The chance that at least one of k trials passes."""
    if trials < k:
        return float(passes > 0)
    return 1 - comb(trials - passes, k) / comb(trials, k)


def pass_hat_k(passes: int, trials: int, k: int) -> float:
    """The chance that all of k trials pass."""
    return comb(passes, k) / comb(trials, k) if trials >= k else 0.0


def mean_with_interval(values: Sequence[float], seed: int) -> tuple[float, Interval]:
    """The mean over cases, and its 95% bootstrap interval."""
    data = np.asarray(values, dtype=float)
    if len(data) < 2:
        return float(data.sum()), (None, None)
    # Drawn in blocks to bound memory; the generator gives the same numbers as in one draw.
    generator, block = np.random.default_rng(seed), max(1, _MOST_DRAWS_AT_ONCE // len(data))
    means = [
        data[generator.integers(0, len(data), (min(block, _RESAMPLES - done), len(data)))].mean(1)
        for done in range(0, _RESAMPLES, block)
    ]
    low, high = np.quantile(np.concatenate(means), [0.025, 0.975])
    return float(data.mean()), (float(low), float(high))
