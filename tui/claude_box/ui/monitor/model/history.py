"""A session's log as the monitor shows it: its traffic, and one timeline of everything.

Lines become rows here without passing through `Event`, and kinds are compared as the log spells
them. A long log would otherwise take three times as long to open.
"""

import gc
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from sys import intern
from typing import Any

from claude_box.policy.events import Kind
from claude_box.policy.verdict import Verdict
from claude_box.ui.monitor.model.tail import Tail
from claude_box.ui.monitor.model.traffic import HostTraffic, Run, Traffic

MODEL = "model"
"""What the timeline calls a request to the model API."""

_KINDS = {kind.value: kind for kind in Kind}
_VERDICTS = {verdict.value: verdict for verdict in Verdict}
_PROXIED = frozenset(("connect", "http", "socks5", "transparent"))
_SESSION_ENDED = "the session ended"
_FIRST_ERROR = 400
_Entry = tuple[float, str, str, str, Verdict | None, str, int]
"""The fields of a `TimelineEntry`."""
_Route = tuple[HostTraffic, bool | None, str, str, str]
"""What many verdicts share: the host, whether rules apply to it, `what`, rule and reason."""


@dataclass(slots=True, eq=False)
class TimelineEntry:
    """An entry of the timeline. Equal ones that follow each other are folded.

    A connection's end has an entry only if it failed.
    """

    time: float
    kind: Kind
    what: str
    subject: str
    verdict: Verdict | None
    reason: str
    count: int


class EventHistory:
    def __init__(self, log: Path, session: str = "") -> None:
        self.traffic = Traffic(session)
        self.alerts: list[TimelineEntry] = []
        self.problem: str | None = None
        """Why the log cannot be read."""
        self._tail = Tail(log)
        self._timeline: list[TimelineEntry] = []
        self._unfolded: list[_Entry] = []
        self._routes: dict[tuple[object, ...], _Route] = {}

    @property
    def timeline(self) -> list[TimelineEntry]:
        """It is built only when it is looked at."""
        _fold(self._timeline, self._unfolded)
        self._unfolded.clear()
        return self._timeline

    @property
    def behind(self) -> bool:
        return self._tail.behind

    def read(self) -> bool:
        """Take in the next part of the log, and say whether anything changed."""
        # Rows form no cycles, so looking for some among them would only cost time.
        gc.disable()
        try:
            return self._read()
        finally:
            if self.behind:  # Put the new rows among the old objects, which are seldom scanned.
                gc.freeze()
                gc.unfreeze()
            gc.enable()

    def _read(self) -> bool:
        before, self.problem = self.problem, None
        try:
            lines = self._tail.read()
        except OSError as error:
            self.problem = error.strerror
            lines = []
        takers = {"egress": self._take_verdict, "egress_end": self._take_end}
        taker_of, take_other, parse_time = takers.get, self._take_other, datetime.fromisoformat
        for line in lines:
            try:
                taker_of(line["kind"], take_other)(line, parse_time(line["time"]).timestamp())
            except (KeyError, TypeError, ValueError, OverflowError):
                continue  # A foreign line.
        return bool(lines) or self.problem != before

    def _take_verdict(self, line: Any, time: float) -> None:
        get = line.get
        key = (get("host", ""), get("port", 0), get("via"), get("rule", ""), get("reason", ""))
        host, ruled, what, rule, reason = self._routes.get(key) or self._new_route(*key)
        verdict = _VERDICTS[line["verdict"]]
        request = f"{get('method', '')} {line['path']}" if "path" in line else ""
        count, connection = (
            (int(line["count"]), None) if "count" in line else (1, get("connection"))
        )
        self.traffic.decided(time, connection, host, verdict, rule, request, reason, count)
        if ruled is not None:
            host.ruled = ruled
        self._unfolded.append((time, "egress", what, host.destination, verdict, reason, count))

    def _new_route(self, name: str, port: int, via: str | None, rule: str, reason: str) -> _Route:
        """`intern` keeps one copy of each text, and refuses what is not text."""
        texts = intern(rule), intern(reason)
        ruled = rule != "local-address" if via in _PROXIED else None
        host = self.traffic.host(intern(name), int(port))
        route = (host, ruled, MODEL if via == "broker" else "net", *texts)
        self._routes[name, port, via, rule, reason] = route
        return route

    def _take_end(self, line: Any, time: float) -> None:
        get = line.get
        sent, received = int(get("sent", 0)), int(get("received", 0))
        reason, failed, what = "", False, "net"
        if "reason" in line:
            reason = intern(line["reason"])
            failed = bool(reason) and not received and reason != _SESSION_ENDED
        if get("via") == "broker":
            what = MODEL
            if (status := int(get("status", 0))) >= _FIRST_ERROR:
                failed, reason = True, reason or f"the model API answered {status}"
        if "count" in line:
            count = int(line["count"])
            host = self.traffic.host(intern(line["host"]), int(line["port"]))
            run: Run | None = self.traffic.summed_run(time, host)
        else:
            count, run = 1, self.traffic.close(line["connection"])
        if run:
            self.traffic.ended(time, run, sent, received, reason, count if failed else 0)
            if failed:
                subject = run.host.destination
                self._unfolded.append((time, "egress_end", what, subject, None, reason, count))

    def _take_other(self, line: Any, time: float) -> None:
        kind, get, verdict = intern(line["kind"]), line.get, None
        if kind == "tool":
            verdict = _VERDICTS[line["verdict"]]
            what, subject = line["tool"], get("detail") or get("path") or get("host", "")
        elif kind == "taint":
            what, subject = line["taint"], get("source", "")
        elif kind == "exit":
            what, subject = "exit", f"status {int(line['exit_code'])}"
        elif kind in _KINDS:
            what, subject = kind, get("path", "")
        else:
            return
        reason, count = intern(get("reason", "")), int(line["count"]) if "count" in line else 1
        entry = (time, kind, intern(what), intern(subject), verdict, reason, count)
        self._unfolded.append(entry)
        if kind == "alert":
            _fold(self.alerts, [entry])


def _fold(moments: list[TimelineEntry], entries: list[_Entry]) -> None:
    for time, kind, what, subject, verdict, reason, count in entries:
        last = moments[-1] if moments else None
        if (
            last
            and last.subject == subject
            and (last.what, last.verdict, last.reason) == (what, verdict, reason)
        ):
            last.time = time
            last.count += count
        elif kind == "egress_end" and count == 1 and last and _is_one_allow(last, what, subject):
            last.kind, last.verdict, last.reason = Kind.EGRESS_END, None, reason
        else:
            moments.append(TimelineEntry(time, _KINDS[kind], what, subject, verdict, reason, count))


def _is_one_allow(entry: TimelineEntry, what: str, subject: str) -> bool:
    return (entry.what, entry.subject, entry.verdict, entry.count) == (
        what,
        subject,
        Verdict.ALLOW,
        1,
    )
