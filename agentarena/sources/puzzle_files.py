"""Draws puzzles from a table of any size, in one pass.

Each row gets a random number from the seed, by its place. The puzzles are the matching rows with
the lowest numbers, so a row is decoded only if its number could still be among them.
"""

import heapq
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from functools import lru_cache
from itertools import chain, compress, islice
from pathlib import Path
from typing import Any, NamedTuple, Protocol, TypeVar

import numpy as np

from agentarena.core.cases import Case
from agentarena.core.errors import UserError, unknown_name
from agentarena.core.game import Game
from agentarena.core.text import counted
from agentarena.sources import splits
from agentarena.sources.downloads import check_can_read_again
from agentarena.sources.puzzle_columns import Columns, as_rating
from agentarena.sources.puzzle_rows import stream_rows
from agentarena.sources.tables import RowStream
from agentarena.system.paths import user_path

_T = TypeVar("_T")

_SAMPLE_ROWS = 50
_MOST_UNPLAYABLE_SHARE = 0.25
_MOST_NAMED = 10
_LAST_PRIORITY = 2**64 - 1
_RATINGS_REMEMBERED = 8192
_ROWS_SEARCHED_FOR_THEMES = 200_000


class PuzzleFilter(Protocol):
    @property
    def num_puzzles(self) -> int: ...
    @property
    def min_rating(self) -> int: ...
    @property
    def max_rating(self) -> int: ...
    @property
    def themes(self) -> Sequence[str]: ...
    @property
    def any_themes(self) -> Sequence[str]: ...
    @property
    def split(self) -> str: ...
    @property
    def columns(self) -> Sequence[str]: ...


class DrawnPuzzles(NamedTuple):
    puzzles: list[Case]
    notices: list[str]


def draw_order(seed: int, count: int) -> list[int]:
    """Return the order in which a list of this length is drawn from, were it a table."""
    return [int(n) for n in np.argsort(np.random.PCG64(seed).random_raw(count), kind="stable")]


def has_themes(own: Iterable[str], all_of: Iterable[str], any_of: Iterable[str]) -> bool:
    """Tell whether a puzzle's themes pass both filters, either of which may be empty."""
    has, every, some = ({theme.lower() for theme in each} for each in (own, all_of, any_of))
    return every <= has and not (some and some.isdisjoint(has))


def draw_puzzles(path: Path, game: Game, wanted: PuzzleFilter, seed: int) -> DrawnPuzzles:
    """Return a file's puzzles for this seed. Raises `UserError` if it has none that match."""
    path, samplers, notices = user_path(path), list[_PuzzleSampler](), list[str]()

    def draw_side(side: str | None) -> list[Case]:
        if samplers:
            check_can_read_again(path)
        with stream_rows(path, game) as stream:
            samplers.append(_PuzzleSampler(path, stream, game, wanted, side))
            return samplers[-1].run(seed)

    filled: list[str] = []
    puzzles = splits.draw_split(wanted.split, wanted.num_puzzles, draw_side, filled)
    sampler = samplers[0]
    for later in samplers[1:]:
        sampler.unplayable |= later.unplayable
    filters = [f"themes {' '.join(wanted.themes)}"] if sampler.themes else []
    if sampler.any_themes:
        filters.append(f"any_themes {' '.join(wanted.any_themes)}")
    if splits.is_one_side(wanted.split):
        filters.append(f"split {wanted.split}")
    if sampler.columns.rating:
        filters.append(f"ratings {wanted.min_rating} to {wanted.max_rating}")
    else:
        notices.append(f"{path} has no ratings, so min_rating and max_rating are skipped")
    if (wanted.themes or wanted.any_themes) and not sampler.columns.themes:
        notices.append(f"{path} has no themes, so that filter is skipped")
    if sampler.unit == "game" and sampler.columns.layout.has_setup_move:
        notices.append(f"{path}: its lines have an even length, so the opponent moves first")
    for number in sorted(sampler.unplayable)[:_MOST_NAMED]:
        notices.append(f"{sampler.where(number)} is left out: {sampler.unplayable[number]}")
    if (more := len(sampler.unplayable) - _MOST_NAMED) > 0:
        notices.append(f"{path}: {counted(more, 'more row')} left out")
    count = f"{path}: {len(puzzles):,} of its {counted(sampler.rows, 'row')} match"
    shortfall = f"{count} {' and '.join(filters)}".rstrip()
    if not puzzles:
        named = (*wanted.themes, *wanted.any_themes) if sampler.columns.themes else ()
        known = _themes_in(path, sampler.columns) if named else []
        for theme in named:
            if theme.lower() not in map(str.lower, known):
                raise UserError(f"{count}: {unknown_name('theme', theme, known)}")
        raise UserError(f"{shortfall}; widen those filters")
    drawn_themes = {theme.lower() for puzzle in puzzles for theme in puzzle.themes}
    if unmet := [t for t in wanted.any_themes if t.lower() in sampler.any_themes - drawn_themes]:
        notices.append(f"{path}: no puzzle that was drawn has the theme {' or '.join(unmet)}")
    if len(puzzles) < wanted.num_puzzles:
        notices.append(f"{shortfall}, fewer than the {wanted.num_puzzles:,} asked for")
    return DrawnPuzzles(puzzles, notices + filled)


