"""Finds the names, positions and moves in a book of openings that is a list or a table."""

import re
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple

from agentarena.config.tables import Row, open_table
from agentarena.core.errors import UserError
from agentarena.core.game import Game

# In order of preference.
_NAME_COLUMNS = ("name", "opening", "openingname", "title", "id", "eco")
_FEN_COLUMNS = ("fen", "epd", "position")
_MOVE_COLUMNS = ("uci", "iccs", "moves", "pgn", "san", "line")

_FEN = re.compile(
    r"(?:\w+/){2,}\w+(?: +[wbr]\b(?: +(?:-|[KQkq]+) +(?:-|[a-h][1-8]))?(?: +\d+ +\d+)?)?"
)
_OPERATION = re.compile(r" +[a-z]\w* ")
_NAMING_OPERATION = re.compile(r'\b(?:id|c0) +"([^"]*)"')
_NOT_A_MOVE = re.compile(r"\{[^}]*\}|(?<!\S)\d+\.+|(?<!\S)(?:1-0|0-1|1/2-1/2|\*)(?!\S)")
_DELIMITER = re.compile(r"[,;\t|]")


class Entry(NamedTuple):
    line: int
    name: str | None
    fen: str | None
    moves: Sequence[str]
    starts_at_fen: bool = False


def entries_in(path: Path, text: str, game: Game) -> Iterator[Entry]:
    lines = text.split("\n")
    is_data = partial(_is_data, game)
    for line in map(_unpadded, lines):
        fen = _FEN.match(line)
        if fen and _OPERATION.match(line, fen.end()):
            break
        cells = _DELIMITER.split(line)
        if any(is_data(cell.strip(' "')) for cell in cells):
            if len(cells) > 1:
                return _table(path, lines, game)
            break
    return _list(path, lines, game)


def _unpadded(line: str) -> str:
    return line.replace("\u00a0", " ").strip(' ,;\t|"')


def _is_data(game: Game, cell: str) -> bool:
    return bool(_FEN.fullmatch(cell)) or _is_line_of_moves(game, cell)


def _is_line_of_moves(game: Game, cell: str) -> bool:
    """By its looks, so that a row with an illegal move is not taken for a header."""
    words = _words(cell)
    if not words or re.search(r"[;\t|]", cell):
        return False
    looks_like_one = game.written_move().fullmatch(words[0].rstrip("+#!?"))
    return bool(looks_like_one or game.board(game.start_fen).read_move(words[0]))


def _words(moves: str) -> list[str]:
    return _NOT_A_MOVE.sub(" ", moves).replace(",", " ").split()


def _list(path: Path, lines: Sequence[str], game: Game) -> Iterator[Entry]:
    for number, raw in enumerate(lines, 1):
        line = _unpadded(raw)
        if not line or line.startswith("#") or line.lower() in (*_FEN_COLUMNS, *_MOVE_COLUMNS):
            continue
        if fen := _FEN.match(line):
            rest = line[fen.end() :]
            if rest and not (rest.lstrip()[0] == ";" or _OPERATION.match(rest)):
                yield Entry(number, None, line, ())  # The game says what is wrong with it.
            else:
                named = _NAMING_OPERATION.search(raw)
                yield Entry(number, named[1] if named else None, fen[0], ())
        elif _is_line_of_moves(game, line.expandtabs()):
            yield Entry(number, None, None, _words(line))
        else:
            raise UserError(f"{path}:{number}: is not a {game.name} position, or moves of a game")


def _table(path: Path, lines: Sequence[str], game: Game) -> Iterator[Entry]:
    with open_table(path, partial(_is_data, game)) as table:
        for batch, (numbers, rows) in enumerate(table.batches):
            if not batch and table.unit == "line":
                _check_nothing_is_skipped(path, lines[: numbers[0] - 1])
            for number, row in zip(numbers, rows, strict=True):
                # The table's reader knows only Unicode, so it garbles an accent in Latin-1.
                is_garbled = table.unit == "line" and "\ufffd" in row
                try:
                    yield _entry(
                        number, table.decode(lines[number - 1] if is_garbled else row), game
                    )
                except UserError as error:
                    raise UserError(f"{path}:{number}: {error}") from None


def _check_nothing_is_skipped(path: Path, above_first_row: Sequence[str]) -> None:
    """The table's reader takes whatever stands above the first sound row for a title."""
    is_below_header = False
    for number, line in enumerate(map(_unpadded, above_first_row), 1):
        if line and is_below_header:
            raise UserError(f"{path}:{number}: has no position or moves that can be read")
        cells = {_column(cell) for cell in _DELIMITER.split(line)}
        is_below_header |= len(cells) > 1 and not cells.isdisjoint(_FEN_COLUMNS + _MOVE_COLUMNS)


def _column(name: str) -> str:
    return re.sub(r'[\s"_-]', "", name.lower())


def _entry(number: int, row: Row, game: Game) -> Entry:
    cells = {
        _column(column): " ".join(words.split())
        for column, cell in row.items()
        if (words := " ".join(map(str, cell)) if isinstance(cell, list) else str(cell or ""))
    }

    def first(columns: Sequence[str]) -> str | None:
        return next((cells[column] for column in columns if column in cells), None)

    name, fen, moves = first(_NAME_COLUMNS), first(_FEN_COLUMNS), first(_MOVE_COLUMNS)
    if not fen and not moves:
        fen = next(filter(_FEN.fullmatch, cells.values()), None)
        moves = next(filter(partial(_is_line_of_moves, game), cells.values()), None)
        others = [cell for cell in cells.values() if not _is_data(game, cell)]
        name = name or max(others, key=len, default=None)
    if not fen and not moves:
        raise UserError(
            "it has no position and no moves; name a column fen, epd, pgn, uci or moves"
        )
    return Entry(number, name, fen, _words(moves or ""))
