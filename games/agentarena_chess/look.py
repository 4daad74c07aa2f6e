"""The board in a terminal."""

import chess

from agentarena.core.look import Look

_PIECES: dict[tuple[str, str], chess.Piece] = {
    (chess.COLOR_NAMES[colour], chess.piece_name(kind)): chess.Piece(kind, colour)
    for colour in chess.COLORS
    for kind in chess.PIECE_TYPES
}

LOOK = Look(
    files=tuple(chess.FILE_NAMES),
    ranks=tuple(reversed(chess.RANK_NAMES)),
    letters={name: piece.symbol() for name, piece in _PIECES.items()},
    # The solid figures for both sides: outlines are too thin to carry a colour.
    glyphs={
        name: chess.UNICODE_PIECE_SYMBOLS[piece.symbol().lower()] for name, piece in _PIECES.items()
    },
    inks={"white": "#ffffff", "black": "#000000"},
    grounds=("#d7af87", "#af875f"),
)
