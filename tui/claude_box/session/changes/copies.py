"""Says whether a session's copy holds unapplied work, and frees the copy. No other code does."""

import contextlib
import time
from collections.abc import Sequence
from enum import StrEnum
from pathlib import Path
from typing import NamedTuple

from claude_box.changes import display, listing, recorder, store, unapplied
from claude_box.changes.copying import location
from claude_box.changes.review import Review
from claude_box.errors import ClaudeBoxError, UsageError
from claude_box.folders import Folders
from claude_box.session.changes import copy_settings, reviews, storage
from claude_box.store.folder_lock import is_locked
from claude_box.store.record import Record, State
from claude_box.store.sessions import COPY_FILE, KEEP_DAYS, Store, await_supervisor
from claude_box.text import plain, tilde

_DISCARDED = "copy-discarded.json"


class CopyState(StrEnum):
    UNAPPLIED = "unapplied"
    APPLIED = "applied"
    """Nothing exists only in the copy."""
    DISCARDED = "discarded"


class Loss(NamedTuple):
    """What a discard would delete, in plain lines."""

    heading: str
    lines: Sequence[str]
    question: str


class _Remembered(NamedTuple):
    stamp: tuple[int, ...]
    state: CopyState


def state(record: Record, folders: Folders) -> CopyState | None:
    """Returns None for a session in place. It goes by the last checkpoint.

    It scans the copy only once, after an apply that is newer than that checkpoint.
    """
    if not (record.folder / COPY_FILE).exists():
        return CopyState.DISCARDED if (record.folder / _DISCARDED).exists() else None
    snapshots, found = reviews.snapshots_of(record, folders), CopyState.UNAPPLIED
    with contextlib.suppress(ClaudeBoxError, OSError):
        tree = _tree(record)
        if not tree.exists():
            return CopyState.DISCARDED
        checkpointed = _changed(snapshots.folder / f"timelines/{record.id}.json")
        applied = _changed(snapshots.history_path(record.id))
        stamp = checkpointed, applied
        remembered = store.load(_memo(tree), _Remembered)
        if remembered and remembered.stamp == stamp:
            return remembered.state
        if (timeline := snapshots.timeline(record.id)) is None:
            return found
        if timeline.ended or record.state is State.RUNNING:  # Else its last work is not recorded.
            with snapshots.objects() as objects:
                if not timeline.ended and applied > checkpointed:
                    timeline = recorder.extended(snapshots, objects, timeline)
                recorded = Review(snapshots, objects, record.id, timeline, ())
                found = (
                    CopyState.UNAPPLIED if unapplied.find(recorded).exists else CopyState.APPLIED
                )
            store.save(_memo(tree), _Remembered(stamp, found))
    return found


def holder(record: Record, folders: Folders) -> Record:
    """Returns the session that has this one's copy now: itself, unless it was resumed."""
    return (record.copy_moved_to and Store(folders).get(record.copy_moved_to)) or record


def left_behind(record: Record, folders: Folders) -> tuple[str, ...]:
    """Warns a session that continues a conversation, whose edits may be in an earlier copy."""
    for other in Store(folders).list():
        is_earlier = other.workspace == record.workspace and other.id != record.id
        if is_earlier and state(other, folders) is CopyState.UNAPPLIED:
            return (
                f"this session lacks the work that is only in the copy of {other.name}. "
                f"To go on from that, first run: claude-box apply {other.id}"
                + (f" (or: claude-box resume {other.id})" if other.conversation else ""),
            )
    return ()


def propose_discard(record: Record, folders: Folders) -> Loss:
    tree = _discardable(record)
    try:
        lines = _unapplied(record, folders)
    except ClaudeBoxError as error:
        lines = [f"all of {tilde(tree)}, which cannot be compared: {plain(error.lines[0])}"]
    if not lines:
        heading = f"the copy of {record.name} holds nothing that you lack"
        return Loss(heading, (), "Delete the copy?")
    return Loss(f"only the copy of {record.name} has:", lines, "Delete the copy, and lose that?")


