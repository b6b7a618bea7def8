"""Does the jobs of a checkpoint worker, and words their outcomes."""

import contextlib
import time
from pathlib import Path

from claude_box.changes import display, listing, recorder
from claude_box.changes.listing import Listing
from claude_box.changes.losses.watch import LossWatch
from claude_box.changes.review import Review
from claude_box.changes.selection import Selection
from claude_box.changes.store import SnapshotStore
from claude_box.changes.timeline import Ids, Timeline
from claude_box.errors import ClaudeBoxError
from claude_box.folders import Folders
from claude_box.launch.child_process import Parent
from claude_box.session.changes import copies, storage
from claude_box.session.changes.jobs import Job, Outcome, why_it_failed
from claude_box.store.folder_lock import is_locked
from claude_box.store.record import ChangeCount

_BOX_ENDS_SECONDS = 0.5
"""A box ends by itself within this time of its supervisor."""


def run_jobs(parent: Parent, folders: Folders, workspace: str, session: str) -> None:
    """Answers each job with an outcome. After the last one it prunes, which nobody waits for."""
    store = SnapshotStore.of(folders, Path(workspace))
    watch, listings = LossWatch(store, session), _Listings(store, session)
    for job in parent.requests():
        try:
            if job is Job.LOOK:
                outcome = Outcome(tuple(watch.look()))
            else:
                outcome = _checkpoint(store, session, watch, listings, job)
        except (ClaudeBoxError, OSError) as error:
            outcome = Outcome(failure=why_it_failed(error))
        with contextlib.suppress(OSError):
            parent.progress(outcome)
        if job is Job.END:
            copies.prune(folders)
            return storage.prune(folders, Path(workspace))
    return _end_if_killed(store, folders.sessions / session, session)


def _end_if_killed(store: SnapshotStore, record_folder: Path, session: str) -> None:
    """Records the end for a killed supervisor, or the user's later edits would be the session's."""
    time.sleep(_BOX_ENDS_SECONDS)
    if record_folder.exists() and not is_locked(record_folder):
        with contextlib.suppress(ClaudeBoxError, OSError):
            recorder.checkpoint(store, session, ended=True)


class _Listings:
    """Lists a session's changes, anew only if they differ. Its end seldom adds to its last turn."""

    def __init__(self, store: SnapshotStore, session: str) -> None:
        self._store, self._session = store, session
        self._last: tuple[Ids, Listing] | None = None

    def of(self, timeline: Timeline) -> Listing:
        present = timeline.checkpoints[-1].trees
        if self._last is None or self._last[0] != present:
            with self._store.objects() as objects:
                review = Review(self._store, objects, self._session, timeline, ())
                self._last = present, listing.listing(review, Selection())
        return self._last[1]


def _checkpoint(
    store: SnapshotStore, session: str, watch: LossWatch, listings: _Listings, job: Job
) -> Outcome:
    before = store.timeline(session)
    timeline = recorder.checkpoint(store, session, ended=job is Job.END)
    if before is None or timeline is None:
        raise ClaudeBoxError("the session's snapshots have been deleted")
    losses = []
    try:
        if timeline.checkpoints != before.checkpoints:
            losses = watch.after_checkpoint(timeline)
        listed = listings.of(timeline)
    except (ClaudeBoxError, OSError) as error:
        problem = f"the changes are recorded, but cannot be counted: {why_it_failed(error)}"
        return Outcome(tuple(losses), summary=(problem,))
    added, removed = sum(f.added for f in listed.files), sum(f.removed for f in listed.files)
    count = ChangeCount(len(listed.files), added, removed, len(timeline.checkpoints) - 1)
    return Outcome(tuple(losses), count, _summary(session, timeline, listed))


def _summary(session: str, timeline: Timeline, listed: Listing) -> tuple[str, ...]:
    lines = []
    if listed.files or listed.git_state:
        what = listed.summary + " and git's own state" * bool(listed.git_state)
        where, verb = (" in its copy", "apply") if timeline.is_copy else ("", "undo")
        lines.append(f"{what}{where}: claude-box diff {session}, claude-box {verb} {session}")
    if marked := [file.path for file in listed.files if file.runs_outside]:
        lines.append(f"{display.RUNS_OUTSIDE}: {display.named(marked)}")
    lines += display.unrecorded_lines(listed)
    return tuple(lines or ["changed no files"])
