"""Draws rows from a file of any size, in one pass.

Each row gets a random number from the seed, by its place, and the lowest numbers are drawn. So a
row is decoded only if it could still be among them, and a larger draw begins with a smaller one.
"""

import heapq
from collections.abc import Callable, Hashable, Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import replace
from itertools import chain, islice
from typing import Any, TypeVar

import numpy as np

from agentarena.core.errors import UserError
from agentarena.sources.tables import Row, Rows

_T = TypeVar("_T")

_FIRST_ROWS = 50
_LAST_PRIORITY = 2**64 - 1


class Sampler:
    """Draws from a source's rows, which it opens again for each pass."""

    rows: Rows
    first: dict[int, Any]
    """The first rows by number, still undecoded."""

    def __init__(self, open_rows: Callable[[], AbstractContextManager[Rows]]) -> None:
        self.passes, self.count, self._open_rows = 0, 0, open_rows
        self.faults: dict[int, str] = {}
        """Why each row that came up is left out."""

    @contextmanager
    def next_pass(self) -> Iterator[Rows]:
        if self.passes and (path := self.rows.path) and not (path.is_file() or path.is_dir()):
            raise UserError(f"{path}: this draw must read it twice; save it as a file")
        with self._open_rows() as rows:
            first = next((batch for batch in rows.batches if len(batch[0])), ((), ()))
            self.rows = replace(rows, batches=chain([first], rows.batches))
            self.first = dict(islice(zip(*first, strict=True), _FIRST_ROWS))
            self.passes, self.count = self.passes + 1, 0
            self.faults |= dict.fromkeys(rows.notes, "it has no position")
            yield self.rows

    def attempt(self, number: int, read: Callable[[Any], _T], row: Any) -> _T | None:
        try:
            return read(row)
        except UserError as error:
            self.faults[number] = str(error)
            return None

    def first_rows(self) -> dict[int, Row]:
        """Return the rows by which columns are recognised."""
        rows = {n: self.attempt(n, self.rows.decode, raw) for n, raw in self.first.items()}
        return {number: row for number, row in rows.items() if row}

    def lowest(
        self,
        seed: int,
        size: int,
        keep: Callable[[Row], _T | None],
        shortlist: Callable[[Any, list[int]], Iterable[int]] = lambda _, places: places,
        id_of: Callable[[_T], Hashable] = id,
        start: int = 0,
    ) -> list[tuple[int, int, _T]]:
        """Return the random number, the row's number and what is kept, for at most `size` rows.

        Those whose random numbers are below `start`, or that `shortlist` drops, are not decoded.
        """
        generator, by_id = np.random.PCG64(seed), dict[Hashable, int]()
        best: list[tuple[int, int, _T]] = []  # A heap of negated numbers: the worst is on top.
        for numbers, raw in self.rows.batches:
            self.count += len(numbers)
            priorities = generator.random_raw(len(numbers))
            worst = -best[0][0] if len(best) == size else _LAST_PRIORITY
            in_reach = (priorities >= np.uint64(start)) & (priorities <= np.uint64(worst))
            places = shortlist(raw, np.flatnonzero(in_reach).tolist())
            for place in sorted(places, key=priorities.item):
                if len(best) == size and priorities[place] >= -best[0][0]:
                    break
                row = self.attempt(number := numbers[place], self.rows.decode, raw[place])
                if not row or not (kept := self.attempt(number, keep, row)):
                    continue
                if (first := by_id.setdefault(id_of(kept), number)) != number:
                    cause = f"its id, {id_of(kept)!r}, is also at {self.rows.where(first)}"
                    self.faults[number] = cause
                    continue
                heapq.heappush(best, (-int(priorities[place]), number, kept))
                if len(best) > size:
                    del by_id[id_of(heapq.heappop(best)[2])]
        return [(-negated, number, kept) for negated, number, kept in sorted(best, reverse=True)]
