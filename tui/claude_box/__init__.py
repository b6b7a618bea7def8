"""Run Claude Code with permission prompts off, inside a box that makes this safe."""

__version__ = "0.1.0"
