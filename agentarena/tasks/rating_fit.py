"""One player's rating from its results against opponents whose ratings are known."""

import math
from collections import Counter
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from agentarena.metrics.intervals import LEVEL, z_score

POINTS_PER_LOGIT = 400 / math.log(10)
Z_95 = z_score(LEVEL)

_PRIOR_DEVIATION = 1000
# Two even, decisive games are counted beside the real ones, so that a few draws cannot pass for
# a player who never varies.
_PRIOR_VARIANCE = 0.5
_LONGEST_STEP = 300
_TOLERANCE = 0.01


class FittedRating(NamedTuple):
    rating: float
    low: float
    high: float
    """With `low`, the interval."""

    @property
    def margin(self) -> float:
        return (self.high - self.low) / 2


class Results:
    """Pairs of an opponent's rating and the points, from 0 to 1, that were taken from it."""

    def __init__(self, results: Iterable[tuple[float, float]], prior: float) -> None:
        """`prior` is where a weak belief is centred, which keeps a perfect score finite."""
        self._counts = sorted(Counter(results).items())
        self._prior = prior

    def best_rating(self) -> float:
        """Return the most probable rating."""
        rating, reach = self._prior, float(_LONGEST_STEP)
        slope, curvature = self._derivatives(rating)
        while abs(step := max(-reach, min(reach, slope / curvature))) > _TOLERANCE:
            rating -= step
            slope, curvature = self._derivatives(rating)
            if slope * step < 0:  # It overshot, and must not swing back as far.
                reach = abs(step) / 2
        return rating

    def estimate(self, level: float = LEVEL) -> FittedRating:
        """Return the rating, and an interval as wide as the results' own scatter calls for.

        Draws scatter less than wins and losses, and results that ignore the opponent's strength
        scatter more. The interval follows the likelihood, so it is lopsided near a perfect score.
        """
        best = self.best_rating()
        seen = expected = _PRIOR_VARIANCE
        for count, points, chance in self._chances(best):
            seen += count * (points - chance) ** 2
            expected += count * chance * (1 - chance)
        rise = seen / expected * z_score(level) ** 2 / 2
        reach = math.sqrt(2 * rise / self._derivatives(best)[1])
        limit = self._loss(best) + rise
        return FittedRating(
            best, self._bound(best - reach, limit), self._bound(best + reach, limit)
        )

    def _chances(self, rating: float) -> Iterator[tuple[int, float, float]]:
        for (opponent, points), count in self._counts:
            yield count, points, (1 + math.tanh((rating - opponent) / POINTS_PER_LOGIT / 2)) / 2

    def _loss(self, rating: float) -> float:
        """Return the negative log-posterior."""
        loss = ((rating - self._prior) / _PRIOR_DEVIATION) ** 2 / 2
        for (opponent, points), count in self._counts:
            lead = (rating - opponent) / POINTS_PER_LOGIT
            loss += count * (max(lead, 0) + math.log1p(math.exp(-abs(lead))) - points * lead)
        return loss

    def _derivatives(self, rating: float) -> tuple[float, float]:
        slope, curvature = (rating - self._prior) / _PRIOR_DEVIATION**2, _PRIOR_DEVIATION**-2.0
        for count, points, chance in self._chances(rating):
            slope += count * (chance - points) / POINTS_PER_LOGIT
            curvature += count * chance * (1 - chance) / POINTS_PER_LOGIT**2
        return slope, curvature

    def _bound(self, rating: float, limit: float) -> float:
        """Return where the loss is `limit`. It is convex, so Newton's method keeps to its side."""
        while abs(step := (self._loss(rating) - limit) / self._derivatives(rating)[0]) > _TOLERANCE:
            rating -= step
        return rating
