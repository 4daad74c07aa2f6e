"""A lost trial that is played on from its turning point, with one thing changed."""

from enum import StrEnum

from msgspec import Struct

from agentarena.core.messages import Message
from agentarena.core.results import OpponentMove


class Change(StrEnum):
    NOTHING = "nothing"
    BOARD = "board"
    LEGAL_MOVES = "legal-moves"
    FRESH_CONTEXT = "fresh-context"


class Fork(Struct, frozen=True, rename={"change": "with"}):
    """It holds all that it takes over, so that its record replays without its parent's."""

    parent: str
    """The `id` of the lost trial's record."""
    parent_case: str
    parent_trial: int
    ply: int
    """How many plies the parent had played at its turning point."""
    change: Change
    replies: tuple[Message, ...] = ()
    """The parent's replies before that turn, without their cost. A fresh context has none."""
    opponent_moves: tuple[OpponentMove, ...] = ()
