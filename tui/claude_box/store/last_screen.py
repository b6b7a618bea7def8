"""Stores an ended session's last screen and status, for a later `attach` or the monitor."""

import contextlib
import json
from typing import NamedTuple

from claude_box import codec
from claude_box.folders import write_atomically
from claude_box.store.record import Record

FORMAT_VERSION = 1
_NAME = "ending.json"


class LastScreen(NamedTuple):
    status: int
    summary: tuple[str, ...]
    screen: tuple[str, ...]
    unseen: str | None
    """All the output, if no terminal ever attached and it was short enough to keep."""
    version: int = 1
    """A file with no version has the first."""


def save_last_screen(record: Record, last: LastScreen) -> None:
    content = json.dumps(codec.encode(last._replace(version=FORMAT_VERSION), omit_defaults=True))
    with contextlib.suppress(OSError):  # On a full disk the record still has the status.
        write_atomically(record.folder / _NAME, content.encode(), sync=False)


def load_last_screen(record: Record) -> LastScreen | None:
    """Return None if there is none, or if it is damaged or of a later format."""
    try:
        last = codec.decode(LastScreen, json.loads((record.folder / _NAME).read_bytes()))
    except (OSError, ValueError, RecursionError):
        return None
    return last if last.version == FORMAT_VERSION else None
