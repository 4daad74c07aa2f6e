"""Results go to stdout, and everything else to stderr. Nothing printed can steer the terminal."""

import json
import logging
import re
import sys
import unicodedata
from collections.abc import Iterable, Sequence
from pathlib import Path

from agentarena.core.errors import UserError
from agentarena.core.text import one_line, printable

UNFINISHED, USER_ERROR, INTERRUPTED = 1, 2, 130

_MARKDOWN_SYNTAX = re.compile(r"([\\`*_\[\]<>|&~$])")


def show(text: str) -> None:
    print(printable(text))


def tell(text: str) -> None:
    print(printable(text), file=sys.stderr, flush=True)


def write_file(path: Path, text: str, *, replace: bool = True) -> None:
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("w" if replace else "x", encoding="utf-8", newline="\n") as file:
            file.write(text)
    except FileExistsError:
        raise UserError(f"{path} already exists, and was left as it is") from None
    except OSError as error:
        raise UserError(f"{path}: cannot be written: {error.strerror}") from None


def as_json(value: object, indent: int | None = 2) -> str:
    import msgspec

    text = json.dumps(msgspec.to_builtins(value), indent=indent, ensure_ascii=False)
    # `show` would spell these out in a form that is not JSON.
    return re.sub(
        r"[^\x00-\x7e]", lambda c: c[0] if printable(c[0]) == c[0] else f"\\u{ord(c[0]):04x}", text
    )


def as_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    """Aligned columns that are never wrapped or cut, so that no figure is lost in a pipe."""
    lines = [list(header), *([one_line(str(cell)) for cell in row] for row in rows)]
    widths = [max(map(_width, column)) for column in zip(*lines, strict=True)]
    return "\n".join(
        "  ".join(
            cell + " " * (width - _width(cell)) for cell, width in zip(line, widths, strict=True)
        ).rstrip()
        for line in lines
    )


def as_markdown(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    cells = ([markdown_text(str(cell)) for cell in row] for row in rows)
    return "\n".join(f"| {' | '.join(line)} |" for line in (header, ["---"] * len(header), *cells))


def markdown_text(text: str) -> str:
    return _MARKDOWN_SYNTAX.sub(r"\\\1", one_line(text))


def as_csv(rows: Sequence[dict[str, object]]) -> str:
    import csv
    import io

    def cell(value: object) -> object:
        if not isinstance(value, str):
            return value
        # A spreadsheet would run it as a formula.
        return printable(f"'{value}" if value.lstrip()[:1] in tuple("=+-@") else value)

    text = io.StringIO()
    writer = csv.DictWriter(text, list(rows[0]) if rows else [], lineterminator="\n")
    writer.writeheader()
    writer.writerows({name: cell(value) for name, value in row.items()} for row in rows)
    return text.getvalue().removesuffix("\n")


def _width(text: str) -> int:
    return sum(2 if unicodedata.east_asian_width(c) in "WF" else 1 for c in text)


class _ToStderr(logging.Handler):
    # Looks stderr up for each line, since the progress bar redirects it while it is shown.
    def emit(self, record: logging.LogRecord) -> None:
        tell(record.getMessage())


def set_up_logging() -> None:
    logger = logging.getLogger("agentarena")
    logger.handlers, logger.propagate = [_ToStderr()], False
    logger.setLevel(logging.INFO)
