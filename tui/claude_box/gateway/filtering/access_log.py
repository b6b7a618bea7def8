"""Turns what the gateway does into events."""

import itertools
import time
import traceback
from pathlib import Path

from claude_box.gateway.failures import Refused
from claude_box.gateway.filtering.flow import Flow
from claude_box.policy.events import Emit, Event, Kind
from claude_box.policy.verdict import Decision, Verdict

UNWRITABLE = Decision(Verdict.DENY, "log-unwritable", "the session's log cannot be written")


class AccessLog:
    def __init__(self, emit: Emit) -> None:
        self._emit = emit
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
        self._write(_verdict(flow, refused.host or flow.host, refused.decision))

    def dropped(self, via: str, rule: str, reason: str, host: str | None = None) -> None:
        """Write the denial of what never became a flow, mostly for want of a valid host."""
        number, verdict = self.next_number(), Verdict.DENY
        self._write(
            Event(Kind.EGRESS, "", number, verdict, host, rule=rule, reason=reason, via=via)
        )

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

    def _write(self, event: Event) -> bool:
        try:
            self._emit(event)
            self.failing = False
        except OSError:  # The log's owner tells the user, and keeps the event.
            self.failing = True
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
