"""Keeps a running session's log and record up to date, and sums the session up at its end."""

import asyncio
import contextlib
import time
from collections import Counter
from collections.abc import Callable
from dataclasses import replace
from typing import Any

from claude_box.policy.events import Event, Kind
from claude_box.policy.taint import Taint
from claude_box.policy.verdict import Verdict
from claude_box.session.refusals import Refusals
from claude_box.store.backlog import MAX_ALERT_BYTES, MAX_TRAFFIC_BYTES, Backlog, is_permission
from claude_box.store.bounded_log import SUM_SECONDS, BoundedLog
from claude_box.store.record import EndReason, Record, State, at_rest, encode
from claude_box.store.reserve import Reserve
from claude_box.store.sessions import Store
from claude_box.text import tilde

SAVE_SECONDS = 0.1
RETRY_SECONDS = 1.0
"""How often a failed write of the log or the record is tried again."""
MAX_HOSTS = 1000
"""How many distinct hosts are remembered, of the allowed and of the denied."""
_SHOWN_HOSTS, _SHOWN_ALERTS = 5, 20
_RESERVED = MAX_ALERT_BYTES + MAX_TRAFFIC_BYTES + (56 << 10)
"""Room for a full backlog, with the sums, the taint, the exit and the growth of the record."""


class Journal:
    def __init__(self, store: Store, record: Record, tell: Callable[[str], None]) -> None:
        """Open the log and save the record, or raise OSError. `tell` shows the user a line."""
        self.record = record
        self._store, self._tell = store, tell
        self._reserve = Reserve(record.reserve, _RESERVED + len(encode(record)))
        store.save(record)
        self._saved = record
        self._log = BoundedLog(record.log)
        self._backlog = Backlog(self._log.emit)
        self._counts: Counter[Verdict | None] = Counter()
        self._hosts: dict[Verdict | None, Counter[str]] = {each: Counter() for each in Verdict}
        self._alerts: list[str] = []
        self.refusals = Refusals(record.id)
        self._log_failed = False
        self.before_save: list[Callable[[], None]] = []
        """Each is called before the record is written, and may raise OSError to be called again."""
        self.after_save: Callable[[], None] = lambda: None
        self._saving: asyncio.TimerHandle | None = None
        self._summing: asyncio.TimerHandle | None = None

    def emit(self, event: Event) -> None:
        """Log an event, or raise OSError. After a failure it is queued, unless it grants access."""
        if event.kind is Kind.ALERT:
            self._show_alert(event.reason or "")
        try:
            self._backlog.flush()
            self._log.emit(event)
        except OSError as error:
            self._report_log_failure(error)
            if not is_permission(event):
                self._backlog.keep(event)
                self._count(event)
            self._save_in(RETRY_SECONDS)
            raise
        self._count(event)
        self._sum_later()

    def note(self, event: Event) -> None:
        """Log an event now or when there is room, for a caller that goes on in either case."""
        with contextlib.suppress(OSError):
            self.emit(event)

    def alert(self, rule: str, reason: str, path: str | None = None) -> None:
        self.note(Event(Kind.ALERT, rule=rule, reason=reason, path=path))

    def has_only_refused(self, host: str) -> bool:
        allowed = self._hosts[Verdict.ALLOW]
        never_allowed = host not in allowed and len(allowed) < MAX_HOSTS
        return never_allowed and host in self._hosts[Verdict.DENY]

    def update(self, **changes: Any) -> None:
        if any(getattr(self.record, name) != value for name, value in changes.items()):
            self.record = replace(self.record, **changes)
            self._save_in(SAVE_SECONDS)

    def save(self) -> None:
        """Write the record and the backlog now. If that fails, it is tried again later."""
        self._copy_counts()
        has_failed = False
        for write in (self._backlog.flush, *self.before_save, self._save_record):
            try:
                write()
            except OSError:
                has_failed = True
        self._cancel_save()
        if has_failed:
            self._save_in(RETRY_SECONDS)
        self._sum_later()  # The backlog may have gone into sums.
        self.after_save()

    def record_exit(self, status: int, end_reason: EndReason | None, reason: str | None) -> None:
        """Write the `exit` event and the final record, in the reserved space if need be."""
        self.save()  # The day's tokens are complete when the session is seen to have ended.
        self.note(Event(Kind.EXIT, exit_code=status, rule=end_reason, reason=reason))
        self.update(state=State.EXITED, exit_code=status, end_reason=end_reason, ended=time.time())
        self.record = at_rest(self.record)
        self._copy_counts()
        with contextlib.suppress(OSError):
            self._reserve.spend_on(self.record.file, encode(self.record))
            self._saved = self.record
        self._reserve.release()
        self.save()

    def close(self) -> None:
        self.save()
        self._write_sums()
        for timer in filter(None, (self._saving, self._summing)):
            timer.cancel()
        self._log.close()

    def summary(self) -> list[str]:
        denied = self._hosts[Verdict.DENY]
        hosts = [host for host, _ in denied.most_common(_SHOWN_HOSTS)]
        if len(denied) > len(hosts):
            hosts.append(f"{len(denied) - len(hosts)} more")
        lines = [f"alert: {alert}" for alert in self._alerts]
        if self.record.alerts > len(self._alerts):
            lines.append(f"more alerts: claude-box logs {self.record.id}")
        lines += map(self._describe_taint, self.record.taint[:3])
        lines.append(
            f"{self._counts[Verdict.ALLOW]} allowed, {self._counts[Verdict.DENY]} denied"
            + (f" ({', '.join(hosts)})" if hosts else "")
            + f"; log: {tilde(self.record.log)}"
        )
        return lines

    def _save_record(self) -> None:
        if self.record != self._saved:
            self._store.save(self.record)
            self._saved = self.record

    def _describe_taint(self, taint: Taint) -> str:
        if taint.certain:
            return f"tainted as {taint.kind} by {taint.source}"
        return (
            f"{taint.source} may have been read, so the session is tainted as {taint.kind}; "
            f"`claude-box untaint {self.record.id}` clears that"
        )

    def _count(self, event: Event) -> None:
        self.refusals.see(event)
        if event.kind is Kind.EGRESS:
            self._counts[event.verdict] += 1
            hosts = self._hosts[event.verdict]
            if event.host and (event.host in hosts or len(hosts) < MAX_HOSTS):
                hosts[event.host] += 1
            self._save_in(SAVE_SECONDS)

    def _copy_counts(self) -> None:
        allowed, denied = self._counts[Verdict.ALLOW], self._counts[Verdict.DENY]
        self.record = replace(self.record, allowed=allowed, denied=denied)

    def _report_log_failure(self, error: OSError) -> None:
        if not self._log_failed:
            self._log_failed = True
            reason = (
                f"cannot write {tilde(self.record.log)}: {error.strerror}. Connections and"
                " tool calls are refused until there is room."
            )
            self._show_alert(reason)
            self._backlog.keep(Event(Kind.ALERT, rule="log-unwritable", reason=reason))

    def _show_alert(self, reason: str) -> None:
        self.update(alerts=self.record.alerts + 1)
        if len(self._alerts) < _SHOWN_ALERTS:
            self._alerts.append(reason)
            self._tell(f"alert: {reason}")

    def _save_in(self, seconds: float) -> None:
        if self._saving is None:
            self._saving = asyncio.get_running_loop().call_later(seconds, self.save)

    def _sum_later(self) -> None:
        if self._summing is None and self._log.has_sums:
            self._summing = asyncio.get_running_loop().call_later(SUM_SECONDS, self._write_sums)

    def _write_sums(self) -> None:
        if self._summing:
            self._summing.cancel()
            self._summing = None
        with contextlib.suppress(OSError):
            self._log.write_sums()
        self._sum_later()

    def _cancel_save(self) -> None:
        if self._saving:
            self._saving.cancel()
            self._saving = None
