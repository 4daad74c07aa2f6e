"""Tic-tac-toe, as a game for agentarena."""

import re
from types import MappingProxyType

from agentarena.core.errors import InvalidPositionError
from agentarena.core.game import DRAW, Board, Game, MoveEffect, Outcome, Piece

SQUARES = [file + rank for rank in "321" for file in "abc"]
LINES = [(0, 1, 2), (3, 4, 5), (6, 7, 8), (0, 3, 6), (1, 4, 7), (2, 5, 8), (0, 4, 8), (2, 4, 6)]


class Grid(Board):
    def __init__(self, fen: str) -> None:
        if not re.fullmatch(r"[xo.]{3}(/[xo.]{3}){2}", fen):
            raise InvalidPositionError("write three rows of x, o and dots, as in x.o/.../...")
        if fen.count("x") - fen.count("o") not in (0, 1):
            raise InvalidPositionError("x moves first, and then the sides take turns")
        self.cells = list(fen.replace("/", ""))
        self.played: list[int] = []

    @property
    def turn(self) -> str:
        return "x" if self.cells.count("x") == self.cells.count("o") else "o"

    def fen(self) -> str:
        return "/".join("".join(self.cells[row : row + 3]) for row in (0, 3, 6))

    def legal_moves(self) -> list[str]:
        empty = [square for square, cell in zip(SQUARES, self.cells, strict=True) if cell == "."]
        return [] if self.outcome() else empty

    def push(self, move: str) -> None:
        self.played.append(SQUARES.index(move))
        self.cells[self.played[-1]] = self.turn

    def pop(self) -> None:
        self.cells[self.played.pop()] = "."

    def outcome(self) -> Outcome | None:
        for a, b, c in LINES:
            if self.cells[a] == self.cells[b] == self.cells[c] != ".":
                return Outcome(self.cells[a], "three_in_a_row")
        return None if "." in self.cells else Outcome(DRAW, "full_grid")

    def effect(self, move: str) -> MoveEffect:
        return MoveEffect("mark")

    def pieces(self) -> list[Piece]:
        cells = zip(SQUARES, self.cells, strict=True)
        return [Piece(cell, "mark", square) for square, cell in cells if cell != "."]

    def draw(self) -> str:
        return self.fen().replace("/", "\n")


class TicTacToe(Game):
    name = "tictactoe"
    sides = ("x", "o")
    start_fen = ".../.../..."
    move_pattern = re.compile(r"[a-c][1-3]")
    example_line = ("b2", "a1", "c3")
    piece_values = MappingProxyType({"mark": 1})
    rules = (
        "The sides take turns to mark an empty square, and three in a row wins. "
        "A move is the square's name, from a3 at the top left to c1 at the bottom right."
    )

    def board(self, fen: str) -> Grid:
        return Grid(fen)
