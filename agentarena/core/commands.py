"""What an agent can ask of the referee, whatever protocol it speaks."""

from enum import StrEnum

from msgspec import Struct


class Verb(StrEnum):
    MOVE = "move"
    SIMULATE = "simulate"
    VIEW_BOARD = "view_board"
    LEGAL_MOVES = "legal_moves"
    HISTORY = "history"
    THINK = "think"
    RESIGN = "resign"
    OFFER_DRAW = "offer_draw"
    ACCEPT_DRAW = "accept_draw"


class Command(Struct, frozen=True):
    """`verb` is a `Verb`, or the unknown word that stood in its place."""

    verb: str
    arguments: tuple[str, ...] = ()
    any_notation: bool = False
    """Whether the move may be in any notation that the game knows, such as SAN."""
    as_listed: bool = False
    """Whether the move counts only if it is spelled exactly as the legal moves are listed."""
