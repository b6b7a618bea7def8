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
from claude_box.ui.monitor.tail import Tail
from claude_box.ui.monitor.traffic import Traffic

_KINDS = {kind.value: kind for kind in Kind}
_VERDICTS = {verdict.value: verdict for verdict in Verdict}
_PROXIED = frozenset(("connect", "http", "socks5"))


@dataclass(slots=True, eq=False)
class Moment:
    """An entry of the timeline. Equal ones that follow each other are folded."""

    time: float
    kind: Kind
    what: str
    subject: str
    verdict: Verdict | None
    reason: str
    count: int


class History:
    def __init__(self, log: Path) -> None:
        self.traffic = Traffic()
        self.timeline: list[Moment] = []
        self.alerts: list[Moment] = []
        self.problem: str | None = None
        """Why the log cannot be read."""
        self._tail = Tail(log)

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
            gc.enable()

    def _read(self) -> bool:
        before, self.problem = self.problem, None
        try:
            lines = self._tail.read()
        except OSError as error:
            self.problem = error.strerror
            lines = []
        for line in lines:
            try:
                self._take(line)
            except (KeyError, TypeError, ValueError, OverflowError):
                continue  # A foreign line, or a kind from a later release.
        return bool(lines) or self.problem != before

    def _take(self, line: Any) -> None:
        """`intern` keeps one copy of each text, and refuses what is not text."""
        kind, get = line["kind"], line.get
        time = datetime.fromisoformat(line["time"]).timestamp()
        reason = intern(get("reason", ""))
        if kind == "egress_end":
            sent, received = int(get("sent", 0)), int(get("received", 0))
            self.traffic.ended(time, int(line["connection"]), sent, received, reason)
            return
        count = int(get("count", 1))
        verdict = None
        if kind == "egress":
            verdict = _VERDICTS[line["verdict"]]
            host = self.traffic.host(intern(get("host", "")), int(get("port", 0)))
            if get("via") in _PROXIED:
                host.ruled = get("rule") != "local-address"
            self.traffic.decided(time, get("connection"), host, verdict, reason, count)
            what, subject = "net", host.destination
        elif kind == "tool":
            verdict = _VERDICTS[line["verdict"]]
            what, subject = intern(line["tool"]), intern(get("path", get("host", "")))
        elif kind == "taint":
            what, subject = intern(line["taint"]), intern(get("source", ""))
        elif kind == "exit":
            what, subject = "exit", f"status {int(line['exit_code'])}"
        else:
            what, subject = intern(kind), intern(get("path", ""))
        self._add(Moment(time, _KINDS[kind], what, subject, verdict, reason, count))

    def _add(self, new: Moment) -> None:
        last = self.timeline[-1] if self.timeline else None
        if (
            last
            and last.subject == new.subject
            and (last.what, last.verdict, last.reason) == (new.what, new.verdict, new.reason)
        ):
            last.time = new.time
            last.count += new.count
            return
        self.timeline.append(new)
        if new.kind is Kind.ALERT:
            self.alerts.append(new)
