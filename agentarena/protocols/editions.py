"""Editions: frozen sets of built-in wording and parsing, so that old folders replay and resume.

The rest of this folder is the newest edition. An older one keeps only what it does otherwise.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

from agentarena.core.errors import UserError
from agentarena.core.settings import NEWEST_EDITION
from agentarena.protocols import thinking
from agentarena.protocols.edition_1 import thinking as first_thinking


@dataclass(frozen=True)
class Edition:
    template_packages: tuple[str, ...] = ()
    """Their `templates` replace today's of the same name, the last package's above all."""
    protocols: Mapping[str, str] = field(default_factory=dict)
    """The classes that stand in for today's, by the protocol's name."""
    goals_come_from_tasks: bool = True
    split_thinking: Callable[[str], tuple[str, str]] = thinking.split_thinking
    """Returns a text's answer and its thinking."""
    keeps_replies_as_given: bool = False
    """If so, a trial neither splits off a reply's thinking nor notes how its move was found."""
    tells_lead_ins: bool = True
    """Whether a case's `lead_in` is shown as the game so far."""
    alternates_colours: bool = True
    """Whether a match's games are in an order that gives even a short match both colours."""
    shuffles_moves: bool = True
    """Whether legal moves are shuffled unless the config says otherwise."""

    def split_at_endpoint(self, text: str) -> tuple[str, str]:
        """Return an endpoint's text and thinking, split only if the trial will not do that."""
        return self.split_thinking(text) if self.keeps_replies_as_given else (text, "")


_EDITIONS = {
    1: Edition(
        template_packages=("agentarena.protocols.edition_1",),
        protocols={
            "plain": "agentarena.protocols.edition_1.parsing:FirstPlain",
            "tags": "agentarena.protocols.edition_1.parsing:FirstTags",
        },
        goals_come_from_tasks=False,
        split_thinking=first_thinking.split_thinking,
        keeps_replies_as_given=True,
        tells_lead_ins=False,
        alternates_colours=False,
        shuffles_moves=False,
    ),
    2: Edition(shuffles_moves=False),
    NEWEST_EDITION: Edition(),
}


def get_edition(number: int) -> Edition:
    if number not in _EDITIONS:
        raise UserError(
            f"there is no edition {number} in this version of agentarena, "
            f"whose newest is {NEWEST_EDITION}"
        )
    return _EDITIONS[number]
