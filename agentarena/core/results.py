"""What a trial comes to, as records store it."""

from typing import Literal

from msgspec import Struct

TURN_CAP = "turn_cap"
REWARD_WEIGHTS = {"correct_move_reward": 1.0, "legal_move_reward": 0.5, "completion_reward": 2.0}
"""Of the parts of a puzzle's reward."""


class Result(Struct, frozen=True, omit_defaults=True):
    status: Literal["pass", "fail"]
    winner: str | None
    reason: str
    rewards: dict[str, float] = {}
    """Where the task has more to say than pass or fail."""


class OpponentMove(Struct, frozen=True):
    move: str
    backend: str
    """The engine that chose it."""


class Conduct(Struct, frozen=True):
    """How well an agent kept to the protocol in one game."""

    turns: int
    """Those in which it tried to move. Resigning at once is no try."""
    legal_at_first_try: int
    rationales: int
    """How many of its replies have one."""
