"""The board as text. It is all ASCII, since Chinese glyphs do not line up in every font."""

import struct

from agentarena_xiangqi.geometry import EMPTY, FILE_NAMES, FILES, LETTERS, RANKS
from agentarena_xiangqi.moves import Squares

_CELLS = {piece % 256: ord(letter) for piece, letter in (LETTERS | {EMPTY: "."}).items()}
_CELL_OF_BYTE = bytes.maketrans(bytes(_CELLS), bytes(_CELLS.values()))
_AS_BYTES = struct.Struct(f"{FILES * RANKS}b")
_RANKS_FROM_TOP = [slice(rank * FILES, (rank + 1) * FILES) for rank in reversed(range(RANKS))]
_FILE_LINE = "   " + " ".join(FILE_NAMES)
_RIVER = "   " + " river ".center(2 * FILES - 1, "~")


def rows(squares: Squares) -> list[str]:
    """The ranks from the top, with a letter or a dot for each square."""
    cells = _AS_BYTES.pack(*squares).translate(_CELL_OF_BYTE).decode()
    return [cells[rank] for rank in _RANKS_FROM_TOP]


def draw(squares: Squares) -> str:
    ranks = [f"{RANKS - n}  {' '.join(row)}" for n, row in enumerate(rows(squares), start=1)]
    return "\n".join([_FILE_LINE, *ranks[:5], _RIVER, *ranks[5:], _FILE_LINE])
