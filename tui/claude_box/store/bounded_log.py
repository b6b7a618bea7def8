"""Bounds how fast a session's log grows, and loses no count and no byte of traffic in doing so.

Each sort of event has an allowance of bytes, which it regains at `BYTES_AN_HOUR`. So a flood of
one sort takes nothing from another.

    what is left of the allowance    what the event gets
    more than `KEPT_FOR_SUMS`        a line of its own
    anything                         a place in the sum for its host, tool or alert
    nothing                          the same if that sum exists, or else a place among the others

A connection that has a line of its own gets one for its end too. Starts, exits and taint are never
summed, because a session has few.
"""

import time
from collections.abc import Callable
from enum import Enum, auto
from pathlib import Path

from claude_box.policy.events import Event, Kind
from claude_box.policy.verdict import Verdict
from claude_box.store.eventlog import EventLog, to_line
from claude_box.store.sums import Sums, named, unnamed


class Sort(Enum):
    CONNECTION = auto()
    DENIED_CONNECTION = auto()
    CALL = auto()
    DENIED_CALL = auto()
    ALERT = auto()


ALLOWANCES = {
    Sort.CONNECTION: 8 << 20,
    Sort.DENIED_CONNECTION: 160 << 10,
    Sort.CALL: 8 << 20,
    Sort.DENIED_CALL: 1 << 20,
    Sort.ALERT: 1 << 20,
}
BYTES_AN_HOUR = 1 << 20
KEPT_FOR_SUMS = 32 << 10
SUM_SECONDS = 5.0
"""How long a sum waits for more before it is written."""

_DEPOSIT = 512
"""Held back for an open connection's end, so that many ends at once leave room to name hosts."""
_SORTS = {
    (Kind.EGRESS, False): Sort.CONNECTION,
    (Kind.EGRESS_END, False): Sort.CONNECTION,
    (Kind.EGRESS, True): Sort.DENIED_CONNECTION,
    (Kind.TOOL, False): Sort.CALL,
    (Kind.TOOL, True): Sort.DENIED_CALL,
    (Kind.ALERT, False): Sort.ALERT,
}


class _Allowance:
    def __init__(self, most: int, now: float) -> None:
        self.left: float = most
        self._most, self._renewed = most, now

    def renew(self, now: float) -> None:
        regained = (now - self._renewed) * BYTES_AN_HOUR / 3600
        self.left, self._renewed = min(self.left + regained, self._most), now


class BoundedLog:
    def __init__(
        self,
        path: Path,
        allowances: dict[Sort, int] = ALLOWANCES,
        clock: Callable[[], float] = time.monotonic,
    ) -> None:
        self._log, self._sums, self._clock = EventLog(path), Sums(path), clock
        by_sort = {sort: _Allowance(most, clock()) for sort, most in allowances.items()}
        self._allowances = {key: by_sort[sort] for key, sort in _SORTS.items()}
        self._connections = by_sort[Sort.CONNECTION]
        self._open: dict[int | None, Verdict | None] = {}
        """The held and the open connections that have a line of their own."""

    @property
    def has_sums(self) -> bool:
        """Whether `write_sums` is due, after `SUM_SECONDS`."""
        return bool(self._sums)

    def emit(self, event: Event) -> None:
        """Put the event on disk, by itself or in a sum. Raises OSError, and then has not."""
        allowance = self._allowances.get((event.kind, event.verdict is Verdict.DENY))
        if allowance is None:
            if event.kind is Kind.EXIT:
                self.write_sums()
            return self._log.emit(event)
        allowance.renew(self._clock())
        if event.connection in self._open:
            return self._list(event, self._connections)
        if allowance.left > KEPT_FOR_SUMS and event.kind is not Kind.EGRESS_END:
            return self._list(event, allowance)
        shared = named(event)
        if allowance.left <= 0 and shared not in self._sums:
            shared = unnamed(event)
        allowance.left -= self._sums.add(shared, event)
        return None

    def write_sums(self) -> None:
        """Raises OSError, and a later call tries again."""
        self._sums.move_to(self._log)

    def close(self) -> None:
        self._sums.close()
        self._log.close()

    def _list(self, event: Event, allowance: _Allowance) -> None:
        line = to_line(event)
        self._log.append(line)
        allowance.left -= len(line)
        if not (number := event.connection):
            return
        before = self._open.get(number)
        if event.verdict is Verdict.ALLOW or event.verdict is Verdict.ASK:
            self._open[number] = event.verdict
            allowance.left -= 0 if before else _DEPOSIT
        # An open connection that is cut gets a denial first, and then its end.
        elif before is Verdict.ASK or event.kind is Kind.EGRESS_END:
            del self._open[number]
            allowance.left += _DEPOSIT
