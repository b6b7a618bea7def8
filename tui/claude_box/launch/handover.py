"""Passes a copy from an ended session to the one that resumes it.

One session at a time has the copy's file of settings, and with it the right to apply or discard
the copy. It is moved by a rename, so of two that resume at once only one gets it.
"""

import contextlib
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from claude_box.errors import BoxError, ClaudeBoxError
from claude_box.launch.blueprint import Blueprint
from claude_box.store.record import Record
from claude_box.store.sessions import COPY_FILE, Store


@contextlib.contextmanager
def taking_over(blueprint: Blueprint, record: Record) -> Iterator[None]:
    """Take the copy that the plan resumes, if any, and give it back if the block fails."""
    resumed, folders = blueprint.plan.resumes, blueprint.folders
    if not resumed or not resumed.copy:
        yield
        return
    from claude_box.changes import continuation  # Most launches need none of it.
    from claude_box.changes.store import SnapshotStore

    earlier = resumed.session
    theirs, ours = folders.sessions / earlier / COPY_FILE, record.folder / COPY_FILE
    try:
        theirs.rename(ours)
    except FileNotFoundError:
        raise BoxError(f"the copy of {earlier} has just been resumed or discarded") from None
    try:
        yield
    except BaseException:
        ours.rename(theirs)
        raise
    store = Store(folders)
    with contextlib.suppress(OSError, ClaudeBoxError):  # The new session has all that it needs.
        for other in store.list():
            if earlier in (other.id, other.copy_moved_to):
                store.save(replace(other, copy_moved_to=record.id))
        continuation.drop_copy(SnapshotStore.of(folders, Path(record.workspace)), earlier)
