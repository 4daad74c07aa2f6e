"""Draws positions from a source of any size.

Each entry gets a random number from the seed, by its place. The entries with the lowest numbers
give one position each. Only when every entry has given one does a game give a second, and so on.
So a larger draw begins with a smaller one, and its positions are as independent as they can be.
"""

import heapq
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext
from itertools import islice
from pathlib import Path
from typing import Any, Protocol

import numpy as np

from agentarena.core.cases import Case, LeadIn
from agentarena.core.digest import digest
from agentarena.core.errors import UserError
from agentarena.core.game import Board, Game, Position
from agentarena.core.scoresheets import Scoresheet
from agentarena.core.text import counted
from agentarena.sources import splits
from agentarena.sources.case_files import position_id
from agentarena.sources.downloads import check_can_read_again, local_file
from agentarena.sources.position_sources import (
    PositionSource,
    SourceEntry,
    built_in_positions,
    open_positions,
)

_MOST_NAMED = 5
_LAST_PRIORITY = 2**64 - 1
_SPARE_ENTRIES = 200
_ENTRIES_FOR_A_POSITION = {None: 1.2, "train": 1.8, splits.NEITHER: 1.8, "test": 6}
"""About how many are held, so that one pass is enough for games. Further passes hold more."""
_GROWTH = 5
_KEPT_OF_A_CASE = ("title", "mate_plies", "first_move", "rating", "themes", "lead_in")


class PositionFilter(Protocol):
    @property
    def path(self) -> str | None: ...
    @property
    def count(self) -> int: ...
    @property
    def seed(self) -> int: ...
    @property
    def split(self) -> str: ...
    @property
    def columns(self) -> Sequence[str]: ...


def draw_positions(game: Game, wanted: PositionFilter, notices: list[str]) -> list[Case]:
    """Return distinct positions, and add to `notices`. Raises `UserError` if there is none."""
    path = local_file(wanted.path, game) if wanted.path else None
    samplers: list[_PositionSampler] = []

    def open_source() -> AbstractContextManager[PositionSource]:
        if path is None:
            return nullcontext(built_in_positions(game))
        if any(each.has_read for each in samplers):
            check_can_read_again(path)
        return open_positions(path, game, wanted.columns)

    def draw_side(side: str | None) -> list[Case]:
        samplers.append(_PositionSampler(game, wanted, side, path, open_source))
        return list(islice(samplers[-1].positions(), wanted.count))

    filled: list[str] = []
    cases = splits.draw_split(wanted.split, wanted.count, draw_side, filled)
    name = path or "the built-in set"
    faults = list(dict.fromkeys(fault for each in samplers for fault in each.faults))
    in_split = f" in the {wanted.split} split" if splits.is_one_side(wanted.split) else ""
    if not cases:
        raise UserError(next(iter(faults), f"{name} has no {game.name} position{in_split}"))
    notices += samplers[0].notices
    notices += [f"left out: {fault}" for fault in faults[:_MOST_NAMED]]
    if (more := len(faults) - _MOST_NAMED) > 0:
        notices.append(f"{name}: {more:,} more are left out")
    if len(cases) < wanted.count:
        found = counted(len(cases), "position")
        notices.append(f"{name} has {found}{in_split}, fewer than the {wanted.count:,} asked for")
    notices += filled
    return cases


