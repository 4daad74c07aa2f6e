"""Protocols turn replies into commands, and events into text."""

from agentarena.core.errors import UserError, unknown_name
from agentarena.protocols.base import Protocol
from agentarena.protocols.plain import Plain
from agentarena.protocols.repl import Repl
from agentarena.protocols.tags import Tags

PROTOCOLS: dict[str, type[Protocol]] = {kind.name: kind for kind in (Repl, Tags, Plain)}


def protocol_class(name: str) -> type[Protocol]:
    if name not in PROTOCOLS:
        raise UserError(unknown_name("protocol", name, PROTOCOLS))
    return PROTOCOLS[name]
