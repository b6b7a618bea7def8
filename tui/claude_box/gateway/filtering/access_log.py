"""Turns what the gateway does into events, and keeps a flood of denials from filling the log."""

import asyncio
import contextlib
import itertools
import time
import traceback
from collections import Counter
from pathlib import Path

from claude_box.gateway.bounds import Bounds
from claude_box.gateway.failures import Refused
from claude_box.gateway.filtering.flow import Flow
from claude_box.policy.events import Emit, Event, Kind
from claude_box.policy.verdict import Decision, Verdict

UNWRITABLE = Decision(Verdict.DENY, "log-unwritable", "the session's log cannot be written")
_FLOOD = Decision(Verdict.DENY, "flood", "denials for other hosts, too many to list")


class AccessLog:
    def __init__(self, emit: Emit, bounds: Bounds) -> None:
        self._emit = emit
        self._bounds = bounds
        self._allowance = float(bounds.denial_burst)
        self._counted_at = time.monotonic()
        self._folded: Counter[tuple[str | None, str | None, int | None, Decision]] = Counter()
        self._timer: asyncio.TimerHandle | None = None
        self._numbers = itertools.count(1)
        self._faults: set[str] = set()
        self.failing = False
        """The last event could not be written."""

    def next_number(self) -> int:
        """Return the number by which a new connection is known in the log."""
        return next(self._numbers)

    def verdict(self, flow: Flow, decision: Decision) -> None:
        """Write an allow or an ask. Raises Refused if it could not be written."""
        if not self._write(_verdict(flow, flow.host, decision)):
            raise Refused(UNWRITABLE)

    def denial(self, flow: Flow, refused: Refused) -> None:
        host = refused.host or flow.host
        # A connection that the log knows already gets its own ending, flood or not.
        if flow.asked or flow.allowed or self._has_room():
            self._write(_verdict(flow, host, refused.decision))
        else:
            self._fold(flow.via, host, flow.port, refused.decision)

    def dropped(self, via: str, rule: str, reason: str, host: str | None = None) -> None:
        """Write the denial of what never became a flow, mostly for want of a valid host."""
        number, decision = self.next_number(), Decision(Verdict.DENY, rule, reason)
        if self._has_room():
            self._write(_denial(via, host, None, decision, connection=number))
        else:
            self._fold(via, host, None, decision)

    def end(self, flow: Flow, rule: str | None, reason: str | None) -> None:
        event = Event(
            Kind.EGRESS_END,
            connection=flow.number,
            host=flow.host,
            port=flow.port,
            rule=rule,
            reason=reason,
            detail="; ".join(flow.notes) or None,
            via=flow.via,
            method=flow.method,
            path=flow.path,
            address=flow.address,
            status=flow.status,
            sent=flow.sent,
            received=flow.received,
            duration=round(time.monotonic() - flow.started, 3),
        )
        self._write(event)

    def alert(self, rule: str, reason: str) -> bool:
        return self._write(Event(Kind.ALERT, rule=rule, reason=reason))

    def fault(self, via: str, error: BaseException) -> None:
        """Report an unexpected exception, once for each place. Its text may quote traffic."""
        frames = traceback.extract_tb(error.__traceback__)[-3:]
        places = (f"{Path(frame.filename).name}:{frame.lineno}" for frame in frames)
        fault = f"{type(error).__name__} at {' > '.join(places)}"
        if fault not in self._faults:
            self._faults.add(fault)
            reason = f"a connection ({via}) was closed by a bug in claude-box: {fault}"
            self.alert("gateway-failed", reason)

    def flush(self) -> None:
        """Write the denials that have only been counted."""
        if self._timer:
            self._timer.cancel()
        folded, self._folded, self._timer = self._folded, Counter(), None
        for key, count in folded.items():
            self._write(_denial(*key, count=count))

    def _has_room(self) -> bool:
        now = time.monotonic()
        allowance = min(self._allowance + now - self._counted_at, self._bounds.denial_burst)
        self._allowance, self._counted_at = allowance - (allowance >= 1), now
        return allowance >= 1

    def _fold(self, via: str, host: str | None, port: int | None, decision: Decision) -> None:
        key = (via, host, port, decision)
        listed = key in self._folded or len(self._folded) < self._bounds.folded_hosts
        self._folded[key if listed else (None, None, None, _FLOOD)] += 1
        if self._timer is None:
            self._timer = asyncio.get_running_loop().call_later(self._bounds.fold_time, self.flush)

    def _write(self, event: Event) -> bool:
        self.failing = True
        with contextlib.suppress(OSError):  # The log's owner tells the user, and keeps the event.
            self._emit(event)
            self.failing = False
        return not self.failing


def _verdict(flow: Flow, host: str, decision: Decision) -> Event:
    return Event(
        Kind.EGRESS,
        connection=flow.number,
        verdict=decision.verdict,
        host=host,
        port=flow.port,
        rule=decision.rule,
        reason=decision.reason,
        via=flow.via,
        method=flow.method,
        path=flow.path,
    )


def _denial(
    via: str | None,
    host: str | None,
    port: int | None,
    decision: Decision,
    connection: int | None = None,
    count: int | None = None,
) -> Event:
    return Event(
        Kind.EGRESS,
        connection=connection,
        verdict=Verdict.DENY,
        host=host,
        port=port,
        rule=decision.rule,
        reason=decision.reason,
        via=via,
        count=count,
    )
