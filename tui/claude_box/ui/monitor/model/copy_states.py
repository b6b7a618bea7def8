"""Keeps track of which sessions work on a copy, and whether it holds unapplied work."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from claude_box.folders import Folders
from claude_box.session.changes import copies, reviews
from claude_box.session.changes.copies import CopyState
from claude_box.store.record import Record, State


def stamp(record: Record, folders: Folders) -> object:
    """Differs after each checkpoint, undo, apply or discard. It costs two calls of `stat`."""
    history = reviews.snapshots_of(record, folders).history_path(record.id)
    # A discard shows in the session's folder, but so does each save of a running one's record.
    folder = record.state is not State.RUNNING and _changed(record.folder)
    return record.state, record.changes, _changed(history), folder


def _changed(path: Path) -> int | None:
    try:
        return path.stat().st_ctime_ns
    except OSError:
        return None


class CopyStates(NamedTuple):
    """Each mapping is by session id."""

    states: Mapping[str, CopyState] = {}
    stamps: Mapping[str, object] = {}

    def are_stale(self, records: Sequence[Record], folders: Folders) -> bool:
        return any(self._is_stale(record, folders) for record in records)

    def refreshed(self, records: Sequence[Record], folders: Folders) -> "CopyStates":
        """Blocks. It reads the snapshots only of the sessions that have changed."""
        states, stamps = dict(self.states), dict(self.stamps)
        for record in records:
            if self._is_stale(record, folders):
                stamps[record.id] = stamp(record, folders)
                if state := copies.state(record, folders):
                    states[record.id] = state
        return CopyStates(states, stamps)

    def _is_stale(self, record: Record, folders: Folders) -> bool:
        if record.changes is None:
            return False
        is_in_place = record.id in self.stamps and record.id not in self.states
        if is_in_place or self.states.get(record.id) is CopyState.DISCARDED:
            return False
        return self.stamps.get(record.id) != stamp(record, folders)
