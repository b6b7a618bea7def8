"""From the bytes of a log to rows."""

import json
from dataclasses import fields

import pytest
from hypothesis import given
from hypothesis import strategies as st

from claude_box.policy.events import Event, Kind
from claude_box.store.eventlog import to_json
from claude_box.ui.monitor.model.history import EventHistory
from claude_box.ui.monitor.model.tail import CHUNK
from claude_box.ui.monitor.model.traffic import PERIODS
from tests.support.monitor import egress, egress_end, stamp, tool


def lines(*events):
    return "".join(to_json(event) + "\n" for event in events).encode()


def read_to_end(history):
    history.read()
    while history.behind:
        history.read()
    return history


@pytest.fixture
def history_of(tmp_path):
    def history_of(content):
        (tmp_path / "log").write_bytes(content)
        return read_to_end(EventHistory(tmp_path / "log"))

    return history_of


def runs(history):
    return [(run.host.name, run.verdict, run.count, run.open) for run in history.traffic.runs]


def test_repeats_fold_until_something_else_happens(history_of):
    denials = [egress(n, "a.test", "deny") for n in range(3)]
    flood = egress(None, "a.test", "deny", count=500)
    history = history_of(lines(*denials, egress(4, "b.test"), flood))
    assert runs(history) == [
        ("a.test", "deny", 3, 0),
        ("b.test", "allow", 1, 1),
        ("a.test", "deny", 500, 0),
    ]
    assert (history.traffic.allowed, history.traffic.denied) == (1, 503)
    assert [run.count for run in history.traffic.denials] == [503]


def test_requests_for_different_paths_do_not_fold(history_of):
    requests = (egress(n, "a.test", method="GET", path=p) for n, p in enumerate(("/a", "/a", "/b")))
    found = history_of(lines(*requests)).traffic.runs
    assert [(run.request, run.count) for run in found] == [("GET /a", 2), ("GET /b", 1)]


def test_a_tunnel_is_open_until_its_own_end(history_of):
    history = history_of(
        lines(egress(1, "a.test"), egress(2, "a.test"), egress(3, "b.test"), egress_end(1, 5, 70))
    )
    first, second = history.traffic.hosts
    assert (first.allowed, first.open, first.sent, first.received) == (2, 1, 5, 70)
    assert (second.open, second.received) == (1, 0)


def test_an_answer_ends_the_hold_and_counts_once(history_of):
    history = history_of(lines(egress(1, "a.test", "ask"), egress(1, "a.test")))
    assert runs(history) == [("a.test", "ask", 1, 0), ("a.test", "allow", 1, 1)]
    assert (history.traffic.allowed, history.traffic.hosts[0].open) == (1, 1)


def test_tunnel_that_is_cut_keeps_its_bytes(history_of):
    cut = egress(1, "a.test", "deny"), egress_end(1, 5, 70, reason="the user denied a.test")
    tunnel, denial = history_of(lines(egress(1, "a.test"), *cut)).traffic.runs
    assert (tunnel.open, tunnel.received, tunnel.ending) == (0, 70, "the user denied a.test")
    assert denial.verdict == "deny"


def test_traffic_of_a_long_session_keeps_its_total_and_order(history_of):
    events = []
    for n, at in enumerate((0, 3, 100_000)):
        events += [egress(n, "a.test", at=at), egress_end(n, 0, 10**n, at=at)]
    periods = history_of(lines(*events)).traffic.hosts[0].by_period
    assert list(periods.values()) == [11, 100]
    assert PERIODS // 2 <= max(periods) < PERIODS


def test_timeline_holds_every_kind_in_order(history_of):
    history = history_of(
        lines(
            Event(Kind.START),
            tool("Read", "/etc/shadow", "deny"),
            egress(1, "a.test"),
            egress_end(1, 1, 1),
            Event(Kind.TAINT, taint="secret", source="/workspace/.env"),
            Event(Kind.ALERT, path="/workspace/key", reason="a new private key"),
            Event(Kind.EXIT, exit_code=3),
        )
    )
    assert [(each.what, each.subject, each.verdict) for each in history.timeline] == [
        ("start", "", None),
        ("Read", "/etc/shadow", "deny"),
        ("net", "a.test:443", "allow"),
        ("secret", "/workspace/.env", None),
        ("alert", "/workspace/key", None),
        ("exit", "status 3", None),
    ]
    assert [alert.reason for alert in history.alerts] == ["a new private key"]


def test_half_written_line_appears_once_it_is_whole(tmp_path):
    log, line = tmp_path / "log", lines(egress(1, "a.test"))
    log.write_bytes(line[:40])
    history = read_to_end(EventHistory(log))
    assert runs(history) == []
    log.write_bytes(line)
    assert runs(read_to_end(history)) == [("a.test", "allow", 1, 1)]


@pytest.mark.parametrize(
    "bad",
    [
        b'{"time": "2026-01-31T1',
        b"",
        b"\xff\xfe\x00",
        b"[" * 100_000,
        b"x" * (3 * CHUNK),
        b'"text"',
        b"[1]",
        b'{"time": "2026-01-31T12:00:00Z", "kind": "from-a-later-release"}',
    ],
    ids=lambda bad: repr(bad[:12]),
)
def test_bad_line_costs_only_itself(history_of, bad):
    history = history_of(lines(egress(1, "a.test")) + bad + b"\n" + lines(egress(2, "b.test")))
    assert [host.name for host in history.traffic.hosts] == ["a.test", "b.test"]


ODD = st.none() | st.booleans() | st.integers() | st.floats() | st.text() | st.just([{}])
FIELDS = st.sampled_from([field.name for field in fields(Event) if field.name != "kind"])


@given(kind=st.sampled_from(Kind), odd=st.dictionaries(FIELDS, ODD, max_size=2))
def test_value_of_the_wrong_type_costs_only_its_line(history_of, kind, odd):
    usual = {"time": stamp(0), "connection": 1, "verdict": "allow", "host": "a.test", "port": 1}
    line = json.dumps({**usual, "kind": kind, **odd}).encode()
    history = history_of(lines(egress(1, "a.test")) + line + b"\n" + lines(egress(2, "b.test")))
    assert history.traffic.runs[-1].host.name == "b.test"


def test_log_longer_than_one_read_loses_nothing(history_of):
    content = lines(*(egress(n, f"h{n % 7}.test") for n in range(10_000)))
    assert len(content) > 2 * CHUNK
    assert len(history_of(content).traffic.runs) == 10_000


def test_missing_log_is_a_problem_until_it_appears(tmp_path):
    history = read_to_end(EventHistory(tmp_path / "log"))
    assert history.problem == "No such file or directory"
    (tmp_path / "log").touch()
    assert history.read()
    assert history.problem is None
