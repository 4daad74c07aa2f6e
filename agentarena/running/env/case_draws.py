"""Draws an environment's cases by their difficulty, for a curriculum."""

import math
import random
from collections.abc import Sequence
from functools import lru_cache

from agentarena.core.cases import Case
from agentarena.core.errors import UserError
from agentarena.core.game import Game

Range = int | Sequence[float | None]
"""One value, or the least and the greatest. Both are included, and None is no limit."""

_Bounds = tuple[float, float] | None
_REMEMBERED_FILTERS = 32


class CaseSampler:
    def __init__(self, game: Game, cases: Sequence[Case], seed: int) -> None:
        self._game, self._cases, self._chance = game, cases, random.Random(seed)
        self._matching = lru_cache(_REMEMBERED_FILTERS)(self._filter)
        self._mate_plies: list[int | None] = []

    def draw(self, rating: Range | None, mate_plies: Range | None, seed: int | None) -> Case:
        """Return one of the cases in both ranges, or raise `UserError` if there is none."""
        matching = self._matching(_bounds("rating", rating), _bounds("mate_plies", mate_plies))
        chance = self._chance if seed is None else random.Random(seed)
        # Python keeps only random() the same from version to version, not choice().
        return matching[int(chance.random() * len(matching))]

    def _filter(self, rating: _Bounds, mate_plies: _Bounds) -> Sequence[Case]:
        places: Sequence[int] = range(len(self._cases))
        if rating:
            places = _within("rating", rating, [case.rating for case in self._cases], places)
        if mate_plies:
            self._mate_plies = self._mate_plies or list(map(self._plies_to_mate, self._cases))
            places = _within("mate_plies", mate_plies, self._mate_plies, places)
        return [self._cases[place] for place in places]

    def _plies_to_mate(self, case: Case) -> int | None:
        """Return the distance that a case states, or the length of a solution that wins."""
        if case.mate_plies or not case.solution:
            return case.mate_plies
        board = self._game.board(case.fen)
        side = board.turn
        for move in case.solution:
            board.push(move)
        outcome = board.outcome()
        return len(case.solution) if outcome and outcome.winner == side else None


def _bounds(name: str, wanted: Range | None) -> _Bounds:
    match wanted:
        case None:
            return None
        case int():
            return wanted, wanted
        case [int() | float() | None as least, int() | float() | None as most]:
            return -math.inf if least is None else least, math.inf if most is None else most
    raise UserError(f"{name} takes a number, or a pair of the least and the greatest")


def _within(
    name: str, bounds: tuple[float, float], values: Sequence[int | None], places: Sequence[int]
) -> list[int]:
    known = {place: value for place in places if (value := values[place]) is not None}
    if found := [place for place, value in known.items() if bounds[0] <= value <= bounds[1]]:
        return found
    there = "none has one"
    if known:
        there = f"they run from {min(known.values())} to {max(known.values())}"
    among = "" if len(places) == len(values) else " of that rating"
    raise UserError(f"no case{among} has a {name} from {bounds[0]:g} to {bounds[1]:g}; {there}")
