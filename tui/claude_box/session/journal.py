"""Keeps a running session's log and record up to date, and sums the session up at its end."""

import asyncio
import contextlib
from collections import Counter
from collections.abc import Callable
from dataclasses import replace
from typing import Any

from claude_box.policy.events import Event, Kind
from claude_box.policy.verdict import Verdict
from claude_box.session.eventlog import EventLog
from claude_box.session.store import Record, Store
from claude_box.text import tilde

SAVE_SECONDS = 0.1
MAX_HOSTS = 1000
"""How many distinct hosts are remembered, of the allowed and of the denied."""
_SHOWN_HOSTS, _SHOWN_ALERTS = 5, 20


class Journal:
    def __init__(self, store: Store, record: Record, tell: Callable[[str], None]) -> None:
        """`tell` reaches the user at once. Raises OSError if the session cannot be recorded."""
        self.record = record
        self._store, self._tell = store, tell
        self._log = EventLog(record.log)
        self._counts: Counter[Verdict | None] = Counter()
        self._hosts: dict[Verdict | None, Counter[str]] = {each: Counter() for each in Verdict}
        self._alerts: list[str] = []
        self._log_failed = False
        self._saving: asyncio.TimerHandle | None = None
        store.save(record)

    def emit(self, event: Event) -> None:
        if event.kind is Kind.ALERT:
            self._alert(event.reason or "")
        try:
            self._log.emit(event)
        except OSError as error:
            if not self._log_failed:
                self._log_failed = True
                self._alert(
                    f"cannot write {tilde(self.record.log)}: {error.strerror}. Connections and"
                    " tool calls are refused until there is room."
                )
            raise
        if event.kind is Kind.EGRESS:
            self._counts[event.verdict] += event.count or 1
            hosts = self._hosts[event.verdict]
            if event.host and (event.host in hosts or len(hosts) < MAX_HOSTS):
                hosts[event.host] += event.count or 1
            self._save_soon()

    def note(self, event: Event) -> None:
        """For an event that gates nothing, so that a full disk need not stop its caller."""
        with contextlib.suppress(OSError):
            self.emit(event)

    def has_only_refused(self, host: str) -> bool:
        allowed = self._hosts[Verdict.ALLOW]
        never_allowed = host not in allowed and len(allowed) < MAX_HOSTS
        return never_allowed and host in self._hosts[Verdict.DENY]

    def update(self, **changes: Any) -> None:
        if any(getattr(self.record, name) != value for name, value in changes.items()):
            self.record = replace(self.record, **changes)
            self._save_soon()

    def save(self) -> None:
        if self._saving:
            self._saving.cancel()
            self._saving = None
        counts = self._counts
        self.record = replace(
            self.record, allowed=counts[Verdict.ALLOW], denied=counts[Verdict.DENY]
        )
        with contextlib.suppress(OSError):  # The log has the same trouble, and reports it.
            self._store.save(self.record)

    def close(self) -> None:
        self.save()
        self._log.close()

    def summary(self) -> list[str]:
        denied = self._hosts[Verdict.DENY]
        hosts = [host for host, _ in denied.most_common(_SHOWN_HOSTS)]
        if len(denied) > len(hosts):
            hosts.append(f"{len(denied) - len(hosts)} more")
        lines = [f"alert: {alert}" for alert in self._alerts]
        if self.record.alerts > len(self._alerts):
            lines.append(f"more alerts: claude-box logs {self.record.id}")
        lines += (f"tainted as {each.kind} by {each.source}" for each in self.record.taint[:3])
        lines.append(
            f"{self._counts[Verdict.ALLOW]} allowed, {self._counts[Verdict.DENY]} denied"
            + (f" ({', '.join(hosts)})" if hosts else "")
            + f"; log: {tilde(self.record.log)}"
        )
        return lines

    def _alert(self, reason: str) -> None:
        self.update(alerts=self.record.alerts + 1)
        if len(self._alerts) < _SHOWN_ALERTS:
            self._alerts.append(reason)
            self._tell(f"alert: {reason}")

    def _save_soon(self) -> None:
        if self._saving is None:
            self._saving = asyncio.get_running_loop().call_later(SAVE_SECONDS, self.save)