class _PositionSampler:
    def __init__(
        self,
        game: Game,
        wanted: PositionFilter,
        side: str | None,
        path: Path | None,
        open_source: Callable[[], AbstractContextManager[PositionSource]],
    ) -> None:
        self.path, self.has_read, self._side = path, False, side
        self.faults: list[str] = []
        self.notices: list[str] = []
        self._game, self._wanted, self._open_source = game, wanted, open_source
        self._seen: set[str] = set()

    def positions(self) -> Iterator[Case]:
        """Yield every position of the side once, in the order of the draw."""
        entries: Iterator[Iterator[Case]] = map(self._positions_of, self._entries())
        while True:
            with_more = []
            for positions in entries:
                if case := next(positions, None):
                    with_more.append(positions)
                    yield case
            if not with_more:
                return
            entries = iter(with_more)

    def _entries(self) -> Iterator[SourceEntry]:
        """Yield the entries by their random numbers, with another pass whenever those held end."""
        size = round(self._wanted.count * _ENTRIES_FOR_A_POSITION[self._side])
        size, lowest = size + _SPARE_ENTRIES, 0
        while True:
            with self._open_source() as source:
                held = self._hold(source, lowest, size)
            self.has_read, self.notices, is_the_last = True, source.notices, len(held) < size
            while held:
                negated, number, kept = held.pop()
                lowest = 1 - negated
                try:
                    if isinstance(kept, UserError):
                        raise kept
                    yield from source.read(kept)
                except UserError as error:
                    place = f":{number}" if source.unit == "line" else f", {source.unit} {number}"
                    self.faults.append(f"{self.path}{place}: {error}")
            if is_the_last:
                return
            size *= _GROWTH

    def _hold(self, source: PositionSource, lowest: int, size: int) -> list[tuple[int, int, Any]]:
        """Return the `size` entries whose numbers come next from `lowest`, the first at the end."""
        generator = np.random.PCG64(self._wanted.seed)
        held: list[tuple[int, int, Any]] = []  # A heap of negated numbers: the worst is on top.
        for numbers, raw in source.batches:
            priorities = generator.random_raw(len(numbers))
            worst = -held[0][0] if len(held) == size else _LAST_PRIORITY
            for place in np.flatnonzero(
                (priorities >= lowest) & (priorities <= np.uint64(worst))
            ).tolist():
                try:
                    kept = source.keep(raw[place])
                except UserError as error:
                    kept = error
                push = heapq.heappushpop if len(held) == size else heapq.heappush
                push(held, (-int(priorities[place]), numbers[place], kept))
        return sorted(held)

    def _positions_of(self, entry: SourceEntry) -> Iterator[Case]:
        if isinstance(entry, Scoresheet):
            moves = tuple(map(sys.intern, entry.moves))  # A large draw keeps millions.
            return self._of_game(entry.fen, moves, entry.opening_plies)
        if not splits.may_be_on(self._side, entry.game_key):
            return iter(())
        case, board = entry.case, self._game.board(entry.case.fen)
        if not self._takes(board, entry.game_key):
            return iter(())
        kept = {name: getattr(case, name) for name in _KEPT_OF_A_CASE}
        return iter([Case(position_id(board), board.fen(), **kept)])

    def _of_game(self, fen: str, moves: tuple[str, ...], given_plies: int) -> Iterator[Case]:
        """Yield the positions in which a side chose a move, or else the one that was set up."""
        key, seed = splits.game_key(self._game.board(fen), moves), self._wanted.seed
        is_set_up = given_plies or fen != self._game.start_fen
        plies = range(given_plies, len(moves)) or range(given_plies, given_plies + bool(is_set_up))
        if splits.may_be_on(self._side, key):
            shuffled = sorted(plies, key=lambda ply: digest([seed, key, ply]))
            yield from filter(None, (self._at(fen, moves, ply, key) for ply in shuffled))

    def _at(self, fen: str, moves: tuple[str, ...], ply: int, game_key: str) -> Case | None:
        board = Position(fen, moves[:ply]).board(self._game)
        if not self._takes(board, game_key):
            return None
        played, lead_in = next(iter(moves[ply:]), None), LeadIn(fen, moves[:ply]) if ply else None
        return Case(position_id(board), board.fen(), first_move=played, lead_in=lead_in)

    def _takes(self, board: Board, game_key: str | None) -> bool:
        """Tell whether a position is new, on the side and still to be played, and note it."""
        key = splits.position_key(board)
        if key in self._seen or not splits.is_on(self._side, key, game_key) or board.outcome():
            return False
        self._seen.add(key)
        return True
