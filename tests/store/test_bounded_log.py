"""Whatever a box does, its log grows by the rule, and every reader gets the exact totals."""

import contextlib
import os
import re
from collections import Counter
from dataclasses import replace
from itertools import count
from unittest import mock

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from claude_box.cli.output.logformats import squid_lines, text_lines
from claude_box.policy.events import Event, Kind
from claude_box.policy.verdict import Verdict
from claude_box.store.bounded_log import (
    ALLOWANCES,
    BYTES_AN_HOUR,
    KEPT_FOR_SUMS,
    SUM_SECONDS,
    BoundedLog,
    Sort,
)
from claude_box.store.eventlog import no_space, read_events
from claude_box.store.record import State
from claude_box.ui.monitor.model.history import EventHistory

SMALL = dict.fromkeys(Sort, KEPT_FOR_SUMS + 3000)
ALLOW, ASK, DENY = Verdict.ALLOW, Verdict.ASK, Verdict.DENY
_sessions = count()


class Box:
    """Makes events as a gateway would, with a clock of its own, and keeps the true totals."""

    def __init__(self, stage, allowances=SMALL):
        self.stage, self.record = stage, stage.session(f"s{next(_sessions)}")
        self.now, self.numbers, self.open, self.events = 0, count(1), [], []
        self.log = BoundedLog(self.record.log, allowances, lambda: self.now)

    def emit(self, kind, **values):
        self.log.emit(event := Event(kind, **values))
        self.events.append(event)

    def connect(self, name, *verdicts):
        flow = {"connection": next(self.numbers), "host": f"{name}.test", "port": 443}
        for verdict in verdicts:
            self.emit(Kind.EGRESS, verdict=verdict, via="connect", path=f"/{flow}", **flow)
        if ALLOW in verdicts:
            self.open.append(flow)

    def close_all(self):
        while self.open:
            flow = self.open.pop()
            self.emit(Kind.EGRESS_END, sent=7, received=flow["connection"], duration=0.1, **flow)

    def do(self, what, name):
        if what == "alert":
            self.emit(Kind.ALERT, rule="planted", path=name, reason="it runs on the host")
        elif isinstance(what, Verdict):
            self.emit(Kind.TOOL, tool=name, verdict=what, detail=name * 9)
        else:
            self.connect(name, *what)

    def wait(self, seconds):
        self.now += seconds
        self.log.write_sums()

    def kill(self):
        """Returns the record as the next command finds it."""
        self.log.close()
        self.stage.lose(self.record)
        return self.stage.store.get(self.record.id)

    @property
    def logged(self):
        return list(read_events(self.record.log))


def totals(events):
    found = Counter()
    for event in events:
        found[event.kind, event.verdict] += event.count or 1
        found.update(sent=event.sent or 0, received=event.received or 0)
    return found


DEEDS = ((ALLOW,), (DENY,), (ASK, ALLOW), (ASK, DENY), (ALLOW, DENY), ALLOW, DENY, "alert")
BURSTS = st.tuples(
    st.sampled_from(DEEDS),
    st.sampled_from((1, 20, 300)),
    st.sampled_from((1, 3, 1000)),
    st.booleans(),
    st.sampled_from((None, None, SUM_SECONDS, 600)),
)


@settings(max_examples=30)
@given(st.lists(BURSTS, max_size=8), st.booleans())
def test_every_reader_has_exact_totals_whether_the_session_exits_or_is_killed(stage, bursts, exits):
    box = Box(stage)
    for what, times, names, closes, pause in bursts:
        for number in range(times):
            box.do(what, f"name{number % names}")
        if closes:
            box.close_all()
        if pause:
            box.wait(pause)
    box.close_all()
    if exits:
        box.emit(Kind.EXIT, exit_code=0)
    record, true, logged = box.kill(), totals(box.events), box.logged
    assert totals(logged) == true
    assert not exits or logged[-1].kind is Kind.EXIT
    assert sorted(os.listdir(record.folder)) == ["events.jsonl", "lock", "session.json"]
    counts = true[Kind.EGRESS, ALLOW], true[Kind.EGRESS, DENY], true[Kind.ALERT, None]
    assert (record.allowed, record.denied, record.alerts) == counts
    assert stage.store.get(record.id) == record and record.state is State.LOST

    history = EventHistory(record.log)
    while history.behind:
        history.read()
    traffic, alerts = history.traffic, sum(alert.count for alert in history.alerts)
    assert (traffic.allowed, traffic.denied, alerts) == counts
    for rows in (traffic.hosts, traffic.runs):
        assert sum(row.received for row in rows) == true["received"]
        assert not any(row.open for row in rows)
    assert sum(int(line.split()[4]) for line in squid_lines(logged)) == true["received"]
    shown = re.findall(r"received ([\d,]+) B", "\n".join(text_lines(logged)))
    assert sum(int(each.replace(",", "")) for each in shown) == true["received"]


@pytest.mark.parametrize("what", DEEDS[:3] + DEEDS[5:], ids=str)
@pytest.mark.parametrize("names", [1, 10**9])
def test_an_endless_flood_grows_the_log_by_its_allowance_alone(stage, what, names):
    box = Box(stage)
    for number in range(2000):
        box.do(what, f"name{number % names}")
        box.close_all()
        if number % 50 == 49:
            box.wait(SUM_SECONDS)
    most = SMALL[Sort.ALERT] + BYTES_AN_HOUR * box.now / 3600
    assert box.record.log.stat().st_size <= most
    assert totals(box.logged) == totals(box.events)


def test_a_flood_to_one_host_hides_no_other_host_and_no_denial(stage):
    box = Box(stage)
    for number in range(1000):
        box.connect("busy", ALLOW)
        box.close_all()
        if number % 200 == 199:
            box.connect(f"rare{number}", ALLOW)
            box.connect(f"denied{number}", DENY)
            box.wait(SUM_SECONDS)
    assert {event.host for event in box.logged} == {event.host for event in box.events}
    denials = [replace(event, time="") for event in box.logged if event.verdict is DENY]
    assert denials == [event for event in box.events if event.verdict is DENY]
    assert len(box.logged) < 100


def test_a_busy_working_day_has_a_line_for_everything(stage):
    box = Box(stage, ALLOWANCES)
    for number in range(5000):
        box.connect("packages", ALLOW)
        box.do(ALLOW, "Bash")
        if number % 1000 == 999:
            box.close_all()
    assert [replace(event, time="") for event in box.logged] == box.events


@pytest.mark.parametrize("written", [0, 0.5, 1])
def test_a_kill_while_sums_are_written_counts_nothing_twice(stage, written):
    box, write = Box(stage), os.write

    def die_in(file, lines):
        write(file, lines[: int(len(lines) * written)])
        raise SystemExit

    for number in range(100):
        box.connect(f"name{number % 5}", DENY)
    with mock.patch("os.write", die_in), pytest.raises(SystemExit):
        box.wait(SUM_SECONDS)
    assert box.kill().denied == 100
    assert totals(box.logged) == totals(box.events)


def test_on_a_full_disk_an_event_is_refused_or_counted_and_sums_wait(stage):
    box = Box(stage)
    for _ in range(100):
        box.connect("busy", ALLOW)
    with mock.patch("os.write", side_effect=no_space()), pytest.raises(OSError):
        box.wait(0)
    with mock.patch("os.pwrite", return_value=0), contextlib.suppress(OSError):
        box.connect("new", ALLOW)
    box.connect("denied", DENY)
    record = box.kill()
    assert (record.allowed, record.denied) == (100, 1)
