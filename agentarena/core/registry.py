"""The table of protocols, each imported on first use, and the names that have a special use.

They stand here, below the protocols, since configs and modes need the names.
"""

import pkgutil
from collections.abc import Mapping
from typing import Any

from agentarena.core.errors import UserError, unknown_name

PROTOCOLS = {
    "repl": "agentarena.protocols.repl:Repl",
    "tools": "agentarena.protocols.tools:Tools",
    "tags": "agentarena.protocols.tags:Tags",
    "kit": "agentarena.protocols.kit:Kit",
    "plain": "agentarena.protocols.plain:Plain",
    "paper": "agentarena.protocols.paper:Paper",
}

DEFAULT_TASK = "endgame"
DATASET_TASK = "position"
"""The task whose cases `arena dataset` labels."""
COMMAND_PROTOCOL = "repl"
"""The protocol in which a person or an MCP client gives commands."""


def resolve(table: Mapping[str, str], kind: str, name: str) -> Any:
    """Return what a table's entry refers to. Raises `UserError` if there is no such entry."""
    if name not in table:
        raise UserError(unknown_name(kind, name, table))
    return pkgutil.resolve_name(table[name])


def is_published(protocol: str) -> bool:
    """Tell whether a protocol's messages are those of a published benchmark."""
    return protocol in PROTOCOLS and bool(resolve(PROTOCOLS, "protocol", protocol).is_published)
