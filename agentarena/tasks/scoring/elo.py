"""Bradley-Terry ratings on the Elo scale, with intervals that stay finite."""

from collections.abc import Sequence
from math import log, sqrt

import numpy as np
from numpy.typing import NDArray

from agentarena.metrics.intervals import LEVEL, Estimate, z_score
from agentarena.tasks.scoring.standings import GameResult

_MEAN_ELO = 1500
_USUAL_SPREAD, _CLOSE_FIELD, _WIDE_FIELD = 600, 200, 1200
"""Deviations of the prior, in Elo."""
# Strengths are fitted as natural log-odds.
_ELO_PER_UNIT = 400 / log(10)
_TOLERANCE = 1e-7
_MOST_STEPS = 200

_Array = NDArray[np.float64]


def ratings(
    entrants: Sequence[str], games: Sequence[GameResult], level: float = LEVEL
) -> dict[str, Estimate]:
    """Return the most probable ratings under a normal prior, with a draw as half a win each.

    The intervals come from the posterior's profile, not its curvature: a perfect score bounds a
    rating closely from below and hardly at all from above, which no symmetric interval can show.
    """
    if len(entrants) < 2:
        return {name: Estimate(_elo(0)) for name in entrants}
    # In name order, so that the arithmetic is the same however the entrants are listed.
    index = {name: i for i, name in enumerate(sorted(entrants))}
    taken = np.zeros((len(index), len(index)))
    for game in games:
        taken[index[game.first], index[game.second]] += game.points
        taken[index[game.second], index[game.first]] += 1 - game.points
    best = _Posterior(taken, _USUAL_SPREAD).best
    # A few games cannot tell a close field from a wide one, so an interval allows for both.
    fields = [_Posterior(taken, spread) for spread in (_CLOSE_FIELD, _WIDE_FIELD)]

    def estimate(entrant: int) -> Estimate:
        ends = [end for each in fields for end in each.interval(entrant, z_score(level))]
        played = round((taken + taken.T)[entrant].sum())
        return Estimate(_elo(best[entrant]), (min(ends), max(ends)), played)

    return {name: estimate(index[name]) for name in entrants}


def _elo(strength: float) -> float:
    return round(_MEAN_ELO + _ELO_PER_UNIT * float(strength), 1)


class _Posterior:
    """The strengths' posterior, where `taken[i, j]` is the points that i took from j."""

    def __init__(self, taken: _Array, spread: float) -> None:
        self._taken, self._precision = taken, (_ELO_PER_UNIT / spread) ** 2
        self.best = self._fit(np.zeros(len(taken)))

    def _loss(self, strengths: _Array) -> float:
        """Return the negative log-posterior."""
        surprise = np.logaddexp(0, strengths - strengths[:, None])
        return float((self._taken * surprise).sum() + self._precision * (strengths @ strengths) / 2)

    def _derivatives(self, strengths: _Array) -> tuple[_Array, _Array]:
        """Return the loss's gradient and Hessian."""
        chance = (1 + np.tanh((strengths[:, None] - strengths) / 2)) / 2
        expected = (self._taken + self._taken.T) * chance
        information = expected * chance.T
        gradient = (expected - self._taken).sum(1) + self._precision * strengths
        return gradient, np.diag(information.sum(1) + self._precision) - information

    def _fit(self, strengths: _Array, held: _Array | None = None) -> _Array:
        """Minimise the loss by Newton's method, leaving `held @ strengths` as it is."""
        for _ in range(_MOST_STEPS):
            gradient, hessian = self._derivatives(strengths)
            step = np.linalg.solve(hessian, gradient)
            if held is not None:
                along = np.linalg.solve(hessian, held)
                step -= along * (held @ step) / (held @ along)
            # Only a long step can overshoot, and a short one's gain is lost in rounding.
            while abs(step).max() > 0.1 and self._loss(strengths - step) > self._loss(strengths):
                step /= 2
            strengths = strengths - step
            if abs(step).max() < _TOLERANCE:
                return strengths
        raise ArithmeticError("The ratings did not converge.")

    def interval(self, entrant: int, z: float) -> tuple[float, float]:
        """Return how far an entrant's lead over the mean can move, with the others refitted."""
        best = self.best
        lead = np.full(len(best), -1 / len(best))
        lead[entrant] += 1
        along = np.linalg.solve(self._derivatives(best)[1], lead)
        reach = along * z / sqrt(lead @ along)
        limit = self._loss(best) + z**2 / 2
        low, high = (self._bound(start, lead, limit) for start in (best - reach, best + reach))
        return _elo(low), _elo(high)

    def _bound(self, strengths: _Array, lead: _Array, limit: float) -> float:
        """Return the lead at which the least loss is `limit`. That loss is convex."""
        for _ in range(_MOST_STEPS):
            strengths = self._fit(strengths, held=lead)
            gradient, hessian = self._derivatives(strengths)
            along = np.linalg.solve(hessian, lead)
            step = along * (self._loss(strengths) - limit) / (gradient @ along)
            strengths = strengths - step
            if abs(step).max() < _TOLERANCE:
                return float(lead @ strengths)
        raise ArithmeticError("A rating's interval did not converge.")
