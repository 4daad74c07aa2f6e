"""Opens a file of puzzles as rows, be it a table, PGN or EPD."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from itertools import chain
from pathlib import Path

from agentarena.core.errors import UserError
from agentarena.core.game import Game
from agentarena.core.scoresheets import Scoresheet, UnreadableGame
from agentarena.sources import tables
from agentarena.sources.epd import epd_fields, is_epd
from agentarena.sources.formats import is_pgn, readable
from agentarena.sources.game_files import files_of
from agentarena.sources.tables import Row, RowStream
from agentarena.sources.written_moves import move_words
from agentarena.system.packed_files import PARQUET_MAGIC, chunks, opened
from agentarena.system.text_files import stream_text

MAX_UNPACKED_GB = 20

_LINES_LOOKED_AT = 20
_POSITION_AND_MOVES = ("fen", "moves")


@contextmanager
def stream_rows(path: Path, game: Game) -> Iterator[RowStream]:
    """Open a file of puzzles of any size, whose rows are decoded only when asked for."""
    with opened(path) as file:
        if file.peek(4).startswith(PARQUET_MAGIC):
            yield tables.parquet_rows(path, file)
            return
        blocks = stream_text(path, chunks(path, file, MAX_UNPACKED_GB << 10))
        first = readable(path, next(blocks) + next(blocks, ""))
        if opens_with_games(first):
            yield _games(path, tables.whole_text(path, chain([first], blocks)), game)
        elif is_epd(game, next(filter(game.find_position, top_lines(first)), "").strip()):
            lines = tables.line_batches(path, chain([first], blocks), may_quote=False)
            batches = (positions_in(batch, game) for batch in lines)
            yield RowStream(batches, partial(_epd_row, game), columns=_POSITION_AND_MOVES)
        else:
            yield tables.text_rows(path, first, blocks, game)


def top_lines(text: str) -> list[str]:
    """Return the lines by which a file's format is told."""
    return text.lstrip().split("\n", _LINES_LOOKED_AT)[:_LINES_LOOKED_AT]


def opens_with_games(text: str) -> bool:
    """Tell PGN from a table with whole games in a quoted cell, which has an odd quote above."""
    top = top_lines(text)
    tagged = next((place for place, line in enumerate(top) if is_pgn(line)), None)
    return tagged is not None and not any('"' in line for line in top[:tagged])


def _games(path: Path, text: str, game: Game) -> RowStream:
    games = list(files_of(game).read_each(text, str(path)))
    batch = [each.line for each in games], games
    decode = partial(_game_row, game)
    return RowStream(iter([batch]), decode, unit="game", columns=_POSITION_AND_MOVES)


def _game_row(game: Game, sheet: Scoresheet | UnreadableGame) -> Row:
    if isinstance(sheet, UnreadableGame):
        raise UserError(sheet.cause)
    if sheet.fen == game.start_fen:
        raise UserError("it is a whole game, and a puzzle starts at a FEN tag")
    moves = list(sheet.moves)
    if len(moves) % 2 == 0 and sheet.winner == game.board(sheet.fen).turn:
        del moves[-1:]  # The winner moves first, so the last move is only the loser's reply.
    return {**sheet.tags, "fen": sheet.fen, "moves": moves}


def positions_in(batch: tables.Batch, game: Game) -> tables.Batch:
    """Return the lines that hold a position, and are not comments."""
    kept = [(n, line.strip()) for n, line in zip(*batch, strict=True) if game.find_position(line)]
    kept = [(number, line) for number, line in kept if not line.startswith(("#", "//"))]
    return [number for number, _ in kept], [line for _, line in kept]


def _epd_row(game: Game, line: str) -> Row:
    fields = epd_fields(game, line)
    best, moves = (move_words(game, fields.pop(code, "")) for code in ("bm", "pv"))
    if len(best) > 1:
        raise UserError("it has several best moves, and a puzzle has one")
    moves = moves or best
    # The side to move has the best move, so a line that ends with a reply is one too long.
    return {**fields, "moves": moves if len(moves) % 2 else moves[:-1]}
