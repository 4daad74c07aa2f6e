"""Editions: frozen sets of built-in wording and parsing, so that old records replay.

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
    protocols: Mapping[str, str] = field(default_factory=dict)
    """The classes that stand in for today's, by the protocol's name."""
    split_thinking: Callable[[str], tuple[str, str]] = thinking.split_thinking
    """Returns a text's answer and its thinking."""
    shuffles_moves: bool = False
    """Whether legal moves are shuffled unless the config says otherwise."""
    tells_competition_rules: bool = False
    """Whether the prompts of a whole game may state its competition rules."""
    skips_comments: bool = False
    """Whether `plain` tells an answer from the comments on other moves that stand around it."""
    mends_calls: bool = False
    """Whether a call's name loses a chat format's tokens, and a repeated id keeps its form."""
    returns_reasoning: bool = False
    """Whether reasoning in plain text goes back with tools, without the server asking for it."""
    words_mcp_calls: bool = False
    """Whether `repl` asks an MCP client for tool calls, and not for fenced blocks."""
    images: int = 3
    """The most board images in a call, unless the config says otherwise."""
    drops_images_together: bool = False
    """Whether old images are dropped seldom and many at once, so that a server's cache holds."""


_EDITIONS = {
    1: Edition(
        protocols={
            "repl": "agentarena.protocols.edition_1.parsing:FirstRepl",
            "plain": "agentarena.protocols.edition_1.parsing:FirstPlain",
            "tags": "agentarena.protocols.edition_1.parsing:FirstTags",
        },
        split_thinking=first_thinking.split_thinking,
    ),
    2: Edition(),
    NEWEST_EDITION: Edition(
        shuffles_moves=True,
        skips_comments=True,
        mends_calls=True,
        returns_reasoning=True,
        words_mcp_calls=True,
        images=40,
        drops_images_together=True,
        tells_competition_rules=True,
    ),
}


def get_edition(number: int) -> Edition:
    if number not in _EDITIONS:
        raise UserError(
            f"there is no edition {number} in this version of agentarena, "
            f"whose newest is {NEWEST_EDITION}"
        )
    return _EDITIONS[number]
