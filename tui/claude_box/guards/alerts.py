"""Raises the guards' alerts, once for each path and up to a limit for each kind."""

import contextlib
from collections import defaultdict

from claude_box.policy.events import Emit, Event, Kind
from claude_box.text import plain

MOST_OF_A_KIND = 100


class Alerts:
    def __init__(self, emit: Emit) -> None:
        self._emit = emit
        self._raised: defaultdict[tuple[str, str], set[str | None]] = defaultdict(set)

    def __call__(self, rule: str, path: str | None, reason: str, kind: str = "") -> None:
        """Raise an alert. Each `kind` within a rule has its own limit, so none drowns another."""
        raised = self._raised[rule, kind]
        if path in raised or len(raised) > MOST_OF_A_KIND:
            return
        raised.add(path)
        if len(raised) > MOST_OF_A_KIND:
            reason += ". No more alerts of this kind follow: check the whole mount"
        # An unwritable log stops the traffic, in the gateway. The guards must go on regardless.
        with contextlib.suppress(OSError):
            self._emit(Event(Kind.ALERT, rule=rule, path=path, reason=plain(reason)))
