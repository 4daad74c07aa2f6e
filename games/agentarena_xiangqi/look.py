"""The board in a terminal."""

from agentarena.core.look import Look
from agentarena_xiangqi.geometry import (
    BLACK,
    FILE_NAMES,
    KIND_NAMES,
    KING,
    LETTERS,
    PAWN,
    RANKS,
    RED,
    SIDE_NAMES,
)
from agentarena_xiangqi.notation import GLYPHS

_PIECES = {
    (name, KIND_NAMES[kind]): (side, kind)
    for side, name in SIDE_NAMES.items()
    for kind in range(KING, PAWN + 1)
}

LOOK = Look(
    files=tuple(FILE_NAMES),
    ranks=tuple(map(str, reversed(range(RANKS)))),
    letters={piece: LETTERS[side * kind] for piece, (side, kind) in _PIECES.items()},
    glyphs={piece: GLYPHS[side][kind] for piece, (side, kind) in _PIECES.items()},
    empty_glyph="\N{FULLWIDTH PLUS SIGN}",
    inks={SIDE_NAMES[RED]: "#d70000", SIDE_NAMES[BLACK]: "#000000"},
    grounds=("#ffd7af",),
    divider="river",
    numbers_files=True,
)
