"""What the monitor asks of the app."""

from textual.message import Message


class NewSession(Message):
    """Open the launcher."""
