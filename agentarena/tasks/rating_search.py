"""The search for a player's place on a ladder: whom it meets next, and when that is enough."""

from collections.abc import Sequence
from statistics import NormalDist
from typing import Annotated, Literal

from msgspec import Meta, Struct

from agentarena.core.cases import Case
from agentarena.core.errors import DamagedFileError
from agentarena.core.settings import Settings
from agentarena.records.reading import convert_stored
from agentarena.tasks.ladder import Rung
from agentarena.tasks.rating_fit import Z_95, Results

# An estimate this far beyond the last rung rests on no opponent of about its strength.
_OFF_THE_LADDER = 200
_SURELY_OFF_THE_LADDER = 100
# Opponents are at most this far above what the player's wins alone would rate it.
_MOST_CREDIT_FOR_DRAWS = 200


class RatingSettings(Struct, frozen=True):
    """What a folder remembers, as `task_settings.rating`."""

    scale: str
    rungs: Annotated[tuple[Rung, ...], Meta(min_length=2)]
    pairs_at_once: Annotated[int, Meta(ge=1)]
    seed: int

    def rung(self, name: str | None) -> Rung:
        """Return the rung of this name. Raises `DamagedFileError` if there is none."""
        for rung in self.rungs:
            if rung.name == name:
                return rung
        raise DamagedFileError("its opponent is not on its ladder")


class Target(Struct, frozen=True):
    """A game's `case.extra`. It is no setting, since a closer target only adds further games."""

    margin: Annotated[float, Meta(gt=0)]


def stored_rating(settings: Settings) -> RatingSettings:
    """Return the ladder that a game was played on. Raises `DamagedFileError`."""
    return convert_stored(
        "settings.task_settings", settings.task_settings.get("rating"), RatingSettings
    )


def stored_target(case: Case) -> Target:
    """Return what the run that planned a game was aiming at. Raises `DamagedFileError`."""
    return convert_stored("case.extra", case.extra, Target)


class Search:
    """Where a player stands after some games, each a rung and the points taken from it."""

    def __init__(self, rungs: Sequence[Rung], games: Sequence[tuple[Rung, float]]) -> None:
        self._rungs, self._games = rungs, games
        self._foot, self._top = rungs[0].rating, rungs[-1].rating
        self._middle = (self._foot + self._top) / 2
        results = ((rung.rating, points) for rung, points in games)
        self.results = Results(results, self._middle)
        self.estimate = self.results.estimate()

    @property
    def off_ladder(self) -> Literal["below", "above"] | None:
        """Return the end of the ladder beyond which the player is, if it has no place on it."""
        if self.estimate.rating < self._foot - _OFF_THE_LADDER:
            return "below"
        return "above" if self.estimate.rating > self._top + _OFF_THE_LADDER else None

    def is_settled(self, margin: float) -> bool:
        """Tell whether the rating is known within `margin`, or is known to be off the ladder."""
        _, low, high = self.estimate
        beyond = max(self._foot - high, low - self._top)
        is_off = self.off_ladder is not None and beyond > _SURELY_OFF_THE_LADDER
        return bool(self._games) and (is_off or self.estimate.margin <= margin)

    def next_opponents(self, count: int) -> list[Rung]:
        """Return the rungs that teach most: an even game does, so they span the likely ratings."""
        if not self._games:
            # The foot comes first, since one pair there exposes a player who cannot play at all.
            aims = [self._foot + (self._top - self._foot) * n / (count + 1) for n in range(count)]
        else:
            # A player who never mates draws with every rung that cannot beat it, and would be
            # rated as whichever of them it happened to meet. So it is sent down until it wins.
            wins = ((rung.rating, float(points == 1)) for rung, points in self._games)
            by_wins = Results(wins, self._middle).best_rating() + _MOST_CREDIT_FOR_DRAWS
            likely = NormalDist(min(self.estimate.rating, by_wins), self.estimate.margin / Z_95)
            aims = [likely.inv_cdf((n + 0.5) / count) for n in range(count)]
        return [min(self._rungs, key=lambda rung: abs(rung.rating - aim)) for aim in aims]
