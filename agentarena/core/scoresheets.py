"""Evaluations of positions, and games as people keep them in a file format such as PGN."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from itertools import cycle

from msgspec import Struct


class Score(Struct, frozen=True, omit_defaults=True):
    """An evaluation for the side to move: centipawns, or moves to mate (0 or less if losing)."""

    centipawns: int | None = None
    mate: int | None = None

    def __neg__(self) -> "Score":
        """Return the same evaluation as the other side sees it."""
        if self.mate == 0:
            return Score(mate=0) if self.is_winning_mate else _MateGiven(mate=0)
        return Score(self.centipawns and -self.centipawns, self.mate and -self.mate)

    @property
    def is_winning_mate(self) -> bool:
        return self.mate is not None and self.mate > 0


class _MateGiven(Score, frozen=True):
    """The other side of being mated, which a zero's sign cannot show. It is never stored."""

    is_winning_mate = True


class PovScore(Struct, frozen=True):
    """An evaluation that knows whose it is."""

    score: Score
    side: str

    @classmethod
    def in_turn(cls, scores: Iterable[Score], first: str, second: str) -> list["PovScore"]:
        """Return the scores of successive positions, each of which is its side to move's."""
        return list(map(cls, scores, cycle((first, second))))

    def pov(self, side: str) -> Score:
        """Return the evaluation as `side` sees it."""
        return self.score if side == self.side else -self.score


class Scoresheet(Struct, frozen=True):
    """One game's main line. Each tuple after `moves` is empty, or has an entry for each move."""

    fen: str
    moves: tuple[str, ...]
    tags: dict[str, str] = {}
    scores: tuple[Score | None, ...] = ()
    """The score of the position after each move."""
    best_moves: tuple[str | None, ...] = ()
    """What the engine would have played."""
    comments: tuple[str, ...] = ()
    winner: str | None = None
    resigned: str | None = None
    """The side that gave the game up, if the file says so in as many words."""
    opening_plies: int = 0
    """How many of the first moves were given, and not chosen by either side."""
    start_score: Score | None = None
    """The score of the position after those moves."""
    line: int = 0
    """The line at which the game begins, in the file that it was read from."""
    marks: tuple[str, ...] = ()
    """What the file calls each move, such as `?!`."""
    score_fault: str | None = None
    """Why the scores in its file were not read."""


class UnreadableGame(Struct, frozen=True):
    """A game that is left out of a file, with the line of its first fault."""

    line: int
    cause: str


class GameFiles(ABC):
    @abstractmethod
    def read(self, text: str, source: str) -> Iterator[Scoresheet]:
        """Yield each game. Raises `UserError`, naming `source`, the line and the cause."""

    def read_each(self, text: str, source: str) -> Iterator[Scoresheet | UnreadableGame]:
        """Yield what `read` does, but go on past a faulty game if the format allows it."""
        return self.read(text, source)

    def plain_move(self, word: str) -> str:
        """Return a written move without the ornaments that people's files give it."""
        return word

    @abstractmethod
    def write(self, sheet: Scoresheet) -> str:
        """Return the text of one game. Whatever its tags and comments hold stays text."""

    def fit(self, text: str) -> int:
        """Return how sure it is that `text` holds this game. The surest game reads the file."""
        return 0
