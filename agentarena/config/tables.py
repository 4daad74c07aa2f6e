"""Streams the rows of a table, whatever its format, and decodes only those that are asked for.

The format is told by content, never by the file's name.
"""

import csv
import gzip
import io
import json
import zlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import IO, Any

import zstandard

from agentarena.config.text_files import encoding_of
from agentarena.core.errors import UserError

MAX_UNPACKED_GB = 20
MAX_JSON_MB = 512
MAX_LINE_MB = 16

_BLOCK = 1 << 20
_DELIMITERS = ",;\t|"
_MOST_TITLE_LINES = 20
_SHORTEST_ROW = 40
_FILLER = f' "\u00a0{_DELIMITERS}'
_MOST_LINES_IN_A_CELL = 50

Row = Mapping[str, Any]
"""By column name. Columns without one are `#0`, `#1`, and nested keys lose their parents."""

Batch = tuple[Sequence[int], Sequence[Any]]
"""Rows still undecoded, with the number of each: its line, where the format has lines."""


@dataclass(frozen=True)
class Table:
    batches: Iterator[Batch]
    decode: Callable[[Any], Row]
    """Raises `UserError`."""
    unit: str = "line"


@contextmanager
def open_table(path: Path, is_data: Callable[[str], bool]) -> Iterator[Table]:
    """`is_data` knows a cell of data when it sees one, which tells rows from titles and headers."""
    try:
        with path.open("rb") as file:
            mark = file.peek(4)[:4]
            if mark == b"PAR1":
                yield _parquet(path, file)
                return
            stream: IO[bytes] = file
            if mark.startswith(b"\x1f\x8b"):
                stream = gzip.GzipFile(fileobj=file)  # type: ignore[assignment]
            elif mark == b"\x28\xb5\x2f\xfd" or mark[1:] == b"\x2a\x4d\x18":
                stream = io.BufferedReader(_Zstandard(file))
            start = stream.peek(4)[:4]  # type: ignore[attr-defined]
            yield _text(path, io.TextIOWrapper(stream, encoding_of(start), "replace"), is_data)
    except (EOFError, zlib.error, zstandard.ZstdError, gzip.BadGzipFile) as error:
        raise UserError(f"{path}: is damaged or incomplete ({error})") from None
    except OSError as error:
        raise UserError(f"{path}: cannot be read: {error.strerror or error}") from None


class _Zstandard(io.RawIOBase):
    """The library's own reader takes a file that is cut short for a whole one."""

    def __init__(self, file: IO[bytes]) -> None:
        self._pieces = self._unpack(file)
        self._piece = memoryview(b"")

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        self._piece = self._piece or memoryview(next(self._pieces, b""))
        size = min(len(buffer), len(self._piece))
        buffer[:size], self._piece = self._piece[:size], self._piece[size:]
        return size

    @staticmethod
    def _unpack(file: IO[bytes]) -> Iterator[bytes]:
        frame = None
        # Small reads bound how much one step can unpack.
        while packed := file.read(1 << 13):
            while packed:
                frame = frame or zstandard.ZstdDecompressor(max_window_size=1 << 31).decompressobj()
                if piece := frame.decompress(packed):
                    yield piece
                packed, frame = (frame.unused_data, None) if frame.eof else (b"", frame)
        if frame:
            raise EOFError("it ends in the middle of a frame")


def _parquet(path: Path, file: IO[bytes]) -> Table:
    try:
        import pyarrow
        import pyarrow.parquet
    except ImportError:
        raise UserError(f"{path}: Parquet needs pyarrow: pip install pyarrow") from None

    def batches() -> Iterator[Batch]:
        done = 0
        try:
            for batch in pyarrow.parquet.ParquetFile(file).iter_batches(batch_size=8192):
                yield range(done + 1, done + len(batch) + 1), batch.to_struct_array()
                done += len(batch)
        except pyarrow.ArrowException as error:
            raise UserError(f"{path}: is damaged or incomplete ({error})") from None

    return Table(batches(), lambda row: _flattened(row.as_py()), "row")


def _text(path: Path, text: IO[str], is_data: Callable[[str], bool]) -> Table:
    first = text.read(_BLOCK)
    opening = first.lstrip()
    if opening.startswith("version https://git-lfs"):
        raise UserError(f"{path}: is a Git LFS pointer, not the data; fetch it with git lfs pull")
    if not opening.startswith(("{", "[")):
        return _delimited(path, _lines(path, first, text, may_quote=True), is_data)
    line = opening.partition("\n")[0]
    try:
        is_one_row_a_line = _is_row(json.loads(line), is_data)
    except (ValueError, RecursionError):
        is_one_row_a_line = False
    if is_one_row_a_line:
        return Table(_lines(path, first, text, may_quote=False), _json_row)
    whole = first + text.read(MAX_JSON_MB << 20)
    if text.read(1):
        raise UserError(f"{path}: one JSON document may be {MAX_JSON_MB} MB; use JSON Lines or CSV")
    try:
        rows = list(_rows_in(json.loads(whole), is_data))
    except json.JSONDecodeError as error:
        raise UserError(f"{path}:{error.lineno}: is not valid JSON: {error.msg}") from None
    except (ValueError, RecursionError):
        raise UserError(f"{path}: is nested too deeply, or has a number too long to read") from None
    return Table(iter([(range(1, len(rows) + 1), rows)]), _flattened, "entry")


