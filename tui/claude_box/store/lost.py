"""Completes the log and the counts of a session whose supervisor was killed."""

import contextlib
import fcntl
from collections import Counter
from collections.abc import Callable
from dataclasses import replace

from claude_box.policy.events import Kind
from claude_box.policy.verdict import Verdict
from claude_box.store.eventlog import read_events
from claude_box.store.record import Record, State, at_rest
from claude_box.store.sums import move_left_sums


def completed(record: Record, save: Callable[[Record], None]) -> Record:
    """Return the record as lost, with its log's counts. Once it is saved so, this is done."""
    record = replace(at_rest(record), state=State.LOST)
    # After an error a later command tries again. NFS locks only a file that is open for writing.
    with contextlib.suppress(OSError), record.log.open("r+b") as log:
        fcntl.flock(log, fcntl.LOCK_EX)  # Two commands may find the session at once.
        record.reserve.unlink(missing_ok=True)
        move_left_sums(record.log)
        record = _recounted(record)
        save(record)
    return record


def _recounted(record: Record) -> Record:
    """The log is mostly ahead of the record, but on a full disk it can be behind."""
    counts: Counter[tuple[Kind, Verdict | None]] = Counter()
    for event in read_events(record.log):
        counts[event.kind, event.verdict] += event.count or 1
    return replace(
        record,
        allowed=max(record.allowed, counts[Kind.EGRESS, Verdict.ALLOW]),
        denied=max(record.denied, counts[Kind.EGRESS, Verdict.DENY]),
        alerts=max(record.alerts, counts[Kind.ALERT, None]),
    )
