"""An agent of the OpenAI Agents SDK. The arena gives it a game, a prompt and a model."""

import asyncio
import os

from agents import Agent, Runner, set_tracing_disabled
from agents.mcp import MCPServerStreamableHttp


async def main() -> None:
    set_tracing_disabled(True)
    # A move's result waits for the opponent, which may take longer than the SDK's own 5 seconds.
    address = {"url": os.environ["ARENA_MCP_URL"], "timeout": 900, "sse_read_timeout": 900}
    async with MCPServerStreamableHttp(address, client_session_timeout_seconds=900) as arena:
        agent = Agent("player", model=os.environ["ARENA_MAIN_MODEL"], mcp_servers=[arena])
        await Runner.run(agent, os.environ["ARENA_PROMPT"], max_turns=1000)


asyncio.run(main())
