"""A session's append-only log: one JSON event to a line, written as it happens."""

import errno
import json
import os
from collections.abc import Iterator
from dataclasses import fields
from pathlib import Path
from typing import Any

from claude_box.policy.events import Event, Kind
from claude_box.policy.verdict import Verdict

FORMAT_VERSION = 1

_NAMES = tuple(each.name for each in fields(Event))
_NUMBERS = {"connection", "port", "status", "sent", "received", "count", "exit_code", "version"}
_TYPES = {name: int if name in _NUMBERS else str for name in _NAMES} | {"duration": int | float}


class EventLog:
    def __init__(self, path: Path) -> None:
        self._file = os.open(path, os.O_WRONLY | os.O_APPEND | os.O_CREAT, 0o600)

    def emit(self, event: Event) -> None:
        """Append the event's whole line, or append nothing and raise OSError."""
        line = (to_json(event) + "\n").encode()
        written = os.write(self._file, line)
        if written < len(line):
            os.ftruncate(self._file, os.fstat(self._file).st_size - written)
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    def close(self) -> None:
        os.close(self._file)


def to_json(event: Event) -> str:
    """Return one line of printable ASCII, so that no value has a meaning to a terminal."""
    values = {name: value for name in _NAMES if (value := getattr(event, name)) is not None}
    return json.dumps({"time": event.time, **values}).replace("\x7f", "\\u007f")


def parse_event(line: bytes | str) -> Event | None:
    """Return None for a damaged line. Keys from a later release are ignored."""
    try:
        values: dict[str, Any] = {
            name: value
            for name, value in json.loads(line).items()
            if name in _TYPES and isinstance(value, _TYPES[name])
        }
        if not all(isinstance(each, str) or abs(each) < 1 << 63 for each in values.values()):
            return None
        values["kind"] = Kind(values["kind"])
        if "verdict" in values:
            values["verdict"] = Verdict(values["verdict"])
        return Event(time=values.pop("time"), **values)
    except (ValueError, KeyError, AttributeError, RecursionError):
        return None


def read_events(path: Path) -> Iterator[Event]:
    with path.open("rb") as lines:
        yield from filter(None, map(parse_event, lines))
