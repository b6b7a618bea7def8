"""What a supervisor asks of its checkpoint worker, and what it gets back."""

from enum import Enum, auto
from typing import NamedTuple

from claude_box.errors import ClaudeBoxError
from claude_box.policy.events import Event
from claude_box.store.record import ChangeCount
from claude_box.text import tilde


class Job(Enum):
    LOOK = auto()
    """Look for lost history and mass deletions."""
    TURN = auto()
    """Record the end of a turn."""
    END = auto()
    """Record the end of the session. It is the last job."""


class Outcome(NamedTuple):
    alerts: tuple[Event, ...] = ()
    changes: ChangeCount | None = None
    summary: tuple[str, ...] = ()
    """The lines for the exit summary."""
    failure: str | None = None
    """Why the job was not done."""


def why_it_failed(error: ClaudeBoxError | OSError) -> str:
    if isinstance(error, ClaudeBoxError):
        return error.lines[0]
    where = f": {tilde(error.filename)}" if isinstance(error.filename, str) else ""
    return f"{error.strerror or error}{where}"
