"""Finds the rows of a table in JSON, however its author wrapped and nested them.

It uses `json`, since msgspec refuses the NaN of pandas and objects that follow one another.
"""

import json
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

from agentarena.core.errors import UserError
from agentarena.core.text import one_line
from agentarena.sources.tables import COMMENT, FILLER, Row, cells_of, column_name

MAX_DEPTH = 32
# Loose enough that JSON with a slip in it is told from a tag, or from a title in brackets.
OPENING = re.compile(r"""\s*(?:\{\s*(?:["'“}]|\w+\s*:|$)|\[\s*(?:[\[\]{"“]|\d+\s*(?:,|$)|$))""")

_TOO_DEEP = f"the JSON is over the limit of {MAX_DEPTH} levels"
_LINE = re.compile(r"[^\s,].*")
# An id of 1.10 or 1e3 keeps its spelling.
_NUMBER_AS_NAME = re.compile(
    r'(?i)("(?:(?:puzzle|case)?_?id|name|title)"\s*:\s*)(-?\d+[.e][\de+-]+)'
)


def values_in(path: Path, text: str, strictly: bool) -> Iterator[tuple[int, Any]]:
    """Yield each JSON value and the text of each other line, with its line. Raises `UserError`."""
    decoder = json.JSONDecoder(object_pairs_hook=_unique if strictly else None)
    text, line, start, end = _NUMBER_AS_NAME.sub(r'\1"\2"', text), 1, 0, 0
    while found := _LINE.search(text, end):
        line += text.count("\n", start, found.start())
        start, end = found.span()
        if not OPENING.match(found[0]):
            if found[0].strip(FILLER) and not COMMENT.match(found[0]):
                yield line, cells_of(found[0], "")[0]
            continue
        try:
            value, end = decoder.raw_decode(text, start)
            if strictly and levels_of(value, MAX_DEPTH + 1)[-1]:
                raise RecursionError
        except json.JSONDecodeError as error:
            cause = f"{error.msg.removesuffix(' at')} at column {error.colno}"
            began = f", in the value that begins on line {line}" if line != error.lineno else ""
            raise UserError(f"{path}:{error.lineno}: is not valid JSON: {cause}{began}") from None
        except RecursionError:
            raise UserError(f"{path}:{line}: {_TOO_DEEP}") from None
        except (UserError, ValueError) as error:
            raise UserError(f"{path}:{line}: {error}") from None
        yield line, value


def _unique(pairs: list[tuple[str, Any]]) -> Row:
    if len(row := dict(pairs)) < len(pairs):
        [(key, _)] = Counter(key for key, _ in pairs).most_common(1)
        raise UserError(f"duplicate key {one_line(key, 40)!r}")
    return row


def json_line(line: str) -> Any:
    try:
        return json.loads(_NUMBER_AS_NAME.sub(r'\1"\2"', line.rstrip(", \t")))
    except (ValueError, RecursionError):
        raise UserError("it is not a whole JSON value on one line") from None


def glance(lines: Sequence[str], places: list[int], column: str) -> Iterable[Any]:
    key = f'"{column}"'
    search = re.compile(rf'{re.escape(key)}\s*:\s*("?)([0-9]+)\1\s*[,}}]').search
    picked = map(lines.__getitem__, places)
    return (line.count(key) == 1 and (found := search(line)) and found[2] for line in picked)


def parts_of(value: Any) -> list[Any]:
    return list(value.values()) if isinstance(value, dict) else value if type(value) is list else []


def levels_of(value: Any, depth: int) -> list[list[Any]]:
    """Return a value, its parts, the parts of those, and so on."""
    levels = [[value]]
    for _ in range(depth):
        levels.append([part for held in levels[-1] for part in parts_of(held)])
    return levels


def rows_in(value: Any, is_row: Callable[[Any], bool], strictly: bool, depth: int = 0) -> list[Any]:
    """Return the rows in a value. If `strictly`, none is passed over, and a key may be an id."""
    parts = parts_of(value) if depth < MAX_DEPTH else []
    if not strictly and (turned := _rows_of_columns(value)) and is_row(turned[0]):
        return turned
    if is_row(value):
        return [value]
    if isinstance(value, list) and (any(map(is_row, parts)) or (strictly and not depth)):
        return parts
    lists = [part for part in parts if isinstance(part, list) and any(map(is_row, part))]
    if strictly and isinstance(value, dict):
        if len(keys := [key for key in value if value[key] in lists]) > 1:
            raise UserError(f"both {keys[0]!r} and {keys[1]!r} hold a list; keep one")
        if not lists and any(map(is_row, parts)):
            return [_with_id(key, part) for key, part in value.items()]
    inner = (part for part in parts if not (lists and is_row(part)))
    return [row for part in inner for row in rows_in(part, is_row, strictly, depth + 1)]


def _with_id(key: str, row: Any) -> Any:
    return {"id": key} | row if isinstance(row, dict) and "id" not in map(column_name, row) else row


def _rows_of_columns(value: Any) -> list[Row]:
    """Return the rows of a table that is stored by columns, as pandas does by default."""
    parts = parts_of(value) if isinstance(value, dict) else []
    columns = [parts_of(p) for p in parts if not isinstance(p, dict) or "".join(p).isdecimal()]
    if len(columns) != len(parts) or len(set(map(len, columns))) != 1:
        return []
    rows = [dict(zip(value, cells, strict=True)) for cells in zip(*columns, strict=True)]
    return [] if rows and dict in map(type, rows[0].values()) else rows
