"""Xiangqi moves in PGN: written in ICCS, and read in any notation that the board knows."""

from collections.abc import Iterator, Sequence
from types import MappingProxyType

from agentarena.core.errors import UserError
from agentarena.core.pgn import Pgn


class XiangqiPgn(Pgn):
    leading_tags = MappingProxyType({"Game": "Chinese Chess", "Format": "ICCS"})
    names = frozenset({"chinesechess", "xiangqi", "standard", "fromposition"})

    def read_moves(self, fen: str, words: Sequence[str]) -> Iterator[str]:
        board = self.game.board(fen)
        for word in words:
            move = board.find_move(word.replace("-", "").lower()) or board.read_move(word)
            if not move:
                raise UserError(f"is not a legal move in {board.fen()}")
            board.push(move)
            yield move

    def write_moves(self, fen: str, moves: Sequence[str]) -> Iterator[str]:
        return (f"{move[:2]}-{move[2:]}".upper() for move in moves)
