"""Protocols turn replies into commands, and events into text."""

from agentarena.core.errors import UserError, unknown_name
from agentarena.protocols.base import Protocol
from agentarena.protocols.plain import Plain
from agentarena.protocols.repl import Repl

PROTOCOLS: dict[str, type[Protocol]] = {Repl.name: Repl, Plain.name: Plain}


def protocol_class(name: str) -> type[Protocol]:
    if name not in PROTOCOLS:
        raise UserError(unknown_name("protocol", name, PROTOCOLS))
    return PROTOCOLS[name]
