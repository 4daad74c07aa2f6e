"""Opens a user's file as rows, be it a list, a delimited table, JSON, Parquet or PGN.

The format is told by content, never by the file's name.
"""

import re
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any

from agentarena.core.errors import UserError
from agentarena.core.game import Game
from agentarena.sources import json_rows, tables
from agentarena.sources.epd import is_epd
from agentarena.sources.game_files import FIRST_MOVE, TAG, TAGS, PgnText, decode_games, readable
from agentarena.sources.tables import COMMENT, Batch, Row, Rows, cells_of, column_name, flattened
from agentarena.sources.written_moves import is_game, is_position, looks_like_a_move, move_words
from agentarena.system.packed_files import PARQUET_MAGIC, chunks, opened
from agentarena.system.text_files import stream_text

POSITION_COLUMNS = ("fen", "epd", "position")

_USUAL_COLUMNS = (*POSITION_COLUMNS, "id", "puzzleid", "moves", "solution", "rating", "pgn")
_TOP_LINES, _TOP_CHARACTERS = 100, 1 << 20
_NUMBERED = re.compile(r"#[0-9]+[,;\t|]")
_PROSE = re.compile(r"\s*(?:#|//)(?:.*\w +\w|[^,;\t|]*$)")


@dataclass(frozen=True)
class RowReader:
    """Streams a file for a draw, or reads it whole and `strictly`, where every line counts."""

    path: Path
    game: Game
    max_mb: int
    strictly: bool = False
    columns: Collection[str] = _USUAL_COLUMNS
    """The names by which a header is known."""
    is_line: Callable[[Game, Any], bool] = is_game
    """Tells a cell of moves, which makes a row where the file has no positions."""

    @contextmanager
    def open(self) -> Iterator[Rows | PgnText]:
        """Raises `UserError`."""
        with opened(self.path) as file:
            data = chunks(self.path, file, self.max_mb)
            if file.peek(4).startswith(PARQUET_MAGIC):
                yield tables.parquet_rows(self.path, file)
            elif self.strictly:  # The last character is how DOS ended a file.
                text = decode_games(self.path, b"".join(data)).removesuffix("\x1a")
                yield self._text_rows(text, iter([text]))
            else:
                blocks = stream_text(self.path, data)
                first = readable(self.path, next(blocks) + next(blocks, ""))
                yield self._text_rows(first, chain([first], blocks))

    def _text_rows(self, first: str, blocks: Iterator[str]) -> Rows | PgnText:
        # Below an odd quote, a tag is in a cell of a table.
        if (tag := TAG.search(first)) and first.count('"', 0, tag.start()) % 2 == 0:
            return PgnText(self.path, blocks, TAGS)
        batch = next(tables.line_batches(self.path, iter([first[:_TOP_CHARACTERS]])), ((), ()))
        top = dict(zip(*(part[:_TOP_LINES] for part in batch), strict=True))
        start, delimiter = self._first_row(top)
        header_at, delimiter = self._header(top, start, delimiter)
        row, above = top.get(start, ""), [n for n in top if n < start]
        titles = {n for n in above if n <= header_at or not self._may_be_row(top[n])}
        notes = [n for n in sorted(titles) if 0 < header_at < n and not COMMENT.match(top[n])]
        if self.strictly:
            titles, notes = titles - set(notes), []
        if not delimiter and (self.strictly or json_rows.OPENING.match(row)):
            return self._entries(first.split("\n", start)[start - 1 : start], blocks, titles)
        if not delimiter and self._has_position(cells_of(row, "")[0]):
            batches = tables.line_batches(self.path, blocks, may_quote=False)
            return Rows(self.path, map(self._positions_in, batches), _entry, kind="list")
        if not (delimiter or '"' in row) and FIRST_MOVE.search("\n".join(["", *top.values()])):
            return PgnText(self.path, blocks, FIRST_MOVE)
        if not (row or self.strictly):
            raise UserError(f"{self.path}: no row near its top has a FEN, or the moves of a game")
        with tables.at(f"{self.path}:{header_at}"):
            header = cells_of(top[header_at], delimiter) if header_at else []
        batches = _without(titles, tables.line_batches(self.path, blocks))
        return self._table(batches, delimiter, header, notes)

    def _first_row(self, top: dict[int, str]) -> tuple[int, str]:
        """Return the first line that has JSON or a position, or else moves, and its delimiter."""
        for fits in self._has_position, partial(self.is_line, self.game):
            for number, line in top.items():
                delimiter = None if self._is_comment(line) else self._delimiter(line, fits)
                if delimiter is not None or json_rows.OPENING.match(line):
                    return number, delimiter or ""
        return max(top, default=0) + 1, ""

    def _header(self, top: dict[int, str], start: int, delimiter: str) -> tuple[int, str]:
        """Return the header's line, or 0, and the table's delimiter, which is empty in a list.

        Titles may stand above the header, and notes below it. It is the first line with the most
        usual names, or else the last that is about as wide as the rows.
        """
        row, below = top.get(start, ""), [top[number] for number in top if number >= start]
        cells = [] if json_rows.OPENING.match(row) else cells_of(row, delimiter)
        found = [(0, 0, delimiter if sum(map(bool, cells)) > 1 else "")]
        for number in (n for n in top if n < start and not _PROSE.match(top[n])):
            own = self._delimiter(top[number], lambda cell: column_name(cell) in self.columns)
            names = list(map(column_name, top[number].split(own or delimiter or "\n")))
            is_wide = len(names) >= len(cells) - 1 and sum(map(bool, names)) > 1
            if own is not None and (not below or any(own in line for line in below)):
                found.append((sum(name in self.columns for name in names), number, own))
            elif is_wide and not (self.strictly or self._may_be_row(top[number])):
                found.append((0, number, delimiter))
        return max(found, key=lambda it: (it[0], -it[1] if it[0] else it[1]))[1:]

    def _has_position(self, cell: Any) -> bool:
        return is_position(self.game, cell) or (isinstance(cell, str) and is_epd(self.game, cell))

    def _is_comment(self, line: str) -> bool:
        """In a draw, an id may begin with `#`."""
        if not COMMENT.match(line) or _NUMBERED.match(line):
            return False
        return self.strictly or not self._delimiter(line, self._has_position)

    def _delimiter(self, line: str, fits: Callable[[str], bool]) -> str | None:
        """Return the delimiter that splits off a cell that fits, which is empty in a list."""
        for delimiter in [""] if is_epd(self.game, line.strip()) else [*tables.DELIMITERS, ""]:
            with suppress(UserError):
                if delimiter in line and any(map(fits, cells_of(line, delimiter))):
                    return delimiter
        return None

    def _may_be_row(self, line: str) -> bool:
        """Tell an entry with a slip in it from a title."""
        if self._is_comment(line) or not self.strictly:
            return not self._is_comment(line) and bool(self.game.find_position(line))
        moves = any(looks_like_a_move(self.game, word) for word in move_words(self.game, line))
        return moves or line.count("/") > 2 or bool(re.match(r"\W*1\.|\W*\w+[a-i][0-9]\b", line))

    def _positions_in(self, batch: Batch) -> Batch:
        pairs = zip(*batch, strict=True)
        kept = {n: s for n, s in pairs if self.game.find_position(s) and not COMMENT.match(s)}
        return list(kept), list(kept.values())

    def _table(
        self, batches: Iterator[Batch], delimiter: str, header: list[str], notes: list[int]
    ) -> Rows:
        names = [name.lstrip("# ") if header.count(name) == 1 else "" for name in header]

        def decode(line: str) -> Row:
            cells = cells_of(line, delimiter)
            if cells == header or self._is_comment(line):
                return {}
            if not self.strictly:
                return tables.named(names, cells)
            if _NUMBERED.match(line):
                advice = "Put a space after its #, or its first cell in quotes"
                raise UserError(f"is this a comment? {advice}")
            if header and any(cells[len(header) :]):
                raise UserError(
                    f"the row has {len(cells)} cells, and the header {len(header)}; "
                    "put a cell in double quotes if it holds the delimiter"
                )
            return {name: cell for name, cell in tables.named(names, cells).items() if cell}

        def glance(rows: Sequence[str], places: list[int], column: str) -> Iterable[Any]:
            at, gap = names.index(column) if column in names else column[1:], re.escape(delimiter)
            before = f'(?:(?:[^"{gap}]*+|"[^"]*+"){gap}){{{at}}}'
            match = re.compile(f'{before}("?)([^"{gap}]*+)\\1(?:{gap}|$)').match
            return (cell and cell[2] for cell in map(match, map(rows.__getitem__, places)))

        return Rows(self.path, batches, decode, glance, notes=notes)

    def _entries(self, first_line: list[str], blocks: Iterator[str], titles: set[int]) -> Rows:
        """Return the rows of JSON, which may stand among the lines of a list."""
        path, strictly, rows_in = self.path, self.strictly, json_rows.rows_in
        value = None
        with suppress(UserError):
            value = json_rows.json_line("".join(first_line))
        if not strictly and rows_in(value, self._is_row, strictly) == [value]:
            lines = _without(titles, tables.line_batches(path, blocks, may_quote=False))
            return Rows(path, lines, lambda s: flattened(json_rows.json_line(s)), json_rows.glance)
        found, is_nested = list[tuple[int, Any]](), False
        for line, value in json_rows.values_in(path, tables.whole_text(path, blocks), strictly):
            with tables.at(f"{path}:{line}"):
                rows = [] if line in titles else rows_in(value, self._is_row, strictly) or [value]
            is_nested |= rows not in ([], [value])
            found += [(line, row) for row in rows if value]
        decode = _strict_entry if strictly else flattened
        if is_nested:
            return tables.listed(path, [row for _, row in found], "entry", decode)
        return Rows(path, iter([([n for n, _ in found], [row for _, row in found])]), decode)

    def _is_row(self, value: Any) -> bool:
        """Tell a row of JSON from what wraps rows."""
        if self.strictly:
            return isinstance(value, dict) and any(column_name(k) in self.columns for k in value)
        has_fens = any(map(self._has_position, chain(*json_rows.levels_of(value, 3))))
        fits = self._has_position if has_fens else partial(is_game, self.game)

        def has_one(held: Any) -> bool:
            count = sum(map(fits, json_rows.parts_of(held)))
            return count > 0 and not (isinstance(held, list) and count == len(held) > 1)

        nested = value.values() if isinstance(value, dict) else ()
        return fits(value) or has_one(value) or sum(map(has_one, nested)) == 1


def _entry(line: str) -> Row:
    return flattened(cells_of(line, ""))


def _strict_entry(value: Any) -> Row:
    if not isinstance(value, dict | str):
        raise UserError("an entry is a JSON object or a string")
    return value if isinstance(value, dict) else flattened(value)


def _without(titles: set[int], batches: Iterator[Batch]) -> Iterator[Batch]:
    kept = {n: line for n, line in zip(*next(batches, ((), ())), strict=True) if n not in titles}
    return chain([(list(kept), list(kept.values()))], batches)
