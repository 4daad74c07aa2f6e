"""Rows, and how they are split from delimited text and from Parquet.

Rows come in batches and are decoded on demand, since a draw needs few of a large file's.
A column without a name is `#0`, `#1`.
"""

import csv
import re
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import chain, compress, pairwise, repeat
from pathlib import Path
from typing import IO, Any, Literal

from agentarena.core.errors import UserError
from agentarena.core.text import counted
from agentarena.system.extras import require
from agentarena.system.packed_files import damaged

MAX_WHOLE_MB = 512
MAX_LINE_MB = 16
DELIMITERS = ",;\t|"
FILLER = f' "\u00a0\u3000{DELIMITERS}'
"""A row of only these is blank."""
COMMENT = re.compile(r"\s*(?:#|//)")
ONLY_CELL = "#0"
"""The column of an entry of a list."""

_MOST_LINES_IN_A_CELL = 500
_QUOTED_CELL = re.compile(r'(?<![^,;\t|]) *+"(?:[^"]++|"")*+" *+(?![^,;\t|])')
# In `bm #3`, the sign is a mate.
_TRAILING_COMMENT = re.compile(r"(?:(?<![a-z]{2}) #| #(?![+-]?[0-9])).*")

Row = dict[str, Any]
Batch = tuple[Sequence[int], Sequence[Any]]
"""Rows still undecoded, with the number of each: its line, where the format has lines."""


@dataclass(frozen=True)
class Rows:
    path: Path | None
    batches: Iterator[Batch]
    decode: Callable[[Any], Row]
    """Returns no cells for a comment. Raises `UserError`."""
    glance: Callable[[Any, list[int], str], Iterable[Any]] = lambda *_: repeat(None)
    """A column's values at these places of a batch, with None where only decoding would tell."""
    unit: str = "line"
    kind: Literal["table", "list", "pgn"] = "table"
    notes: Sequence[int] = ()
    """The lines between the header and the first row."""

    def where(self, number: int) -> str:
        gap = ":" if self.unit == "line" else f", {self.unit} "
        return f"{self.path}{gap}{number}"

    def every(self) -> Iterator[tuple[int, Row]]:
        """Yield each row's number and cells. Raises `UserError` at one that cannot be decoded."""
        for number, raw in chain.from_iterable(zip(*batch, strict=True) for batch in self.batches):
            with at(self.where(number)):
                row = self.decode(raw)
            yield from [(number, row)] if row else []

    def notices(self, said: str, noun: str, numbers: Sequence[int]) -> list[str]:
        """Return `said` with the count of `noun` in place of its `{}`, unless there is none."""
        some = ", ".join(map(str, numbers[:5])) + (", ..." if numbers[5:] else "")
        said = said.format(counted(len(numbers), noun))
        return [f"{self.path}: {said} ({self.unit} {some})"] if numbers else []


@contextmanager
def at(place: str) -> Iterator[None]:
    """Put a place in a file before the message of any `UserError`."""
    try:
        yield
    except UserError as error:
        raise UserError(f"{place}: {error}") from None


def is_nameless(column: str) -> bool:
    return bool(re.fullmatch("#[0-9]{1,6}", column))


def column_name(written: str) -> str:
    """Return a column's or key's name in a form that `Mate plies` and `mate_plies` share."""
    return re.sub(r'[\s"_-]', "", written.lower().lstrip("#"))


def named(names: Sequence[str], cells: Sequence[Any]) -> Row:
    pairs = enumerate(zip(chain(names, repeat("")), cells, strict=False))
    return {name or f"#{place}": cell for place, (name, cell) in pairs}


def flattened(value: Any) -> Row:
    """Return the cells of an object, a list or a text. Nested keys lose their parents."""
    if isinstance(value, list | str):
        return named((), value if isinstance(value, list) else [value])
    if not isinstance(value, dict):
        raise UserError("it is not an object")
    flat: Row = {}
    for part in reversed(value.values()):
        flat |= part if isinstance(part, dict) else {}
    return flat | {key: part for key, part in value.items() if not isinstance(part, dict)}


def alone(entry: Any) -> Row:
    return {ONLY_CELL: entry}


def listed(
    path: Path | None, entries: Sequence[Any], unit: str, decode: Callable[[Any], Row] = alone
) -> Rows:
    return Rows(path, iter([(range(1, len(entries) + 1), entries)]), decode, unit=unit)


