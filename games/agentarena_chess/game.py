"""The game as agentarena sees it."""

import re
from importlib.resources import files
from types import MappingProxyType

import chess

from agentarena.core.errors import UserError
from agentarena.core.game import Game
from agentarena_chess.board import ChessBoard
from agentarena_chess.fen import parse

_MIRRORED_FILES = str.maketrans("abcdefgh", "hgfedcba")


class Chess(Game):
    name = "chess"
    sides = ("white", "black")
    start_fen = chess.STARTING_FEN
    move_pattern = re.compile(r"(?:[a-h][1-8]){2}[qrbn]?")
    example_line = ("e2e4", "e7e5", "g1f3")
    piece_values = MappingProxyType({"queen": 9, "rook": 5, "bishop": 3, "knight": 3, "pawn": 1})
    rules = (files(__package__) / "rules.txt").read_text(encoding="utf-8").strip()

    def board(self, fen: str) -> ChessBoard:
        return ChessBoard(fen)

    def mirror_fen(self, fen: str) -> str:
        board = parse(fen)
        if board.castling_rights:
            raise UserError(f"a position with castling rights cannot be mirrored: {board.fen()}")
        return board.transform(chess.flip_horizontal).fen()

    def mirror_move(self, move: str) -> str:
        # A promotion's `b` is a bishop, not a file.
        return move[:4].translate(_MIRRORED_FILES) + move[4:]
