"""Serves a suite over stdio."""

import sys
from contextlib import redirect_stdout

import anyio
from mcp.server.stdio import stdio_server

from agentarena.agents.mcp.server import mcp_server
from agentarena.config.schema import Config
from agentarena.core.modes import get_mode
from agentarena.core.referee import QUERIES
from agentarena.integrations.mcp.session import Session
from agentarena.running.suite.progress import SuiteReport

_INSTRUCTIONS = (
    "You are to play a series of {game} games, and win as many as you can. Call start_game for "
    "the rules and the position, then play with the other tools, one call at a time. When a game "
    "is over, call start_game again, until it says that no game is left."
)


class _DisconnectedError(Exception):
    """The usual way for a sitting to end."""


async def serve(config: Config) -> SuiteReport:
    """Serve a suite until the client leaves. A mistake in the config is raised before that."""
    session = Session(config)
    halt = session.suite.halt
    async with anyio.create_task_group() as tasks:
        tasks.start_soon(session.run)
        with redirect_stdout(sys.stderr):  # Once it is serving, the SDK guards stdout itself.
            is_planned = await session.planned()
        if is_planned:
            # A query that no mode allows is not offered. It is the referee that refuses it.
            has_tools = any(get_mode(mode).has_tools for mode in config.modes)
            instructions = _INSTRUCTIONS.format(game=config.game)
            server = mcp_server(session, instructions, QUERIES if has_tools else ())
            async with stdio_server() as (incoming, outgoing):
                await server.run(incoming, outgoing, server.create_initialization_options())
        halt.request(_DisconnectedError())
    if halt.cause and not isinstance(halt.cause, _DisconnectedError):
        raise halt.cause
    return session.report