class _PuzzleSampler:
    def __init__(
        self, path: Path, stream: RowStream, game: Game, wanted: PuzzleFilter, side: str | None
    ) -> None:
        self.rows, self.unit, self._side = 0, stream.unit, side
        self.unplayable: dict[int, str] = {}
        self._path, self._stream, self._wanted = path, stream, wanted
        self._may_be_in_range = lru_cache(_RATINGS_REMEMBERED)(self._is_not_out_of_range)
        first = next(stream.batches, ((), ()))
        self._batches = chain([first], stream.batches)
        self.columns = self._recognise(dict(islice(zip(*first, strict=True), _SAMPLE_ROWS)), game)
        self.themes = {theme.lower() for theme in wanted.themes if self.columns.themes}
        self.any_themes = {theme.lower() for theme in wanted.any_themes if self.columns.themes}

    def where(self, number: int) -> str:
        unit = self._stream.unit
        return (
            f"{self._path}:{number}"
            if unit in ("line", "game")
            else f"{self._path}, {unit} {number}"
        )

    def _attempt(self, number: int, read: Callable[[Any], _T], row: Any) -> _T | None:
        try:
            return read(row)
        except UserError as error:
            self.unplayable[number] = str(error)
            return None

    def _recognise(self, first: dict[int, Any], game: Game) -> Columns:
        rows = {n: self._attempt(n, self._stream.decode, raw) for n, raw in first.items()}
        sample = {number: row for number, row in rows.items() if row is not None}
        try:
            chosen = self._wanted.columns or self._stream.columns
            columns = Columns.recognise(list(sample.values()), game, chosen, "puzzles.columns")
        except UserError as error:
            if self.unplayable and not sample:
                number = min(self.unplayable)
                raise UserError(f"{self.where(number)}: {self.unplayable[number]}") from None
            raise UserError(f"{self._path}: {error}") from None
        playable = [n for n, row in sample.items() if self._attempt(n, columns.puzzle, row)]
        if (bad := len(self.unplayable)) > max(_MOST_UNPLAYABLE_SHARE * len(first), bool(playable)):
            number = min(self.unplayable)
            raise UserError(
                f"{self.where(number)}: {self.unplayable[number]}; {bad} of its first "
                f"{counted(len(first), 'row')} cannot be played, so the file is refused"
            )
        return columns

    def run(self, seed: int) -> list[Case]:
        generator, size = np.random.PCG64(seed), self._wanted.num_puzzles
        best: list[tuple[int, int, Case]] = []  # A heap of negated numbers: the worst is on top.
        by_id: dict[str, int] = {}
        for numbers, raw in self._batches:
            self.rows += len(numbers)
            priorities = generator.random_raw(len(numbers))
            worst = -best[0][0] if len(best) == size else _LAST_PRIORITY
            places = np.flatnonzero(priorities <= np.uint64(worst)).tolist()
            for place in sorted(self._prefiltered(raw, places), key=priorities.item):
                if len(best) == size and priorities[place] >= -best[0][0]:
                    break
                puzzle = self._attempt(number := numbers[place], self._matching, raw[place])
                if puzzle and (first := by_id.setdefault(puzzle.id, number)) != number:
                    cause = f"its id, {puzzle.id!r}, is also at {self.where(first)}"
                    self.unplayable[number] = cause
                elif puzzle:
                    heapq.heappush(best, (-int(priorities[place]), number, puzzle))
                    if len(best) > size:
                        del by_id[heapq.heappop(best)[2].id]
        return [puzzle for _, _, puzzle in sorted(best, reverse=True)]

    def _prefiltered(self, raw: Any, places: list[int]) -> Iterator[int]:
        """Drop, without decoding them, the rows that plainly lack a theme or the right rating."""
        for theme in filter(str.isascii, self.themes if self._stream.unit == "line" else ()):
            places = [place for place in places if theme in raw[place].lower()]
        if self._stream.unit == "line" and (some := self.any_themes) and "".join(some).isascii():
            places = [at for at in places if any(map(raw[at].lower().__contains__, some))]
        if not self.columns.rating:
            return iter(places)
        ratings = self._stream.glance(raw, places, self.columns.rating)
        return compress(places, map(self._may_be_in_range, map(str, ratings)))

    def _is_not_out_of_range(self, written: str) -> bool:
        rating = as_rating(written)
        return rating is None or self._wanted.min_rating <= rating <= self._wanted.max_rating

    def _matching(self, raw: Any) -> Case | None:
        columns, row = self.columns, self._stream.decode(raw)
        if columns.rating and columns.rating_of(row) is None:
            raise UserError("its rating is not a number")
        if columns.rating and not self._may_be_in_range(str(row[columns.rating])):
            return None
        if not has_themes(columns.themes_of(row), self.themes, self.any_themes):
            return None
        if self._side is None:
            return columns.puzzle(row)
        if not splits.may_be_on(self._side, game_key := splits.linked_game_key(row)):
            return None
        puzzle = columns.puzzle(row)
        key = splits.position_key(columns.layout.game.board(puzzle.fen))
        return puzzle if splits.is_on(self._side, key, game_key) else None


def _themes_in(path: Path, columns: Columns) -> list[str]:
    known: set[str] = set()
    with stream_rows(path, columns.layout.game) as stream:
        rows = (raw for _, batch in stream.batches for raw in batch)
        for raw in islice(rows, _ROWS_SEARCHED_FOR_THEMES):
            with suppress(UserError):
                known.update(columns.themes_of(stream.decode(raw)))
    return sorted(known)
