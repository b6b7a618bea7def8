"""Attaches the user's terminal to a session, and says how to go back after a detach."""

from claude_box.control import client
from claude_box.control.messages import Exited
from claude_box.session.logout import logout_notes
from claude_box.store.record import Record
from claude_box.text import say


def attach_terminal(record: Record) -> int:
    """Return the session's exit status, or 0 after a detach."""
    end = client.attach(record)
    if isinstance(end, Exited):
        return end.status
    say(
        f"detached from {record.name}" + (f": {end.reason}" if end.reason else ""),
        f"It is still running. Go back with: claude-box attach {record.name}",
        *logout_notes(record),
    )
    return 0
