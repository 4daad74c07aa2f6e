"""Boards as the page draws them, without knowing any rules: the artwork and the positions."""

import base64
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field

from msgspec import Struct

from agentarena.core.errors import IllegalMoveError
from agentarena.core.game import Board, Game
from agentarena.core.grid import diagram_of, squares_of


class Frame(Struct, frozen=True, omit_defaults=True):
    """A position, and the move that led to it if it is not the first."""

    fen: str
    turn: str
    changes: dict[str, tuple[str, str] | None]
    """Since the frame before: the side and kind now on each square, or None if it was emptied."""
    move: str | None = None
    spelled: Mapping[str, str] = {}
    text: str | None = None
    """The game's own drawing, where its pieces do not stand on a grid."""


def first_frame(game: Game, board: Board) -> Frame:
    pieces = _pieces(board)
    return Frame(board.fen(), board.turn, dict(pieces), text=_text(game, board, pieces))


def frames(game: Game, board: Board, moves: Iterable[str]) -> list[Frame]:
    """Return a frame for each move before the first illegal one, leaving the board as it was."""
    legal: list[tuple[str, dict[str, str]]] = []
    with suppress(IllegalMoveError):
        legal.extend((move, dict(board.spell(move))) for move in board.play_line(moves))
    made, before = [], _pieces(board)  # The frames are made as the moves are taken back.
    for move, spelled in reversed(legal):
        fen, turn, after, text = board.fen(), board.turn, before, _text(game, board, before)
        board.pop()
        before = _pieces(board)
        changes = {at: after.get(at) for at in before | after if before.get(at) != after.get(at)}
        made.append(Frame(fen, turn, changes, move, spelled, text))
    return made[::-1]


def _pieces(board: Board) -> dict[str, tuple[str, str]]:
    return {piece.square: (piece.side, piece.kind) for piece in board.pieces()}


def _text(game: Game, board: Board, pieces: Iterable[str]) -> str | None:
    squares = squares_of(game)
    return None if squares and squares.issuperset(pieces) else board.draw()


class GameLook(Struct, frozen=True):
    sides: tuple[str, str]
    files: tuple[str, ...]
    ranks: tuple[str, ...]
    background: str | None
    """The id of its definition, as are the values of `piece_sets`."""
    piece_sets: dict[str, dict[str, str]]
    has_one_kind: bool
    credit: str


@dataclass
class Artwork:
    looks: dict[str, GameLook] = field(default_factory=dict)
    definitions: list[str] = field(default_factory=list)
    fonts: list[bytes] = field(default_factory=list)

    def add(self, game: Game) -> None:
        diagram = diagram_of(game)
        self.looks[game.name] = GameLook(
            sides=game.sides,
            files=diagram.files,
            ranks=diagram.ranks,
            background=self._define(diagram.background) if diagram.background else None,
            piece_sets={
                name: {" ".join(piece): self._define(svg) for piece, svg in pieces.items()}
                for name, pieces in diagram.piece_sets.items()
            },
            has_one_kind=len(game.piece_values) < 2,
            credit=diagram.credit,
        )
        if diagram.font:
            self.fonts.append(diagram.font)

    def font_css(self) -> str:
        """Return the fonts' CSS, as one family: a character comes from whichever face has it."""
        return "".join(
            '@font-face { font-family: "Game"; '
            f"src: url(data:font/woff2;base64,{base64.b64encode(font).decode()}); }}\n"
            for font in self.fonts
        )

    def _define(self, svg: str) -> str:
        name = f"art-{len(self.definitions)}"
        self.definitions.append(f'<g id="{name}">{svg}</g>')
        return name
