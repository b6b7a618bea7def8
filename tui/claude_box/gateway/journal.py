"""Turns what the gateway does into events, and keeps a flood of denials from filling the log."""

import asyncio
import contextlib
import time
from collections import Counter

from claude_box.gateway.bounds import Bounds
from claude_box.gateway.failures import Refused
from claude_box.gateway.passage import Passage
from claude_box.policy.events import Emit, Event, Kind
from claude_box.policy.verdict import Decision, Verdict

UNWRITABLE = Decision(Verdict.DENY, "log-unwritable", "the session's log cannot be written")
_FLOOD = Decision(Verdict.DENY, "flood", "denials for other hosts, too many to list")


class Journal:
    def __init__(self, emit: Emit, bounds: Bounds) -> None:
        self._emit = emit
        self._bounds = bounds
        self._allowance = float(bounds.denial_burst)
        self._counted_at = time.monotonic()
        self._folded: Counter[tuple[str | None, str | None, int | None, Decision]] = Counter()
        self._timer: asyncio.TimerHandle | None = None
        self.failing = False
        """The last event could not be written."""

    def verdict(self, passage: Passage, decision: Decision) -> None:
        """An allow or an ask. Raises Refused unless it is on record."""
        if not self._write(_verdict(passage, passage.host, decision)):
            raise Refused(UNWRITABLE)

    def denial(self, passage: Passage, refused: Refused) -> None:
        host = refused.host or passage.host
        # A connection that the log knows already gets its own ending, flood or not.
        if passage.asked or passage.allowed or self._has_room():
            self._write(_verdict(passage, host, refused.decision))
        else:
            self._fold(passage.via, host, passage.port, refused.decision)

    def dropped(self, number: int, via: str, decision: Decision) -> None:
        """A denial of a connection that never named a valid host."""
        if self._has_room():
            self._write(_denial(via, None, None, decision, connection=number))
        else:
            self._fold(via, None, None, decision)

    def end(self, passage: Passage, rule: str | None, reason: str | None) -> None:
        event = Event(
            Kind.EGRESS_END,
            connection=passage.number,
            host=passage.host,
            port=passage.port,
            rule=rule,
            reason=reason,
            via=passage.via,
            method=passage.method,
            address=passage.address,
            status=passage.status,
            sent=passage.sent,
            received=passage.received,
            duration=round(time.monotonic() - passage.started, 3),
        )
        self._write(event)

    def alert(self, rule: str, reason: str) -> bool:
        return self._write(Event(Kind.ALERT, rule=rule, reason=reason))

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
        with contextlib.suppress(OSError):  # Whoever owns the log tells the user.
            self._emit(event)
            self.failing = False
        return not self.failing


def _verdict(passage: Passage, host: str, decision: Decision) -> Event:
    return Event(
        Kind.EGRESS,
        connection=passage.number,
        verdict=decision.verdict,
        host=host,
        port=passage.port,
        rule=decision.rule,
        reason=decision.reason,
        via=passage.via,
        method=passage.method,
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
