"""Chess moves in PGN, in python-chess's SAN."""

from collections.abc import Iterator, Sequence

import chess

from agentarena.core.errors import UserError
from agentarena.core.pgn import Pgn
from agentarena_chess.moves import MOVES

_AS_LETTERS = str.maketrans("♔♕♖♗♘♚♛♜♝♞\u00d7\u2013o", "KQRBNKQRBNx-O", "♙♟")


class ChessPgn(Pgn):
    names = frozenset({"chess", "standard", "normal", "classical", "fromposition"})

    def read_moves(self, fen: str, words: Sequence[str]) -> Iterator[str]:
        # Not a `ChessBoard`: people play on in dead positions, where that has no legal move.
        board = chess.Board(fen)
        for word in words:
            try:
                move = board.parse_san(
                    word.removesuffix("e.p.").translate(_AS_LETTERS).rstrip("+#")
                )
            except chess.AmbiguousMoveError:
                raise UserError(f"could be more than one move in {board.fen()}") from None
            except ValueError:
                raise UserError(f"is not a legal move in {board.fen()}") from None
            if not move:
                raise UserError("is a null move, which the rules do not allow")
            board.push(move)
            yield move.uci()

    def write_moves(self, fen: str, moves: Sequence[str]) -> Iterator[str]:
        board = chess.Board(fen)
        return (board.san_and_push(MOVES[move]) for move in moves)
