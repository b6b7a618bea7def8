"""What the agents other than Claude Code share, so that each is a thin adapter."""