def discard(record: Record, folders: Folders) -> None:
    """Deletes the copy, whatever it holds. The session's log stays, and an apply can be undone."""
    tree = _discardable(record)
    doomed = tree.with_suffix(".discarded")
    try:
        with contextlib.suppress(FileNotFoundError):  # A half-deleted copy must not pass for work.
            tree.rename(doomed)
        location.remove(doomed)
        _memo(tree).unlink(missing_ok=True)
        reviews.snapshots_of(record, folders).stat_cache(tree).unlink(missing_ok=True)
        (record.folder / COPY_FILE).replace(record.folder / _DISCARDED)
    except OSError as error:
        raise ClaudeBoxError(
            f"cannot delete all of {tilde(doomed)}: {error.strerror}: {plain(error.filename)}",
            "If another user owns that, delete it as root. Then discard again.",
        ) from error


def remove(record: Record, folders: Folders) -> None:
    """Removes an ended session, with its copy. Raises ClaudeBoxError if that has unapplied work."""
    await_supervisor(record)
    _remove(record, folders)
    prune(folders)
    storage.prune(folders, Path(record.workspace))


def _remove(record: Record, folders: Folders) -> None:
    if (record.folder / COPY_FILE).exists() and not is_locked(record.folder):
        try:
            has_work = bool(_unapplied(record, folders))
        except ClaudeBoxError:
            has_work = True
        if has_work:
            raise ClaudeBoxError(
                f"session {record.name} has work that is only in its copy",
                f"Keep it: claude-box apply {record.id}",
                f"Or see it and let it go: claude-box discard {record.id}",
            )
        discard(record, folders)
    Store(folders).remove(record)


def prune(folders: Folders) -> None:
    """Removes the old sessions whose copies hold no unapplied work. `Store.prune` spares them."""
    for path in folders.sessions.glob(f"*/{COPY_FILE}"):
        with contextlib.suppress(ClaudeBoxError, OSError):
            is_old = time.time() - path.parent.stat().st_mtime >= KEEP_DAYS * 86400
            record = Store(folders).get(path.parent.name) if is_old else None
            if record and state(record, folders) is not CopyState.UNAPPLIED:
                _remove(record, folders)


def _unapplied(record: Record, folders: Folders) -> list[str]:
    """Describes what is only in the copy as it is now, since the user may have edited it too."""
    if not _tree(record).exists():
        return []
    try:
        with reviews.open_review(record, folders) as review:
            review.look_at_copy()
            found = unapplied.find(review)
            listed = listing.of_changes(review, found.changes)
    except OSError as error:
        raise ClaudeBoxError(f"{error.strerror}: {error.filename}") from error
    return [
        *display.rows(listed.files, 40),
        *(
            f"{display.short(path)} ({display.REASONS[why]})"
            for path, why in listed.unrecorded.items()
        ),
        *(f"commits of {plain(ref)}" for ref in found.refs),
    ] or ["changes that cannot be listed"] * found.exists


def _discardable(record: Record) -> Path:
    if (record.folder / _DISCARDED).exists():
        raise ClaudeBoxError(f"the copy of session {record.name} has been discarded already")
    tree = _tree(record)
    if record.state is State.RUNNING:
        raise UsageError(
            f"session {record.name} is still running", f"Stop it first: claude-box stop {record.id}"
        )
    return tree


def _tree(record: Record) -> Path:
    if record.copy_moved_to:
        raise UsageError(f"the copy of {record.name} went to session {record.copy_moved_to}")
    if (settings := copy_settings.load(record.folder)) is None:
        raise UsageError(
            f"session {record.name} worked in place, so it has no copy",
            f"To take its changes back: claude-box undo {record.id}",
        )
    return settings.tree


def _memo(tree: Path) -> Path:
    return tree.with_suffix(".json")


def _changed(path: Path) -> int:
    return path.stat().st_ctime_ns if path.exists() else 0
