"""A session's append-only log: one JSON event to a line, written as it happens."""

import errno
import json
import os
import time
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from claude_box import codec
from claude_box.policy.events import Event

FORMAT_VERSION = 1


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


def stamped(event: Event) -> Event:
    """Give an event that has no time the present one, as `2026-01-31T14:02:11.204Z`."""
    if event.time:
        return event
    seconds, milliseconds = divmod(time.time_ns() // 1_000_000, 1000)
    now = time.strftime("%Y-%m-%dT%H:%M:%S", time.gmtime(seconds))
    return replace(event, time=f"{now}.{milliseconds:03}Z")


def to_json(event: Event) -> str:
    """Return one line of printable ASCII, so that no value has a meaning to a terminal."""
    event = stamped(event)
    values = codec.encode(event, omit_defaults=True)
    return json.dumps({"time": event.time, **values}).replace("\x7f", "\\u007f")


def parse_event(line: bytes | str) -> Event | None:
    """Parse a line, or return None if it is damaged. Unknown and mistyped keys are ignored."""
    try:
        values = json.loads(line)
        event = codec.decode(Event, values, numbers=codec.INT64, lenient=True)
    except (ValueError, RecursionError):
        return None
    # `time` has a default, but a stored event must have its own.
    return event if event.time == values.get("time") else None


def read_events(path: Path) -> Iterator[Event]:
    with path.open("rb") as lines:
        yield from filter(None, map(parse_event, lines))
