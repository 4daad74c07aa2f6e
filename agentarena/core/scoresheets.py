"""Games as people keep them, in a file format such as PGN."""

from abc import ABC, abstractmethod
from collections.abc import Iterator

from msgspec import Struct


class Score(Struct, frozen=True, omit_defaults=True):
    """An evaluation for the side to move: centipawns, or moves to mate (0 or less if losing)."""

    centipawns: int | None = None
    mate: int | None = None

    def __neg__(self) -> "Score":
        """For the other side."""
        return Score(
            None if self.centipawns is None else -self.centipawns,
            None if self.mate is None else -self.mate,
        )


class Scoresheet(Struct, frozen=True):
    """One game's main line. Each tuple after `moves` is empty, or has an entry for each move."""

    fen: str
    moves: tuple[str, ...]
    tags: dict[str, str] = {}
    scores: tuple[Score | None, ...] = ()
    """Of the position after the move."""
    best_moves: tuple[str | None, ...] = ()
    """What the engine would have played."""
    comments: tuple[str, ...] = ()
    winner: str | None = None
    resigned: str | None = None
    """The side that gave the game up, if the file says so in as many words."""
    opening_plies: int = 0
    """How many of the first moves were set for the players, not chosen by them."""
    start_score: Score | None = None
    """Of the position after those."""
    line: int = 0
    """Where it begins, in the file that it was read from."""


class GameFiles(ABC):
    @abstractmethod
    def read(self, text: str, source: str) -> Iterator[Scoresheet]:
        """Raises `UserError`, naming `source`, the line and the cause."""

    @abstractmethod
    def write(self, sheet: Scoresheet) -> str:
        """One game. Whatever its tags and comments hold stays text."""

    def fit(self, text: str) -> int:
        """How sure it is that a file holds this game. The surest game is asked to read it."""
        return 0
