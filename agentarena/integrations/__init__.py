"""Other programs: MCP clients and training libraries. Each is optional, and imported on use."""
