"""The board as text. It is all ASCII, since Chinese glyphs do not line up in every font."""

from agentarena_xiangqi.geometry import EMPTY, FILE_NAMES, FILES, LETTERS, RANKS
from agentarena_xiangqi.moves import Squares

_CELLS = LETTERS | {EMPTY: "."}
_FILE_LINE = "   " + " ".join(FILE_NAMES)
_RIVER = "   " + " river ".center(2 * FILES - 1, "~")


def draw(squares: Squares) -> str:
    ranks = [
        f"{rank}  " + " ".join([_CELLS[p] for p in squares[rank * FILES : (rank + 1) * FILES]])
        for rank in reversed(range(RANKS))
    ]
    return "\n".join([_FILE_LINE, *ranks[:5], _RIVER, *ranks[5:], _FILE_LINE])
