"""The limits on a game and on each turn. The defaults are the standard."""

from msgspec import Struct


class Budgets(Struct, frozen=True):
    max_turns: int = 40
    """Plies in the game, both sides' together."""
    max_actions_per_turn: int = 8
    max_invalid_actions_per_turn: int = 3
    max_simulate_per_turn: int = 1
    max_view_board_per_turn: int = 1
    max_simulate_steps: int = 8
    max_no_command_per_turn: int = 5

    @property
    def max_replies_per_turn(self) -> int:
        return self.max_actions_per_turn + self.max_no_command_per_turn
