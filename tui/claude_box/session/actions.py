"""What the CLI and the TUI do to sessions that takes more than one request. Every call blocks."""

import time
from collections.abc import Iterable, Iterator
from dataclasses import replace

from claude_box.config import values
from claude_box.control import client
from claude_box.control.client_connection import NotRunning
from claude_box.errors import ClaudeBoxError, UsageError
from claude_box.folders import Folders
from claude_box.store.record import Record, State
from claude_box.store.sessions import Store, await_supervisor

Results = Iterator[tuple[Record, ClaudeBoxError | None]]
"""Each session, with the reason if the action failed for it. One failure stops no other."""

_STOP_TIME, _POLL = 60.0, 0.03


def rename(record: Record, label: str, folders: Folders) -> None:
    """Give a session, running or ended, another label. Raises ClaudeBoxError."""
    store = Store(folders)
    try:
        values.LABEL.read(label)
    except ValueError as error:
        raise UsageError(str(error)) from None
    store.check_label(label, record.id)
    if record.state is State.RUNNING:
        return client.rename(record, label)
    record = settled(record, folders)
    if record.problem:
        raise ClaudeBoxError(record.problem)
    return store.save(replace(record, label=label))


def settled(record: Record, folders: Folders) -> Record:
    """Read a record anew, once the supervisor of an exited session can no longer write it."""
    await_supervisor(record)
    if (fresh := Store(folders).get(record.id)) is None:
        raise UsageError(f"session {record.name} has been removed")
    return fresh


def stop(records: Iterable[Record], folders: Folders) -> Results:
    """Stop sessions side by side, and yield each when it has ended."""
    store, pending = Store(folders), {record.id: record for record in records}
    deadline, told = time.monotonic() + _STOP_TIME, set[str]()
    while pending:
        for record in list(pending.values()):
            try:
                if (now := store.get(record.id)) and now.state is State.RUNNING:
                    _check_deadline(now, deadline)
                    if record.id not in told and _tell_to_stop(now):
                        told.add(record.id)
                else:
                    yield pending.pop(record.id), None
            except ClaudeBoxError as error:
                yield pending.pop(record.id), error
        time.sleep(_POLL if pending else 0)


def remove(records: Iterable[Record], folders: Folders) -> Results:
    """Remove ended sessions. One that runs, or has work that is only in its copy, stays."""
    from claude_box.session.changes import copies  # It would slow `attach` and `exec` by a third.

    for record in records:
        try:
            copies.remove(record, folders)
        except ClaudeBoxError as error:
            yield record, error
        else:
            yield record, None


def ended(folders: Folders) -> list[Record]:
    return [each for each in Store(folders).list() if each.state is not State.RUNNING]


def _check_deadline(record: Record, deadline: float) -> None:
    if time.monotonic() > deadline:
        raise ClaudeBoxError(
            f"session {record.name} has not ended after {_STOP_TIME:.0f} seconds",
            f"Ending its supervisor ends the box: kill -KILL {record.pid}",
        )


def _tell_to_stop(record: Record) -> bool:
    """Ask a session to stop. Return False if it has no socket, as while it starts or ends."""
    try:
        client.stop(record)
    except NotRunning:
        return False
    return True
