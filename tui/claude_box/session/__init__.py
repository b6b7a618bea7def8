"""One running session: its supervisor, tool policy, console and streams."""
