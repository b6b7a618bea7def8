"""What the monitor asks of the app."""

from dataclasses import dataclass

from textual.message import Message

from claude_box.store.record import Record


class NewSession(Message):
    """Open the launcher."""


@dataclass
class AttachSession(Message):
    """Give the terminal to this session until the user detaches."""

    record: Record
