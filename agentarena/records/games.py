"""The moves of a record as a scoresheet, checked against the game's rules alone."""

from collections.abc import Sequence

from agentarena.core.errors import DamagedFileError
from agentarena.core.game import Board, Game
from agentarena.core.scoresheets import Scoresheet
from agentarena.records.reading import NotARecordError, read_head
from agentarena.records.record import Record, RecordHead
from agentarena.records.xiangqibench import ConvertedHead, ConvertedRecord


def moves_played(record: RecordHead, game: Game) -> Scoresheet:
    """Return a record's opening and moves. Raises `ArenaError` if they make no legal game."""
    case = record.case
    if not case.fen:
        raise DamagedFileError("it does not hold its case")
    start = game.board(game.start_fen if case.opening else case.fen).fen()
    if _after(game, start, case.opening).fen() != game.board(case.fen).fen():
        raise DamagedFileError("its opening does not lead to its position")
    _after(game, case.fen, record.moves)
    return Scoresheet(start, (*case.opening, *record.moves), opening_plies=len(case.opening))


def opponent_name(record: Record) -> str:
    """Return what a scoresheet calls the first agent's opponent."""
    case, engine = record.case, record.opponent.engine
    if engine and isinstance(record, ConvertedRecord):
        return engine.backend
    return case.opponent or (engine.name if engine else "solution" if case.solution else "?")


def scored_game(path: str, game: Game) -> Scoresheet | None:
    """Return a file's game with all its known history, if it is a scored trial of `game`."""
    try:
        record = read_head(path)
    except NotARecordError:
        return None
    has_no_verdict = isinstance(record, ConvertedHead) and record.original.endgame.passed is None
    if record.game != game.name or record.case.fork or has_no_verdict:
        return None
    sheet = moves_played(record, game)
    if not (earlier := record.case.lead_in):
        return sheet
    moves = tuple(game.board(earlier.fen).play_line(earlier.moves + sheet.moves))
    return Scoresheet(earlier.fen, moves, opening_plies=len(earlier.moves))


def _after(game: Game, fen: str, moves: Sequence[str]) -> Board:
    board = game.board(fen)
    list(board.play_line(moves))
    return board
