"""Holds the events that could not be written to the log, until there is room for them."""

from collections import Counter, deque
from dataclasses import replace
from typing import Any

from claude_box.policy.events import Emit, Event, Kind
from claude_box.policy.verdict import Verdict
from claude_box.store.eventlog import stamped, to_line
from claude_box.store.sums import added, unnamed

MAX_ALERT_BYTES = 64 << 10
MAX_TRAFFIC_BYTES = 16 << 10
"""For denials and closed connections. They have their own limit, so they displace no alert."""

_LIMITS = {"alerts": MAX_ALERT_BYTES, "traffic": MAX_TRAFFIC_BYTES}
_GROUPS = {Kind.ALERT: "alerts", Kind.EGRESS: "traffic", Kind.EGRESS_END: "traffic"}
"""Other kinds need no limit: a session has one exit, and its sources of taint are bounded."""
_WIDENING_ALERTS = ("taint-cleared", "floor-lifted")


def is_permission(event: Event) -> bool:
    """Whether the event lets something go ahead. If it cannot be logged, that does not happen."""
    if event.kind is Kind.EGRESS:
        return event.verdict is not Verdict.DENY
    return event.kind in (Kind.START, Kind.TOOL) or event.rule in _WIDENING_ALERTS


class Backlog:
    def __init__(self, emit: Emit) -> None:
        self._emit = emit
        self._events: deque[Event] = deque()
        self._bytes: Counter[str] = Counter()
        self._sums: dict[Event, dict[str, Any]] = {}

    def keep(self, event: Event) -> None:
        """Queue the event, or only add it to a sum if its group is over the limit."""
        event = stamped(event)
        if group := _GROUPS.get(event.kind):
            if self._bytes[group] + len(to_line(event)) > _LIMITS[group]:
                shared = unnamed(event)
                self._sums[shared] = added(self._sums.get(shared, {}), event)
                return
        elif event.kind is Kind.EXIT:  # The exit stays the last event.
            self._queue_sums()
        self._queue(event)

    def flush(self) -> None:
        """Write all that is queued, in order. Raises OSError, and keeps what was not written."""
        while self._events or self._sums:
            if not self._events:
                self._queue_sums()
            self._emit(self._events[0])
            event = self._events.popleft()
            if group := _GROUPS.get(event.kind):
                self._bytes[group] -= len(to_line(event))

    def _queue(self, event: Event) -> None:
        self._events.append(event)
        if group := _GROUPS.get(event.kind):
            self._bytes[group] += len(to_line(event))

    def _queue_sums(self) -> None:
        for shared, totals in self._sums.items():
            self._queue(replace(shared, **totals))
        self._sums.clear()
