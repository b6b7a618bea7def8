"""Takes a session's first snapshot, before its box is made."""

from functools import partial
from typing import NamedTuple

from claude_box.changes import continuation, recorder
from claude_box.changes.store import SnapshotStore
from claude_box.errors import BoxError, ClaudeBoxError
from claude_box.launch.blueprint import Blueprint
from claude_box.policy.profile import Snapshot
from claude_box.progress import Progress
from claude_box.session.changes import copy_settings
from claude_box.session.changes.checkpoints import Checkpoints
from claude_box.session.changes.jobs import why_it_failed
from claude_box.session.changes.roots import roots_of
from claude_box.session.unrecorded import WARNING, NoSnapshot
from claude_box.store.record import Record

_REMEDY = "Mount less, make large folders read-only with --protect, or make room on the disk."


class Beginning(NamedTuple):
    checkpoints: Checkpoints | None
    """None if the session is not recorded."""
    notes: tuple[str, ...] = ()


def begin(blueprint: Blueprint, record: Record, progress: Progress) -> Beginning:
    """Takes the first snapshot.

    If that fails, it raises BoxError or NoSnapshot, or for a headless launch returns a warning.
    Call it before any thread starts, so that a large snapshot can use several cores.
    """
    plan = blueprint.plan
    if not (roots := roots_of(blueprint.survey)):
        return Beginning(None)
    store = SnapshotStore.of(blueprint.folders, plan.identity)
    try:
        report = partial(progress, "taking a snapshot")
        if plan.resumes and plan.resumes.copy:
            continuation.begin(store, record.id, plan.resumes.session, roots, report)
            return Beginning(Checkpoints(blueprint.folders))
        copy_settings.save(record.folder, plan)
        recorder.begin(store, record.id, roots, report)
    except (ClaudeBoxError, OSError) as error:
        problem = f"cannot take a snapshot: {why_it_failed(error)}"
        if plan.snapshot is Snapshot.ALWAYS or plan.copies:
            raise BoxError(problem, f"{_REMEDY} Nothing was run.") from error
        if plan.terminal:
            raise NoSnapshot(problem, _REMEDY) from error
        return Beginning(None, (f"{problem}. {WARNING}",))
    notes: tuple[str, ...] = ()
    if blueprint.workload.resumption:
        from claude_box.session.changes import copies  # It is slow to import.

        notes = copies.left_behind(record, blueprint.folders)
    return Beginning(Checkpoints(blueprint.folders), notes)
