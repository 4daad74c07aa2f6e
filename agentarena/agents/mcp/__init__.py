"""Serves a game to an MCP client. Only `server` needs the `mcp` extra."""
