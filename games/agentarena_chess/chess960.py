"""Chess960, in which the pieces start in one of 960 orders, so that no opening can be recalled."""

from functools import cache
from types import MappingProxyType

import chess

from agentarena.core.cases import Case
from agentarena.core.errors import UserError
from agentarena.core.game import MoveEffect
from agentarena_chess.board import ChessBoard
from agentarena_chess.fen import parse
from agentarena_chess.game import Chess
from agentarena_chess.moves import MOVES
from agentarena_chess.pgn import ChessPgn

_USUAL_NUMBER = 518
_LANDING_FILES = "cg"
_CHANGED_RULES = {
    "Chess is played": "Chess960 is played",
    "and Black on ranks 7-8.": (
        "and Black on ranks 7-8. The pieces behind the pawns start in a shuffled order, which is "
        "the same for both sides."
    ),
    "nothing stands between them, and the king does not start on, cross or land on an attacked "
    "square.": (
        "no other piece stands on a square that either crosses or lands on, and the king does not "
        "start on, cross or land on an attacked square. Castling towards file h puts the king on "
        "file g and the rook on file f. Castling towards file a puts the king on file c and the "
        "rook on file d."
    ),
    "Castling is written as the king's move, as in e1g1.": (
        "Castling is written as the king's square and then the rook's: a king on b1 castles with "
        "a rook on a1 by b1a1."
    ),
}


def _rules() -> str:
    text = Chess.rules
    for old, new in _CHANGED_RULES.items():
        text = text.replace(old, new)
    return text


class Chess960Board(ChessBoard):
    """Castling is the king's move onto its own rook, as engines write it."""

    def __init__(self, text: str) -> None:
        super().__init__(text, chess960=True)

    def _castlings(self) -> list[str]:
        return [move.uci() for move in self._board.generate_castling_moves()]

    def _is_onto_own_piece(self, move: str) -> bool:
        return self._board.color_at(MOVES[move].to_square) == self._board.turn

    def is_legal(self, move: str) -> bool:
        return (
            move in self._castlings() if self._is_onto_own_piece(move) else super().is_legal(move)
        )

    def find_move(self, text: str) -> str | None:
        """Takes castling as the king's move too, where that is too long to be a step."""
        if text not in MOVES or self.is_legal(text):
            return text if text in MOVES else None
        for move in self._castlings():
            landing = _LANDING_FILES[move[2] > move[0]]
            if text == move[:2] + landing + move[3] and abs(ord(landing) - ord(move[0])) > 1:
                return move
        return None

    def effect(self, move: str) -> MoveEffect:
        return MoveEffect("king") if self._is_onto_own_piece(move) else super().effect(move)


class Chess960Pgn(ChessPgn):
    leading_tags = MappingProxyType({"Variant": "Chess960"})
    names = frozenset({"chess960", "fischerandom", "fischerrandom", "frc", "wild/fr", "freestyle"})
    is_chess960 = True


class Chess960(Chess):
    name = "chess960"
    rules = _rules()
    puzzle_databases = MappingProxyType({})
    standard_match = MappingProxyType({})

    def board(self, fen: str) -> Chess960Board:
        return Chess960Board(fen)

    def read_position(self, text: str) -> Chess960Board:
        return self.board(text)

    def starting_positions(self) -> tuple[str, ...]:
        """Return every starting position but that of ordinary chess."""
        return _starting_positions()

    def built_in_puzzles(self) -> tuple[Case, ...]:
        return ()

    def game_files(self) -> Chess960Pgn:
        return Chess960Pgn(self)

    def mirror_fen(self, fen: str) -> str:
        if parse(fen, chess960=True).castling_rights:
            raise UserError(f"a position with castling rights cannot be mirrored: {fen}")
        return super().mirror_fen(fen)


@cache
def _starting_positions() -> tuple[str, ...]:
    numbers = (number for number in range(960) if number != _USUAL_NUMBER)
    return tuple(chess.Board.from_chess960_pos(number).fen() for number in numbers)
