"""Serves a suite to an MCP client. Only `server` needs the `mcp` extra."""
