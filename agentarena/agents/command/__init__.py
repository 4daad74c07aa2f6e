"""Any program as an agent: it is started for each trial, and plays over MCP."""
