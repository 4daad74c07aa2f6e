"""A tournament's table: points, tie-breaks and the cross table."""

from collections.abc import Sequence
from math import fsum

from msgspec import Struct


class GameResult(Struct, frozen=True):
    """One finished game. `points` are the first mover's: 1, 0.5 or 0."""

    first: str
    second: str
    points: float


class Standing(Struct, frozen=True):
    """One row of the table. `against` holds its points in each game against each opponent."""

    model: str
    rank: int
    points: float
    buchholz: float
    sonneborn_berger: float
    wins: int
    draws: int
    losses: int
    byes: int
    against: dict[str, list[float]]


def standings(
    entrants: Sequence[str], games: Sequence[GameResult], byes: Sequence[str], bye_points: float
) -> list[Standing]:
    """Return the table, by points, then Buchholz, then Sonneborn-Berger.

    Buchholz sums the points of the opponents met, each once. Sonneborn-Berger weighs each
    opponent's points by the points taken from it. As in FIDE's C.07, 16.4, a bye that scores is
    a win against a dummy, which has the entrant's own points but no more than a draw in every
    game would give. Entrants that are still level share a rank, and stand in seeding order.
    """
    against: dict[str, dict[str, list[float]]] = {name: {} for name in entrants}
    for game in games:
        against[game.first].setdefault(game.second, []).append(float(game.points))
        against[game.second].setdefault(game.first, []).append(1.0 - game.points)
    results = {name: [p for each in against[name].values() for p in each] for name in entrants}
    points = {name: fsum(results[name]) + bye_points * byes.count(name) for name in entrants}
    all_drawn = max((len(results[n]) + bye_points * byes.count(n) for n in entrants), default=0) / 2
    merits = {}
    for name, opponents in against.items():
        met = [(points[opponent], sum(taken)) for opponent, taken in opponents.items()]
        if bye_points:
            met += [(min(points[name], all_drawn), bye_points)] * byes.count(name)
        buchholz = fsum(theirs for theirs, _ in met)
        merits[name] = points[name], buchholz, fsum(theirs * taken for theirs, taken in met)
    return [
        Standing(
            name,
            1 + sum(other > merits[name] for other in merits.values()),
            *merits[name],
            wins=results[name].count(1),
            draws=results[name].count(0.5),
            losses=results[name].count(0),
            byes=byes.count(name),
            against=against[name],
        )
        for name in sorted(entrants, key=merits.__getitem__, reverse=True)
    ]
