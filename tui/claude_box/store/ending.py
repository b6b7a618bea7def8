"""What is kept of a terminal once its session has ended: the status and the last screen."""

import contextlib
import json
from dataclasses import dataclass
from typing import TYPE_CHECKING

from claude_box.folders import write_atomically
from claude_box.store.record import Record

if TYPE_CHECKING:
    from claude_box.session.console.console import Console

_NAME = "ending.json"


@dataclass(frozen=True)
class Ending:
    status: int
    summary: list[str]
    screen: list[str]
    unseen: str | None
    """All the output, if no terminal ever attached and it was short enough to keep."""


def save_ending(record: Record, console: "Console") -> None:
    if console.exit is None:
        return
    unseen = None if console.backlog is None else console.backlog.decode()
    ending = Ending(console.exit.status, list(console.exit.summary), console.lines(), unseen)
    with contextlib.suppress(OSError):  # On a full disk the record still has the status.
        write_atomically(record.folder / _NAME, json.dumps(vars(ending)).encode(), sync=False)


def load_ending(record: Record) -> Ending | None:
    try:
        return Ending(**json.loads((record.folder / _NAME).read_bytes()))
    except (OSError, ValueError, TypeError):
        return None
