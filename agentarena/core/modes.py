"""What an agent is shown, what it may ask for, and how often."""

from functools import cache
from typing import NamedTuple

from msgspec import Struct

from agentarena.core.errors import UserError, unknown_name
from agentarena.core.registry import PROTOCOLS


class Mode(Struct, frozen=True):
    name: str
    label: str
    """Follows the protocol's name in a score's `setting`."""
    pushes_state: bool
    has_tools: bool
    promises_mate: bool = True
    ablation: bool = False

    def setting(self, protocol: str) -> str:
        return f"{protocol}-{self.label}"


MODES = (
    Mode("sighted", "sighted", pushes_state=True, has_tools=True),
    Mode("restricted", "blind", pushes_state=False, has_tools=False, promises_mate=False),
    Mode("S", "abl-S", pushes_state=True, has_tools=True, ablation=True),
    Mode("S-NT", "abl-S-NT", pushes_state=True, has_tools=False, ablation=True),
    Mode("R-T", "abl-R-T", pushes_state=False, has_tools=True, ablation=True),
    Mode("R", "abl-R", pushes_state=False, has_tools=False, ablation=True),
)

_SPELLINGS = {
    spelling.lower(): mode
    for mode in MODES
    for spelling in (mode.name, mode.label, *map(mode.setting, PROTOCOLS))
}
_SPELLINGS["blindfold"] = _SPELLINGS["blind"]


def get_mode(name: str) -> Mode:
    """The mode with this name, alias or setting, in any letter case."""
    try:
        return _SPELLINGS[name.strip().lower()]
    except KeyError:
        raise UserError(unknown_name("mode", name, (mode.name for mode in MODES))) from None


class Setting(NamedTuple):
    """A protocol and a mode, which folders and JSON write as one word, such as `repl-blind`."""

    protocol: str
    mode: str

    @staticmethod
    @cache
    def of(word: str) -> "Setting":
        """Another program's record may have a mode of its own."""
        protocol, _, label = word.partition("-")
        return Setting(protocol, next((m.name for m in MODES if m.label == label), label or word))

    @property
    def place(self) -> int:
        """Return where the mode comes in a table."""
        return next((n for n, mode in enumerate(MODES) if mode.name == self.mode), len(MODES))

    @property
    def title(self) -> str:
        return self.mode[:1].upper() + self.mode[1:]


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
