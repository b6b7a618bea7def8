"""Clears the possible taint of a session that has ended. A running one clears its own."""

import contextlib
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from claude_box.errors import ClaudeBoxError
from claude_box.folders import Folders
from claude_box.policy.events import Event, Kind
from claude_box.policy.profile import AgentName
from claude_box.policy.taint import Taint, only_certain
from claude_box.store.eventlog import EventLog
from claude_box.store.record import Record
from claude_box.store.sessions import Store
from claude_box.store.taint_records import TaintRecords


def cleared_event(cleared: Sequence[Taint]) -> Event:
    reason = f"the user cleared this taint: {'; '.join(each.reason for each in cleared)}"
    return Event(Kind.ALERT, rule="taint-cleared", reason=reason)


def not_cleared(error: OSError) -> ClaudeBoxError:
    where = f": {error.filename}" if error.filename else ""
    return ClaudeBoxError(f"the taint was not cleared: {error.strerror or error}{where}")


def untaint_ended(record: Record, folders: Folders) -> tuple[Taint, ...]:
    """Clear possible taint from a session's record and conversations, and return it."""
    cleared = tuple(each for each in record.taint if not each.certain)
    if not cleared:
        return ()
    try:
        with contextlib.closing(EventLog(record.log)) as log:
            log.emit(cleared_event(cleared))
        workspace = Path(record.workspace or Path.home())
        for agent in AgentName:  # The record of a command does not say which one its box had.
            TaintRecords.of_agent(folders, workspace, agent).clear(record.id, cleared)
        remaining = only_certain(record.taint)
        Store(folders).save(replace(record, taint=remaining, alerts=record.alerts + 1))
    except OSError as error:
        raise not_cleared(error) from error
    return cleared
