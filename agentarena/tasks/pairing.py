"""Who meets whom in a round of a Swiss or round-robin tournament."""

from collections.abc import Mapping, Sequence
from itertools import combinations, groupby
from typing import Literal

from msgspec import Struct

from agentarena.core.cases import Case
from agentarena.core.settings import Settings
from agentarena.records.reading import convert_stored

_FIRST, _SECOND = 1, -1
# Scores are compared as whole thousandths, since the matching is exact only with integers.
_UNITS_PER_POINT = 1000

_Edge = tuple[int, int]


class Round(Struct, frozen=True):
    """Pairs from the top board down. The first name moves first in the pairing's first game."""

    pairs: tuple[tuple[str, str], ...]
    bye: str | None = None


class _Player(Struct, frozen=True):
    name: str
    score: int
    met: set[str]
    colours: list[int]

    def may_have(self, colour: int) -> bool:
        return abs(sum(self.colours) + colour) <= 2 and self.colours[-2:] != [colour, colour]

    def wish(self) -> int:
        """The colour that is due, times how much: 1 to alternate, 2 to even out, 3 if it must."""
        if not self.colours:
            return 0
        for colour in (_FIRST, _SECOND):
            if not self.may_have(-colour):
                return 3 * colour
        return -2 * sum(self.colours) or -self.colours[-1]


class TournamentSettings(Struct, frozen=True):
    system: Literal["swiss", "round-robin"]
    games_per_pairing: int
    seeding: tuple[str, ...]
    entrants: dict[str, str]
    """A digest of each one's own settings."""

    @property
    def bye_points(self) -> float:
        """The points for a bye: a Swiss gives a win for each game missed, a round-robin none."""
        return float(self.games_per_pairing) if self.system == "swiss" else 0.0


class RoundFacts(Struct, frozen=True):
    """A tournament game's `case.extra`."""

    round: int
    rounds: int
    pairs: tuple[tuple[str, str], ...]
    bye: str | None


def stored_round(settings: Settings, case: Case) -> tuple[TournamentSettings, RoundFacts]:
    """Return what a game's record says of its tournament. Raises `DamagedFileError`."""
    rules = convert_stored("settings.tournament", settings.tournament, TournamentSettings)
    return rules, convert_stored("case.extra", case.extra, RoundFacts)


def most_rounds(entrants: int) -> int:
    """The number of rounds in a round-robin."""
    return entrants - 1 + entrants % 2 if entrants > 1 else 0


def round_robin_round(entrants: Sequence[str], number: int) -> Round:
    """Round `number`, counted from 1, of the Berger tables."""
    circle = most_rounds(len(entrants))
    if not 1 <= number <= circle:
        raise ValueError(f"A round-robin of {len(entrants)} has no round {number}.")
    half = (circle + 1) // 2
    pivot = (number - 1) * half % circle
    pairs = tuple(
        (entrants[(pivot + step) % circle], entrants[(pivot - step) % circle])
        for step in range(1, half)
    )
    if len(entrants) % 2:
        return Round(pairs, bye=entrants[pivot])
    top = (entrants[pivot], entrants[-1]) if number % 2 else (entrants[-1], entrants[pivot])
    return Round((top, *pairs))


def swiss_round(
    entrants: Sequence[str],
    earlier: Sequence[Round],
    points: Mapping[str, float],
    games_per_pairing: int = 1,
) -> Round | None:
    """The next round for entrants in seeding order, or None if the rules allow none.

    The rules: no rematch, no second bye and, where a pairing has an odd number of games, no
    colour difference above 2 and no colour in three pairings running.
    """
    if len(entrants) < 2:
        return None
    placed = _by_place(entrants, earlier, points)
    had_bye = {played.bye for played in earlier}
    byes: list[str | None] = [None]
    if len(placed) % 2:
        byes = [player.name for player in reversed(placed) if player.name not in had_bye]
    for bye in byes:
        players = [player for player in placed if player.name != bye]
        edges = _cheapest_matching(_costs(players, colours_count=games_per_pairing % 2 == 1))
        if 2 * len(edges) == len(players):
            seated = (_seat(players[i], players[j], board) for board, (i, j) in enumerate(edges))
            return Round(tuple(seated), bye)
    return None


def _by_place(
    entrants: Sequence[str], earlier: Sequence[Round], points: Mapping[str, float]
) -> list[_Player]:
    players = {
        name: _Player(name, round(points.get(name, 0) * _UNITS_PER_POINT), set(), [])
        for name in entrants
    }
    for played in earlier:
        for first, second in played.pairs:
            for name, opponent, colour in ((first, second, _FIRST), (second, first, _SECOND)):
                if name in players:
                    players[name].met.add(opponent)
                    players[name].colours.append(colour)
    return sorted(players.values(), key=lambda player: -player.score)


def _costs(players: Sequence[_Player], colours_count: bool) -> dict[_Edge, tuple[int, ...]]:
    """What speaks against each legal pair of places, weightiest first."""
    count, halves = len(players), _half_groups(players)
    wishes = [player.wish() if colours_count else 0 for player in players]
    costs: dict[_Edge, tuple[int, ...]] = {}
    for (i, higher), (j, lower) in combinations(enumerate(players), 2):
        refused = min(abs(wishes[i]), abs(wishes[j])) if wishes[i] * wishes[j] > 0 else 0
        if lower.name in higher.met or refused == 3:
            continue
        # Across groups, the last of the higher one should meet the first of the lower.
        ideal_distance = halves[higher.score] if higher.score == lower.score else 1
        costs[i, j] = (
            (higher.score - lower.score) ** 2,
            int(refused > 0),
            int(refused > 1),
            (j - i - ideal_distance) ** 2,
            # Digit i of a number in base `count`. No two matchings have the same sum, so the
            # optimum is unique and the library has no tie to break.
            j * count ** (count - 1 - i),
        )
    return costs


def _half_groups(players: Sequence[_Player]) -> dict[int, int]:
    """Half the size of each score group, less those whom odd numbers send to another group."""
    halves, start = {}, 0
    for score, group in groupby(player.score for player in players):
        size = len(list(group))
        halves[score] = (size - start % 2) // 2
        start += size
    return halves


def _cheapest_matching(costs: Mapping[_Edge, tuple[int, ...]]) -> list[_Edge]:
    """Return the largest matching whose summed costs come first in dictionary order."""
    import networkx  # Slow to import, and only pairing needs it.

    # Each base exceeds any sum of its criterion, so no criterion carries into the one before.
    bases = [sum(criterion) + 1 for criterion in zip(*costs.values(), strict=True)]
    graph: networkx.Graph[int] = networkx.Graph()
    for edge, criteria in costs.items():
        total = 0
        for base, cost in zip(bases, criteria, strict=True):
            total = total * base + cost
        graph.add_edge(*edge, weight=-total)
    matching = networkx.max_weight_matching(graph, maxcardinality=True)
    return sorted((min(edge), max(edge)) for edge in matching)


def _seat(higher: _Player, lower: _Player, board: int) -> tuple[str, str]:
    """Grants the stronger wish, or the higher-placed's. With no wishes, boards alternate."""
    lean = higher.wish() - lower.wish() or higher.wish() or (_SECOND if board % 2 else _FIRST)
    return (higher.name, lower.name) if lean > 0 else (lower.name, higher.name)
