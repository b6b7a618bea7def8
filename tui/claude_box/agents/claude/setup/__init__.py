"""The user's own hooks, MCP servers, plugins and settings: what they need, and which come along."""
