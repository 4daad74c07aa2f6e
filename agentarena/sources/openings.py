"""Reads a book of openings: PGN, EPD, a FEN or a line of moves a line, or a table of those."""

import re
from collections.abc import Sequence
from functools import partial
from pathlib import Path

from msgspec import Struct

from agentarena.core.errors import UserError
from agentarena.core.game import Board, Game
from agentarena.core.scoresheets import Scoresheet, UnreadableGame
from agentarena.core.text import one_line
from agentarena.sources import tables
from agentarena.sources.epd import split_epd
from agentarena.sources.game_files import PgnText
from agentarena.sources.rows import POSITION_COLUMNS, RowReader
from agentarena.sources.tables import ONLY_CELL, column_name
from agentarena.sources.written_moves import is_line_of_moves, is_position, move_words

# In order of preference.
_NAME_COLUMNS = ("name", "opening", "openingname", "title", "id", "eco")
_MOVE_COLUMNS = ("uci", "iccs", "moves", "pgn", "san", "line")


class Opening(Struct, frozen=True):
    name: str | None
    fen: str
    """Where play starts."""
    moves: tuple[str, ...]
    """What led there from the game's usual start. Empty when only the position is known."""


def read_openings(path: Path, game: Game, notices: list[str] | None = None) -> list[Opening]:
    """Return the openings in the file's order, and never none.

    Published books hold a few lines that end in mate. So an opening whose game is over is
    skipped, as is a game of a PGN that cannot be read, and `notices` gets a sentence that says
    so. Any other fault is a `UserError`.
    """
    columns = POSITION_COLUMNS + _MOVE_COLUMNS
    with RowReader(path, game, tables.MAX_WHOLE_MB, True, columns, is_line_of_moves).open() as file:
        file = file.games(game, tables.alone) if isinstance(file, PgnText) else file
        rows = list(file.every())
    openings, finished, unreadable = [], [], []
    for number, row in rows:
        if isinstance(sheet := row.get(ONLY_CELL), UnreadableGame):
            unreadable.append(f"{file.where(number)}: {sheet.cause}")
            continue
        with tables.at(file.where(number)):
            opening = _of_game(sheet, game) if isinstance(sheet, Scoresheet) else _of_row(row, game)
        if opening:
            openings.append(opening)
        else:
            finished.append(number)
    if not openings:
        over = [
            f"{file.where(n)}: the game is already over, so none can start here" for n in finished
        ]
        raise UserError([*unreadable, *over, f"{path}: holds no opening"][0])
    if notices is not None:
        notices += file.notices("skipped {} whose game is already over", "opening", finished)
        notices += [f"left out: {fault}" for fault in unreadable]
    return openings


def _of_game(sheet: Scoresheet, game: Game) -> Opening | None:
    name = ": ".join(filter(None, map(sheet.tags.get, ("Opening", "Variation"))))
    return _played(name or sheet.tags.get("ECO"), game.board(sheet.fen), sheet.moves, game)


def _of_row(row: tables.Row, game: Game) -> Opening | None:
    """A row's position may be where its moves end, or where they begin."""
    name, fen, moves = _fields(row, game)
    usual = game.board(game.start_fen)
    given = game.read_position(fen) if fen else usual
    if moves and given.key() != usual.key():
        try:
            opening = _played(name, usual, moves, game)
            if usual.key() != given.key():
                raise UserError("its moves do not lead to its position")
            return opening
        except UserError:
            if not given.read_move(moves[0]):
                raise
    return _played(name, given, moves, game)


def _fields(row: tables.Row, game: Game) -> tuple[str | None, str | None, list[str]]:
    """Return a row's name, position and moves."""
    cells = {
        column_name(column): " ".join(words.split())
        for column, cell in row.items()
        if (words := " ".join(map(str, cell)) if isinstance(cell, list) else str(cell or ""))
    }
    if row.keys() == {ONLY_CELL} and (epd := split_epd(game, line := row[ONLY_CELL])):
        named = re.search(r'\b(?:id|c0) +"([^"]*)"', line)
        is_whole = re.match(r"$|\s*;| +[a-z]\w* ", epd[1])  # If not, the game says what is wrong.
        return named[1] if named else None, epd[0] if is_whole else line, []
    name, fen, moves = (
        next((cells[column] for column in columns if column in cells), None)
        for columns in (_NAME_COLUMNS, POSITION_COLUMNS, _MOVE_COLUMNS)
    )
    if not fen and not moves:
        fen = next(filter(partial(is_position, game), cells.values()), None)
        lines = list(filter(partial(is_line_of_moves, game), cells.values()))
        is_a_cell_a_move = all(len(move_words(game, line)) == 1 for line in lines)
        moves = " ".join(lines if is_a_cell_a_move else lines[:1])
        others = [cell for cell in cells.values() if cell not in (fen, *lines)]
        name = name or max(others, key=len, default=None)
    if not fen and not moves:
        if row.keys() == {ONLY_CELL}:
            raise UserError(f"is not a {game.name} position, or moves of a game")
        raise UserError("it has no position and no moves; name a column fen, pgn, uci or moves")
    return name, fen, move_words(game, moves)


def _played(name: str | None, board: Board, words: Sequence[str], game: Game) -> Opening | None:
    """Play the moves on the board, and return the opening unless the game is then over."""

    def read(word: str) -> str:
        if move := board.read_move(word):
            return move
        raise UserError(f"'{one_line(word, 20)}' is not a legal move in {board.fen()}")

    usual = game.board(game.start_fen)
    board = usual if board.key() == usual.key() and board.fen() != usual.fen() else board
    is_usual, moves = board.fen() == usual.fen(), tuple(board.play_line(words, read))
    return None if board.outcome() else Opening(name, board.fen(), moves if is_usual else ())
