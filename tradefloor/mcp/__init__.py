"""The simulator as an MCP server, for a model to study markets and to trade in them."""
