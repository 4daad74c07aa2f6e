"""The MCP server, on the official SDK over stdio."""

import sys
from contextlib import redirect_stdout
from importlib.metadata import version
from typing import Any

import anyio
from mcp import types
from mcp.server import Server, ServerRequestContext
from mcp.server.stdio import stdio_server
from pydantic import ValidationError

from agentarena.config.schema import Config
from agentarena.core.errors import unknown_name
from agentarena.core.modes import get_mode
from agentarena.core.referee import QUERIES
from agentarena.core.text import one_line
from agentarena.integrations.mcp import tools
from agentarena.integrations.mcp.session import NotRunError, Session
from agentarena.protocols.tool_definitions import Call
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
            server = _server(session)
            async with stdio_server() as (incoming, outgoing):
                await server.run(incoming, outgoing, server.create_initialization_options())
        halt.request(_DisconnectedError())
    if halt.cause and not isinstance(halt.cause, _DisconnectedError):
        raise halt.cause
    return session.report


def _server(session: Session) -> Server[Any]:
    has_tools = any(get_mode(mode).has_tools for mode in session.config.modes)
    # A query that no mode allows is not offered. It is the referee that refuses it.
    offered = [
        _describe(call) for name, call in tools.CALLS.items() if has_tools or name not in QUERIES
    ]

    async def list_tools(*_: object) -> types.ListToolsResult:
        return types.ListToolsResult(tools=offered)

    async def call_tool(
        _: ServerRequestContext[Any], request: types.CallToolRequestParams
    ) -> types.CallToolResult:
        try:
            if request.name not in tools.CALLS:
                names = (tool.name for tool in offered)
                raise NotRunError(f"Not run: {unknown_name('tool', one_line(request.name), names)}")
            text, is_error = await _carry_out(session, _read(request)), False
        except NotRunError as error:
            text, is_error = str(error), True
        return types.CallToolResult(content=[types.TextContent(text=text)], is_error=is_error)

    return Server(
        "agentarena",
        version=version("agentarena"),
        instructions=_INSTRUCTIONS.format(game=session.config.game),
        on_list_tools=list_tools,
        on_call_tool=call_tool,
    )


def _describe(call: type[Call]) -> types.Tool:
    tool = call.definition()
    schema = tool.parameters | {"additionalProperties": False}
    return types.Tool(name=tool.name, description=tool.description, input_schema=schema)


def _read(request: types.CallToolRequestParams) -> Call:
    try:
        return tools.CALLS[request.name].model_validate(request.arguments or {})
    except ValidationError as error:
        faults = (f"{'.'.join(map(str, fault['loc']))}: {fault['msg']}" for fault in error.errors())
        raise NotRunError(f"Not run: {one_line('; '.join(faults))}") from None


async def _carry_out(session: Session, call: Call) -> str:
    match call:
        case tools.StartGame():
            return await session.start_game()
        case tools.ShowProgress():
            return session.progress()
        case _:
            return await session.submit(call.command())
