"""A chess game in progress. Only the automatic draws end it: nobody claims one."""

from collections.abc import Iterator, Sequence

import chess

from agentarena.core.game import DRAW, Board, MoveEffect, Outcome, Piece
from agentarena.core.look import Look
from agentarena_chess import fen
from agentarena_chess.appearance import LOOK
from agentarena_chess.bitboards import Bitboards, Key
from agentarena_chess.moves import CASTLING_ONTO_ROOK, MOVES, NAMES

_SIDES = ("black", "white")
_FILE_LINE = "   " + " ".join(chess.FILE_NAMES)
_DRAWN_AT_QUIET_PLIES = 150
_DRAWN_AT_OCCURRENCES = 5


class ChessBoard(Board):
    def __init__(self, text: str, *, chess960: bool = False) -> None:
        start = fen.parse(text, chess960=chess960)
        self._board = Bitboards.of(start)
        self._start_ply = start.ply()
        self._keys = [self._board.key()]
        self._quiet_plies = [start.halfmove_clock]

    @property
    def turn(self) -> str:
        return _SIDES[self._board.turn]

    def push(self, move: str) -> None:
        is_zeroing = self._board.make(MOVES[move])
        self._keys.append(self._board.key())
        self._quiet_plies.append(0 if is_zeroing else self._quiet_plies[-1] + 1)

    def pop(self) -> None:
        self._board.restore(self._keys[-2])
        self._keys.pop()
        self._quiet_plies.pop()

    def key(self) -> Key:
        return self._keys[-1]

    def legal_moves(self) -> list[str]:
        """Return the legal moves in python-chess's order."""
        return [] if self._is_dead() else _names(self._board.generate_legal_moves())

    def iter_moves(self) -> Iterator[str]:
        if not self._is_dead():
            for move in self._board.generate_legal_moves():
                yield NAMES[move.from_square, move.to_square, move.promotion]

    def checking_moves(self) -> list[str]:
        return [] if self._is_dead() else _names(self._board.generate_checks())

    def quiet_finishers(self) -> Sequence[str]:
        return ()  # Stalemate is a draw, so every win is a check.

    def is_legal(self, move: str) -> bool:
        board, parsed = self._board, MOVES[move]
        origin = chess.BB_SQUARES[parsed.from_square]
        # python-chess would take a king moving onto its own rook for castling.
        if chess.BB_SQUARES[parsed.to_square] & board.occupied_co[board.turn]:
            return False
        if not origin & board.occupied_co[board.turn]:
            return False
        return board.is_legal(parsed) and not self._is_dead()

    def find_move(self, text: str) -> str | None:
        if text not in MOVES:
            return None
        if text in CASTLING_ONTO_ROOK and self._board.king(self._board.turn) == (
            MOVES[text].from_square
        ):
            text = CASTLING_ONTO_ROOK[text]
        return text if self.is_legal(text) else None

    def read_move(self, text: str) -> str | None:
        """Read SAN too, in which case matters: `bxc3` is a pawn's move and `Bxc3` a bishop's."""
        word = text.strip().rstrip("+#!?")
        if move := self.find_move(word):
            return move
        try:
            return self.find_move(self._board.parse_san(word).uci())
        except ValueError:
            return self.find_move(word.lower())

    def spell(self, move: str) -> dict[str, str]:
        return {"san": chess.Board(self.fen(), chess960=self._board.chess960).san(MOVES[move])}

    def is_check(self) -> bool:
        return self._board.is_check()

    def is_lost(self) -> bool:
        return self._board.is_checkmate()

    def _is_dead(self) -> bool:
        board = self._board
        return not (board.pawns or board.rooks or board.queens) and board.is_insufficient_material()

    def occurrences(self) -> int:
        return self._keys.count(self._keys[-1])

    def outcome(self) -> Outcome | None:
        if self.is_lost():
            return Outcome(_SIDES[not self._board.turn], "checkmate")
        if self._is_dead():
            return Outcome(DRAW, "insufficient_material")
        if not any(self._board.generate_legal_moves()):
            return Outcome(DRAW, "stalemate")
        if self._quiet_plies[-1] >= _DRAWN_AT_QUIET_PLIES:
            return Outcome(DRAW, "seventyfive_moves")
        if self.occurrences() >= _DRAWN_AT_OCCURRENCES:
            return Outcome(DRAW, "fivefold_repetition")
        return None

    def effect(self, move: str) -> MoveEffect:
        board, parsed = self._board, MOVES[move]
        mover = board.piece_type_at(parsed.from_square)
        assert mover
        captured = board.piece_type_at(parsed.to_square)
        if mover == chess.PAWN and parsed.to_square == board.ep_square:
            captured = chess.PAWN
        return MoveEffect(chess.piece_name(mover), _kind(captured), _kind(parsed.promotion))

    def pieces(self) -> Sequence[Piece]:
        return [
            Piece(_SIDES[piece.color], chess.piece_name(piece.piece_type), chess.square_name(at))
            for at, piece in sorted(self._board.piece_map().items())
        ]

    def fen(self) -> str:
        ply = self._start_ply + len(self._keys) - 1
        return f"{self._board.epd()} {self._quiet_plies[-1]} {ply // 2 + 1}"

    def engine_fen(self) -> str:
        # The 75-move rule reads the first counter. Nothing reads the second.
        return f"{self._board.epd()} {self._quiet_plies[-1]} 1"

    def draw(self) -> str:
        rows = str(self._board).split("\n")
        ranks = [f"{8 - index}  {row}" for index, row in enumerate(rows)]
        return "\n".join([_FILE_LINE, *ranks, _FILE_LINE])

    def look(self) -> Look:
        return LOOK


def _names(moves: Iterator[chess.Move]) -> list[str]:
    return [NAMES[move.from_square, move.to_square, move.promotion] for move in moves]


def _kind(piece_type: chess.PieceType | None) -> str | None:
    return chess.piece_name(piece_type) if piece_type else None