def parquet_rows(path: Path, file: IO[bytes]) -> Rows:
    try:
        arrow, parquet = require("pyarrow", "parquet"), require("pyarrow.parquet", "parquet")
    except UserError as error:
        raise UserError(f"{path}: is Parquet, and {error}") from None

    def batches() -> Iterator[Batch]:
        done = 0
        try:
            for batch in parquet.ParquetFile(file).iter_batches(batch_size=8192):
                yield range(done + 1, done + len(batch) + 1), batch.to_struct_array()
                done += len(batch)
        except arrow.ArrowException as error:
            raise damaged(path, error) from None

    def glance(rows: Any, places: list[int], column: str) -> Iterable[Any]:
        is_there = places and rows.type.get_field_index(column) >= 0
        return list(rows.field(column).take(places).to_pylist()) if is_there else repeat(None)

    return Rows(path, batches(), lambda row: flattened(row.as_py()), glance, "row")


def whole_text(path: Path, blocks: Iterator[str]) -> str:
    """Return the text of a format that cannot be streamed. Raises `UserError` if it is huge."""
    parts, size = [], 0
    for block in blocks:
        parts.append(block)
        if (size := size + len(block)) > MAX_WHOLE_MB << 20:
            limit = f"the limit of {MAX_WHOLE_MB} MB for PGN or one JSON document"
            raise UserError(f"{path}: is over {limit}; use JSON Lines or CSV")
    return "".join(parts)


def line_batches(path: Path, blocks: Iterator[str], *, may_quote: bool = True) -> Iterator[Batch]:
    """Yield the lines that are not blank, with a quoted cell's later lines joined to its first."""
    rest, done, last_row, since_a_row = "", 0, 0, 0
    for block, following in pairwise(chain(filter(None, blocks), [""])):
        text = rest + block + ("" if following else "\n")
        *lines, rest = text.split("\n")
        if following and (since_a_row := since_a_row + len(block)) > MAX_LINE_MB << 20:
            limit = f"the limit of {MAX_LINE_MB} MB for a line, or for blank lines in a row"
            raise UserError(f"{path}:{last_row + 1}: is over {limit}")
        if may_quote and '"' in text and (unclosed := _join_quoted(lines)) and following:
            lines, rest = lines[:-unclosed], "\n".join([*lines[-unclosed:], rest])
        numbers: Sequence[int] = range(done + 1, done + len(lines) + 1)
        done += len(lines)
        if not all(filled := list(map(str.lstrip, lines, repeat(FILLER)))):
            numbers, lines = list(compress(numbers, filled)), list(compress(lines, filled))
        if lines:
            last_row, since_a_row = numbers[-1], 0
            yield numbers, lines


def _join_quoted(lines: list[str]) -> int:
    """Join lines in place, leaving blanks. Returns how many at the end may be in an open cell."""
    odd = deque(place for place, line in enumerate(lines) if line.count('"') % 2)
    while len(odd) > 1:
        start, end = odd.popleft(), odd[0] + 1
        joined = " ".join(lines[start:end]) if end - start <= _MOST_LINES_IN_A_CELL else '"'
        # Two stray quotes must not swallow the rows between them.
        if '"' not in _QUOTED_CELL.sub("", joined):
            lines[start:end] = [joined, *[""] * (end - start - 1)]
            odd.popleft()
    return len(lines) - odd[0] if odd and len(lines) - odd[0] <= _MOST_LINES_IN_A_CELL else 0


def cells_of(line: str, delimiter: str) -> list[str]:
    """Return a line's cells. With no delimiter it has one, less its padding, quotes and comment."""
    if not delimiter:
        line = " ".join(line.split())
        line = (line if '"' in line else _TRAILING_COMMENT.sub("", line)).strip(f" {DELIMITERS}")
        is_quoted = len(line) > 1 and line[0] == line[-1] and line[0] in "\"'"
        return [line[1:-1].replace('""', '"').strip() if is_quoted else line]
    try:
        reader = csv.reader([line], delimiter=delimiter, skipinitialspace=True)
        return [cell.strip() for cell in (next(reader) if '"' in line else line.split(delimiter))]
    except csv.Error as error:
        raise UserError(f"it is not a row of a table ({error})") from None
