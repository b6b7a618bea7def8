"""Events that wait for room in the log."""

import errno

import pytest
from hypothesis import given
from hypothesis import strategies as st

from claude_box.policy.events import Event, Kind
from claude_box.policy.verdict import Verdict
from claude_box.store.backlog import MAX_ALERT_BYTES, MAX_TRAFFIC_BYTES, Backlog, is_permission
from claude_box.store.eventlog import to_json


class LogWithRoom:
    def __init__(self):
        self.room, self.events = 0, []

    def emit(self, event):
        if not self.room:
            raise OSError(errno.ENOSPC, "full")
        self.room -= 1
        self.events.append(event)


@given(st.lists(st.integers(0, 3), max_size=20))
def test_events_are_written_once_and_in_order_however_room_returns(rooms):
    log = LogWithRoom()
    backlog = Backlog(log.emit)
    events = [Event(Kind.ALERT, reason=str(number)) for number in range(100)]
    for event in events:
        backlog.keep(event)
    for log.room in rooms:
        with pytest.raises(OSError, match="full"):
            backlog.flush()
    log.room = 1000
    backlog.flush()
    assert [event.reason for event in log.events] == [event.reason for event in events]


def test_a_flood_is_bounded_and_counted_and_displaces_no_taint_or_exit():
    log = LogWithRoom()
    backlog = Backlog(log.emit)
    for event in (
        Event(Kind.EGRESS, verdict=Verdict.DENY),
        Event(Kind.EGRESS_END, sent=3, received=5),
        Event(Kind.ALERT, rule="planted", reason="x" * 99),
    ):
        for _ in range(2000):
            backlog.keep(event)
    backlog.keep(Event(Kind.TAINT, taint="secret"))
    backlog.keep(Event(Kind.EXIT, exit_code=0))
    log.room = 10_000
    backlog.flush()
    *kept, taint, denials, ends, alerts, last = log.events
    assert (taint.kind, alerts.rule, last.kind) == (Kind.TAINT, "planted", Kind.EXIT)
    for summed in (denials, ends, alerts):
        assert sum(event.kind is summed.kind for event in kept) + summed.count == 2000
    assert sum(event.received or 0 for event in log.events) == 10_000
    size = sum(len(to_json(event)) + 1 for event in kept)
    assert MAX_ALERT_BYTES < size <= MAX_ALERT_BYTES + MAX_TRAFFIC_BYTES


def test_what_was_refused_for_want_of_a_log_is_not_logged_as_allowed_later():
    assert is_permission(Event(Kind.EGRESS, verdict=Verdict.ALLOW))
    assert is_permission(Event(Kind.ALERT, rule="floor-lifted"))
    assert not is_permission(Event(Kind.EGRESS, verdict=Verdict.DENY))
