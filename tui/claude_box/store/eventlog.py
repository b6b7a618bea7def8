"""A session's append-only log: one JSON event to a line, written as it happens."""

import errno
import functools
import json
import os
import time
from collections.abc import Iterator
from dataclasses import fields, replace
from operator import attrgetter
from pathlib import Path

from claude_box import codec
from claude_box.policy.events import Event

FORMAT_VERSION = 1

_KEYS = ("time", *(field.name for field in fields(Event) if field.name != "time"))
_values_of = attrgetter(*_KEYS)


class EventLog:
    def __init__(self, path: Path) -> None:
        self._file = os.open(path, os.O_WRONLY | os.O_APPEND | os.O_CREAT, 0o600)

    @property
    def size(self) -> int:
        return os.fstat(self._file).st_size

    def emit(self, event: Event) -> None:
        """Append the event's whole line, or append nothing and raise OSError."""
        self.append(to_line(event))

    def append(self, lines: bytes) -> None:
        """Append all of the lines, or append nothing and raise OSError."""
        written = os.write(self._file, lines)
        if written < len(lines):
            self.cut_to(self.size - written)
            raise no_space()

    def cut_to(self, size: int) -> None:
        os.ftruncate(self._file, size)

    def close(self) -> None:
        os.close(self._file)


def no_space() -> OSError:
    """Return the error that a short write stands for."""
    return OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))


def now() -> str:
    """Return the present time, as `2026-01-31T14:02:11.204Z`."""
    seconds, milliseconds = divmod(time.time_ns() // 1_000_000, 1000)
    return f"{_to_the_second(seconds)}.{milliseconds:03}Z"


@functools.lru_cache(maxsize=1)
def _to_the_second(seconds: int) -> str:
    return time.strftime("%Y-%m-%dT%H:%M:%S", time.gmtime(seconds))


def stamped(event: Event) -> Event:
    """Give an event that has no time the present one."""
    return event if event.time else replace(event, time=now())


def values_of(event: Event) -> dict[str, object]:
    """Return what the event's line holds. Two are written for each connection, so this is quick."""
    pairs = zip(_KEYS, _values_of(event), strict=True)
    values = {key: value for key, value in pairs if value is not None}
    values["time"] = event.time or now()
    return values


def to_json(event: Event) -> str:
    """Return one line of printable ASCII, so that no value has a meaning to a terminal."""
    return json.dumps(values_of(event))


def to_line(event: Event) -> bytes:
    return (to_json(event) + "\n").encode()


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
