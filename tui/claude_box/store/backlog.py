"""Holds the events that could not be written to the log, until there is room for them."""

from collections import Counter, deque

from claude_box.policy.events import Event, Kind
from claude_box.policy.verdict import Verdict
from claude_box.store.eventlog import EventLog, stamped, to_json

MAX_ALERT_BYTES = 64 << 10
MAX_TRAFFIC_BYTES = 16 << 10
"""For denials and closed connections. They have their own limit, so they displace no alert."""

_LIMITS = {"alerts": MAX_ALERT_BYTES, "connection events": MAX_TRAFFIC_BYTES}
_GROUPS = {
    Kind.ALERT: "alerts",
    Kind.EGRESS: "connection events",
    Kind.EGRESS_END: "connection events",
}
"""Other kinds need no limit: a session has one exit, and its sources of taint are bounded."""
_WIDENING_ALERTS = ("taint-cleared", "floor-lifted")


def is_permission(event: Event) -> bool:
    """Whether the event lets something go ahead. If it cannot be logged, that does not happen."""
    if event.kind is Kind.EGRESS:
        return event.verdict is not Verdict.DENY
    return event.kind in (Kind.START, Kind.TOOL) or event.rule in _WIDENING_ALERTS


class Backlog:
    def __init__(self, log: EventLog) -> None:
        self._log = log
        self._events: deque[Event] = deque()
        self._bytes: Counter[str] = Counter()
        self._dropped: Counter[str] = Counter()

    def keep(self, event: Event) -> None:
        """Queue the event, or only count it if its group is over the limit."""
        event = stamped(event)
        if group := _GROUPS.get(event.kind):
            size = len(to_json(event)) + 1
            if self._bytes[group] + size > _LIMITS[group]:
                self._dropped[group] += 1
                return
            self._bytes[group] += size
        if event.kind is Kind.EXIT and self._dropped:  # The exit stays the last event.
            self._events.append(self._count_of_dropped())
            self._dropped.clear()
        self._events.append(event)

    def flush(self) -> None:
        """Write all that is queued, in order. Raises OSError, and keeps what was not written."""
        while self._events:
            self._log.emit(self._events[0])
            event = self._events.popleft()
            if group := _GROUPS.get(event.kind):
                self._bytes[group] -= len(to_json(event)) + 1
        if self._dropped:
            self._log.emit(self._count_of_dropped())
            self._dropped.clear()

    def _count_of_dropped(self) -> Event:
        lost = " and ".join(f"{count:,} {group}" for group, count in self._dropped.items())
        reason = f"{lost} were not kept while the log could not be written"
        total = self._dropped.total()
        return stamped(Event(Kind.ALERT, rule="events-dropped", reason=reason, count=total))
