"""Reads a whole game from a row of a table, as Lichess and chess.com publish them."""

import re
from collections.abc import Iterable, Iterator
from contextlib import suppress

from agentarena.core.errors import UserError
from agentarena.core.game import Game, Position
from agentarena.core.pgn.layout import tag_line
from agentarena.core.scoresheets import Scoresheet, UnreadableGame
from agentarena.sources.game_files import files_of, is_pgn
from agentarena.sources.splits import position_key
from agentarena.sources.tables import Row, column_name
from agentarena.sources.written_moves import is_position, move_words

_RESULT = re.compile(r"(?:1-0|0-1|1/2-1/2)\s*$")
# Columns that a table of games has, and a table of positions does not.
_ENDED = re.compile(r"\b(?:(?:final|last|end)(?:fen|position)|white|red)\b")
_SET_UP = re.compile(r"\b(?:initial|start\w*)(?:fen|position|setup)")


def games_in_pgn(game: Game, text: str) -> Iterator[Scoresheet]:
    """Raises `UserError` at a faulty game."""
    for each in files_of(game).read_each(text, "it"):
        if isinstance(each, UnreadableGame):
            raise UserError(each.cause)
        yield each


def games_in_row(game: Game, column: str, row: Row) -> Iterable[Scoresheet]:
    """Moves without tags begin at a FEN of the row from which they play, or at the usual start."""
    if is_pgn(str(cell := row.get(column))):
        return games_in_pgn(game, str(cell))
    variant = next((row[name] for name in row if column_name(name) in ("variant", "rules")), None)
    text = " ".join([tag_line("Variant", str(variant or "")), *move_words(game, cell)])
    for fen in _fens(game, row):
        with suppress(UserError):
            return list(games_in_pgn(game, f"{tag_line('FEN', fen)} {text}"))
    return games_in_pgn(game, text)


def is_whole_game(game: Game, column: str, row: Row) -> bool:
    """Tell a game from a solution, and from the moves behind a position. Raises `UserError`."""
    sheet, names = next(iter(games_in_row(game, column, row))), " ".join(map(column_name, row))
    if len(sheet.moves) < 2:
        return False
    start, end = (Position(sheet.fen, moves).board(game) for moves in ((), sheet.moves))
    fens = {position_key(game.read_position(fen)) for fen in _fens(game, row)}
    if others := fens - {position_key(start)}:
        is_over = is_pgn(text := str(row[column])) or _RESULT.search(text) or _ENDED.search(names)
        return bool(is_over) and others == {position_key(end)}
    is_set_up = _SET_UP.search(names) and re.search("result|winner", names)
    return bool(is_set_up) or start.fen() in (game.start_fen, *game.starting_positions())


def _fens(game: Game, row: Row) -> list[str]:
    return [cell for cell in row.values() if is_position(game, cell)]
