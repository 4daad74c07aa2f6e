"""Reads a FEN, and refuses one that cannot be played: engines crash on those, or misread them."""

import re

import chess

from agentarena.core.errors import InvalidPositionError
from agentarena.core.text import one_line

# Loose, so that a damaged FEN is found too, and `parse` can say what is wrong with it.
WRITTEN = re.compile(
    r"(?<![^\s,;|\"'])[^\s/,;|\"']++/(?!/)(?:[^\s/,;|\"]*+/){3,}+[^\s/,;|\"']*+(?:\s+[A-Za-z]\b"
    r"(?:\s+(?:[-\u2013]|[KQkqA-Ha-h]{1,4}\b))?(?:\s+(?:[-\u2013]|[a-h][1-8]\b))?(?:\s+\d+\b){0,2})?"
)
_FAULTS = {
    chess.STATUS_EMPTY_BOARD: "the board is empty",
    chess.STATUS_MISSING_KING: "a side has no king",
    chess.STATUS_TOO_MANY_KINGS: "a side has more than one king",
    chess.STATUS_PAWNS_ON_BACKRANK: "a pawn stands on the first or last rank",
    chess.STATUS_TOO_MUCH_MATERIAL: "a side has more pieces than promotions could give it",
    chess.STATUS_OPPOSITE_CHECK: "the side that is not to move is in check",
    chess.STATUS_INVALID_CASTLING_RIGHTS: (
        "a castling right needs its king and rook on their starting squares; write - for none"
    ),
    chess.STATUS_INVALID_EP_SQUARE: "no pawn has just passed the en passant square",
    chess.STATUS_IMPOSSIBLE_CHECK: "no move could have given this check",
}


def parse(text: str, *, chess960: bool = False) -> chess.Board:
    fields = text.replace("\u2013", "-").split()  # Word processors make dashes of hyphens.
    text = " ".join([*fields[:1], *map(str.lower, fields[1:2]), *fields[2:]])
    if not text.isascii() or "~" in text:
        raise _invalid(text, "it has a character that no FEN uses")
    try:
        board = chess.Board(text, chess960=chess960)
    except ValueError as error:
        # python-chess ends its message with the whole FEN.
        raise _invalid(text, str(error).partition(": ")[0]) from None
    if len(fields) < 2:
        raise _invalid(text, "it does not say whose move it is; add w or b")
    if status := board.status():
        if not chess960 and _is_of_chess960(text):
            raise _invalid(text, "its castling rights are those of Chess960; set game: chess960")
        causes = (cause for flag, cause in _FAULTS.items() if status & flag)
        raise _invalid(text, next(causes, f"it cannot be played ({status.name})"))
    return board


def without_stale_rights(text: str) -> str:
    """Return a FEN without the rights to castle or take en passant that its board rules out."""
    try:
        board = chess.Board(text)
    except ValueError:
        return text
    rights = "".join(text.split()[2:3])
    return text if not rights or rights.strip("KQkq-") or _is_of_chess960(text) else board.fen()


def _is_of_chess960(text: str) -> bool:
    """Say whether every castling right holds in Chess960, and some does not in chess."""
    rights = "".join(text.split()[2:3]).strip("-")
    if len(rights) < 2 and rights in "KQkq":  # One such right is more likely to be stale.
        return False
    usual, shuffled = (chess.Board(text, chess960=each) for each in (False, True))
    held = shuffled.clean_castling_rights().bit_count()
    return len(rights) == held > usual.clean_castling_rights().bit_count()


def _invalid(text: str, cause: str) -> InvalidPositionError:
    return InvalidPositionError(f"bad chess FEN '{one_line(text, 100)}': {cause}")
