"""The errors of an agent that the CLI and the TUI answer with an offer of their own."""

from claude_box.errors import BoxError


class NoCredential(BoxError):
    """The agent has no key, token or login with which to reach its model."""
