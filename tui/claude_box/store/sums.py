"""Adds up events that are alike, so that one line with a `count` can stand for them all.

Sums wait in a file beside the log, in which each has a line that is rewritten in place. So an event
is on disk before it takes effect, the file stays small, and a killed session's sums can be found.

The file's first line is blank, except while its sums are being appended to the log. Then it has the
log's size before that, so that appending them again does not count them twice.
"""

import contextlib
import json
import os
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

from claude_box.policy.events import Event, Kind
from claude_box.policy.verdict import Verdict
from claude_box.store.eventlog import EventLog, no_space, now, read_events, to_line, values_of

OTHERS = "*"
"""The host or tool of a sum whose own there was no room to name."""

_TOTALS = ("sent", "received", "duration")
_DIGITS = 80
"""The room that a sum's line has for its numbers to grow."""
_HEAD = 24


def named(event: Event) -> Event:
    """Return what the event shares with those that it is summed with: a host, a tool, a verdict."""
    match event.kind:
        case Kind.EGRESS | Kind.EGRESS_END:
            return Event(
                event.kind,
                connection=0,
                verdict=event.verdict,
                host=event.host,
                port=event.port,
                rule=event.rule,
                reason=event.reason,
                via=event.via,
                method=event.method,
                address=event.address,
                status=event.status,
                detail=event.detail,
            )
        case Kind.TOOL if event.verdict is not Verdict.DENY:
            return replace(event, time="", count=None, path=None, detail=None)
    return replace(event, time="", count=None)


def unnamed(event: Event) -> Event:
    """As `named`, with nothing in it that a box can choose. So there are only a few of these."""
    match event.kind:
        case Kind.EGRESS_END:
            return Event(event.kind, connection=0, host=OTHERS, port=0)
        case Kind.EGRESS:
            shared = Event(event.kind, connection=0, verdict=event.verdict, host=OTHERS, port=0)
            return replace(shared, rule="flood", reason="other hosts, too many to list")
        case Kind.TOOL:
            shared = Event(event.kind, verdict=event.verdict, tool=OTHERS)
            return replace(shared, rule="flood", reason="other calls, too many to list")
    return Event(event.kind, rule=event.rule, reason=f"more {event.rule} alerts, too many to list")


def added(values: dict[str, Any], event: Event) -> dict[str, Any]:
    """Return the values of a sum's line, with the event counted in."""
    more: dict[str, Any] = {"time": event.time or now()}
    more["count"] = values.get("count", 0) + (event.count or 1)
    for key in _TOTALS:
        if (value := getattr(event, key)) is not None:
            more[key] = round(values.get(key, 0) + value, 3)
    return values | more


class _Line(NamedTuple):
    offset: int
    length: int
    values: dict[str, Any]


class Sums:
    """The sums that wait for a running session's log. Their file is made for the first."""

    def __init__(self, log: Path) -> None:
        self._path = _beside(log)
        self._file: int | None = None
        self._lines: dict[Event, _Line] = {}
        self._end = _HEAD

    def __bool__(self) -> bool:
        return bool(self._lines)

    def __contains__(self, shared: Event) -> bool:
        return shared in self._lines

    def add(self, shared: Event, event: Event) -> int:
        """Count the event in, or raise OSError. Returns how many bytes more the log may get."""
        if self._file is None:
            self._file = os.open(self._path, os.O_RDWR | os.O_CREAT, 0o600)
        if not self._lines:
            _write_head(self._file, None)
        old = self._lines.get(shared)
        values = added(old.values if old else values_of(shared), event)
        text = json.dumps(values).encode()
        offset, length = (old.offset, old.length) if old else (self._end, len(text) + _DIGITS)
        if os.pwrite(self._file, text.ljust(length - 1) + b"\n", offset) < length:
            os.ftruncate(self._file, self._end)
            raise no_space()
        self._lines[shared] = _Line(offset, length, values)
        if old:
            return 0
        self._end += length
        return length

    def move_to(self, log: EventLog) -> None:
        """Append them all, with the present time. Raises OSError, and then keeps them all."""
        if self._file is not None and self._lines:
            time = {"time": now()}
            lines = (json.dumps(line.values | time) + "\n" for line in self._lines.values())
            _move(self._file, "".join(lines).encode(), log)
            self._lines, self._end = {}, _HEAD

    def close(self) -> None:
        if self._file is not None:
            os.close(self._file)
            if not self._lines:
                with contextlib.suppress(OSError):
                    self._path.unlink()


def move_left_sums(log: Path) -> None:
    """Append the sums that a killed session left to its log. Raises OSError."""
    if not (path := _beside(log)).exists():
        return
    with path.open("r+b") as file, contextlib.closing(EventLog(log)) as opened:
        if (head := file.read(_HEAD).strip()).isdigit():
            opened.cut_to(min(int(head), opened.size))
        lines = b"".join(map(to_line, read_events(path)))
        _move(file.fileno(), b"\n" + lines if _is_torn(log) else lines, opened)
    path.unlink()


def _is_torn(log: Path) -> bool:
    with log.open("rb") as file:
        file.seek(max(file.seek(0, os.SEEK_END) - 1, 0))
        return file.read() not in (b"", b"\n")


def _beside(log: Path) -> Path:
    return log.with_name("sums.jsonl")


def _move(file: int, lines: bytes, log: EventLog) -> None:
    _write_head(file, log.size)
    try:
        log.append(lines)
    except OSError:
        _write_head(file, None)
        raise
    os.ftruncate(file, 0)


def _write_head(file: int, size: int | None) -> None:
    os.pwrite(file, f"{'' if size is None else size:{_HEAD - 1}}\n".encode(), 0)
