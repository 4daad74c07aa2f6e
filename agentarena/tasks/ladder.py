"""A ladder of rated opponents: what a rung is, and the openings from which its games start.

A rung is named by one number, its depth. At depth 0 it plays at random, and at a whole depth it
plays an engine's move. In between it draws lots: depth 0.3 plays the engine's move at depth 1 three
times in ten and otherwise a random one, and depth 2.5 searches to depths 2 and 3 equally often.
"""

import math
from itertools import pairwise
from typing import Annotated

from msgspec import Meta, Struct

from agentarena.core.digest import digest
from agentarena.core.game import Game, Position

MAX_PLIES = 200
"""A calibration game that lasts this long is drawn, as a match's is by default."""

_OPENING_PLIES = 2

_Points = Annotated[int, Meta(ge=-10_000, le=10_000)]


class Rung(Struct, frozen=True):
    depth: Annotated[float, Meta(ge=0, le=30)]
    rating: _Points
    error: Annotated[int, Meta(ge=0)]
    """Half the width of its rating's 95% interval, with random play held at 0."""

    @property
    def name(self) -> str:
        return rung_name(self.depth)


class Pairing(Struct, frozen=True, array_like=True):
    """The calibration games between two rungs."""

    lower: float
    higher: float
    pairs: tuple[int, int, int, int, int]
    """How many pairs of games gave the higher rung 0, ½, 1, 1½ and 2 points."""


class Ladder(Struct, frozen=True, omit_defaults=True):
    game: str
    engine: str
    """What the program that was calibrated calls itself."""
    build: str
    """The key of the build that was calibrated."""
    rungs: Annotated[tuple[Rung, ...], Meta(min_length=2)]
    """From the lowest rating to the highest."""
    pairings: tuple[Pairing, ...]
    competition_rules: bool = False
    """Whether the calibration games were played under them."""

    def __post_init__(self) -> None:
        if len({rung.name for rung in self.rungs}) < len(self.rungs):
            raise ValueError("two rungs have the same depth")
        if any(lower.rating > higher.rating for lower, higher in pairwise(self.rungs)):
            raise ValueError("the rungs are not in the order of their ratings")

    @property
    def scale(self) -> str:
        """The name of the rating scale. A build that plays otherwise has another."""
        return f"{self.game}/{self.engine}/{digest(self.rungs)[:6]}"


def rung_name(depth: float) -> str:
    return f"depth-{depth:g}" if depth else "random"


def seeded_fraction(*seed: object) -> float:
    """Return a number from 0 up to 1 that depends on `seed` alone."""
    return int(digest(seed)[:13], 16) / 16**13


def searched_depths(depth: float) -> list[int]:
    """Return the depths to which a rung has its engine search."""
    return sorted({math.floor(depth), math.ceil(depth)} - {0})


def starting_positions(game: Game, *seed: object) -> list[str]:
    return sorted(game.starting_positions(), key=lambda fen: seeded_fraction(*seed, fen))


def openings(game: Game, *seed: object) -> list[Position]:
    """Return the game's starting positions if it has many, or else its short openings, shuffled.

    Those are all the lines of one move for each side that leave a game to play.
    """
    if len(starts := starting_positions(game, *seed)) > 1:
        return [Position(fen) for fen in starts]
    board = game.board(game.start_fen)

    def lines(plies: int) -> list[tuple[str, ...]]:
        found = []
        for move in board.legal_moves() if plies else ():
            board.push_in_turn(move)
            found += [] if board.outcome() else [(move, *rest) for rest in lines(plies - 1)]
            board.pop()
        return found or [()]

    shuffled = sorted(lines(_OPENING_PLIES), key=lambda line: seeded_fraction(*seed, line))
    return [Position(game.start_fen, line) for line in shuffled]
