"""Rates simulated players of known strength, with the task's own schedule and stopping rule."""

import random
from collections.abc import Callable, Sequence
from itertools import cycle, islice

from agentarena.core.cases import Case
from agentarena.core.game import DRAW
from agentarena.core.results import Result
from agentarena.tasks.base import CaseSet
from agentarena.tasks.ladder import Rung
from agentarena.tasks.rating import LadderGames
from agentarena.tasks.rating_search import RatingSettings, Search
from agentarena.tasks.schedule import StoredTrial

Player = Callable[[Rung], float]
"""Plays one game against a rung, and returns its points."""

_CASES = tuple(Case(str(number), "", side="own") for number in range(200))
_GAMES = CaseSet(_CASES, _CASES)
_WINNERS = {1: "own", 0.5: DRAW, 0: "other"}


def player(rating: float, draws: float, rng: random.Random) -> Player:
    """Return a player who scores as the scale says, and draws a share `draws` of even games."""

    def play(rung: Rung) -> float:
        expected = 1 / (1 + 10 ** ((rung.rating - rating) / 400))
        drawn, lot = 2 * draws * min(expected, 1 - expected), rng.random()
        return 0.5 if lot < drawn else float(lot < expected + drawn / 2)

    return play


def rate(rungs: Sequence[Rung], play: Player, margin: float = 100) -> tuple[Search, int]:
    """Return where the task leaves a player, and after how many games."""
    rules, folder, results = RatingSettings("simulated", tuple(rungs), 4, 0), {}, []
    named = {rung.name: rung for rung in rungs}
    for batch in LadderGames(rules, margin, _GAMES, [("", "")]).batches(lambda *seat: folder):
        for game in batch:
            results.append((rung := named[game.case.opponent], points := play(rung)))
            result = Result("fail", _WINNERS[points], "")
            folder[game.case.id, game.number] = StoredTrial("", game.case, result)
    return Search(rungs, results), len(results)


def games_against_fixed(rungs: Sequence[Rung], opponents: Sequence[Rung], play: Player) -> int:
    """Return how many games ±100 takes when pairs go round the same opponents."""
    turns, results = cycle(opponents), []
    while not Search(rungs, results).is_settled(100):
        results += [(rung, play(rung)) for rung in islice(turns, 4) for _ in range(2)]
    return len(results)


def coverage(
    rungs: Sequence[Rung], lowest: float, highest: float, draws: float, runs: int
) -> tuple[float, float]:
    """Return the share of intervals that hold the truth, and the mean number of games."""
    rng, held, games = random.Random(f"{lowest} {draws}"), 0, 0
    for _ in range(runs):
        truth = rng.uniform(lowest, highest)
        search, played = rate(rungs, player(truth, draws, rng))
        held += not search.off_ladder and search.estimate.low <= truth <= search.estimate.high
        games += played
    return held / runs, games / runs