def _lines(path: Path, first: str, text: IO[str], *, may_quote: bool) -> Iterator[Batch]:
    block, done, size = first, 0, 0
    while block:
        rest = text.readline(MAX_LINE_MB << 20)
        size += len(block) + len(rest)
        if len(rest) >= MAX_LINE_MB << 20 or size > MAX_UNPACKED_GB << 30:
            limits = f"{MAX_LINE_MB} MB a line or {MAX_UNPACKED_GB} GB in all"
            raise UserError(f"{path}: is over the limit of {limits}")
        block += rest
        has_quotes = may_quote and '"' in block
        for _ in range(_MOST_LINES_IN_A_CELL if has_quotes and block.count('"') % 2 else 0):
            block += text.readline(_BLOCK)
            if block.count('"') % 2 == 0:
                break
        lines = block.split("\n")
        if not lines[-1]:
            lines.pop()
        numbers: Sequence[int] = range(done + 1, done + len(lines) + 1)
        done += len(lines)
        if has_quotes:
            _join_quoted(lines)
        # No row of data is this short, and blank ones must not shift the draw.
        if min(map(len, lines), default=0) < _SHORTEST_ROW:
            numbers = [n for n, line in zip(numbers, lines, strict=True) if line.strip(_FILLER)]
            lines = [line for line in lines if line.strip(_FILLER)]
        yield numbers, lines
        block = text.read(_BLOCK)


def _join_quoted(lines: list[str]) -> None:
    """Moves the later lines of a quoted cell up to its first, leaving blanks."""
    odd = [place for place, line in enumerate(lines) if line.count('"') % 2]
    while len(odd) > 1:
        start = odd.pop(0)
        if odd[0] - start <= _MOST_LINES_IN_A_CELL:
            end = odd.pop(0) + 1
            lines[start:end] = [" ".join(lines[start:end]), *[""] * (end - start - 1)]


def _delimited(path: Path, batches: Iterator[Batch], is_data: Callable[[str], bool]) -> Table:
    numbers, lines = next(batches, ((), ()))
    found = (
        (place, delimiter)
        for place, line in enumerate(lines[:_MOST_TITLE_LINES])
        for delimiter in _DELIMITERS
        if delimiter in line and any(map(is_data, _cells(line, delimiter)))
    )
    place, delimiter = next(found, (0, ""))
    if not delimiter:
        raise UserError(f"{path}: no row near its top has a FEN with other columns beside it")
    width = len(_cells(lines[place], delimiter))

    def is_like_a_row(line: str) -> bool:
        return len(_cells(line, delimiter)) >= max(2, width - 1)

    # Rows with a broken FEN may stand between the header and the first good one.
    while place and lines[place - 1].count("/") > 3 and "://" not in lines[place - 1][:40]:
        place -= 1
    header = (
        _cells(lines[place - 1], delimiter) if place and is_like_a_row(lines[place - 1]) else []
    )
    names = [name if name and header.count(name) == 1 else f"#{n}" for n, name in enumerate(header)]
    names += [f"#{n}" for n in range(len(names), width + 20)]

    def decode(line: str) -> Row:
        return dict(zip(names, _cells(line, delimiter), strict=False))

    return Table(chain([(numbers[place:], lines[place:])], batches), decode)


def _cells(line: str, delimiter: str) -> list[str]:
    try:
        reader = csv.reader([line], delimiter=delimiter, skipinitialspace=True)
        return [cell.strip() for cell in (next(reader) if '"' in line else line.split(delimiter))]
    except csv.Error as error:
        raise UserError(f"it is not a row of a table ({error})") from None


def _json_row(line: str) -> Row:
    try:
        row = json.loads(line)
    except (ValueError, RecursionError):
        raise UserError("it is not a whole JSON value on one line") from None
    return _flattened(row)


def _flattened(row: Any) -> Row:
    if isinstance(row, list):
        return {f"#{place}": value for place, value in enumerate(row)}
    if not isinstance(row, dict):
        raise UserError("it is not an object")
    flat: dict[str, Any] = {}
    for value in reversed(row.values()):
        flat |= value if isinstance(value, dict) else {}
    return flat | {key: value for key, value in row.items() if not isinstance(value, dict)}


def _has_data(row: Any, is_data: Callable[[str], bool]) -> bool:
    values = row.values() if isinstance(row, dict) else row if isinstance(row, list) else ()
    return any(isinstance(value, str) and is_data(value) for value in values)


def _is_row(row: Any, is_data: Callable[[str], bool]) -> bool:
    """It has data itself, or in just one of its parts."""
    parts = row.values() if isinstance(row, dict) else ()
    return _has_data(row, is_data) or sum(_has_data(part, is_data) for part in parts) == 1


def _rows_in(document: Any, is_data: Callable[[str], bool]) -> Iterator[Any]:
    """Rows may be listed, keyed by something, or grouped in either way."""
    if _is_row(document, is_data):
        yield document
    elif isinstance(document, list) and any(_is_row(row, is_data) for row in document[:20]):
        yield from document
    elif isinstance(document, list | dict):
        for part in document.values() if isinstance(document, dict) else document:
            yield from _rows_in(part, is_data)
