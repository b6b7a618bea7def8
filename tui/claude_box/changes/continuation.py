"""Carries a copy's snapshots on in the session that resumes it.

The new session gets the copy's turns and applies, so that its `diff` and `apply` cover all the
work. A folder that was written in place stays with the earlier session, since what the user did
there in between is the work of neither.
"""

from collections.abc import Sequence

from claude_box.changes import recorder, transaction
from claude_box.changes.snapshots import trees
from claude_box.changes.snapshots.capture import Progress
from claude_box.changes.snapshots.roots import Root
from claude_box.changes.store import SnapshotStore, save
from claude_box.changes.timeline import Apply, History, Ids, Timeline
from claude_box.errors import ClaudeBoxError


def begin(
    store: SnapshotStore, session: str, earlier: str, roots: Sequence[Root], progress: Progress
) -> None:
    """As `recorder.begin`. The copy keeps its earlier roots, so the same paths are recorded."""
    old = recorder.checkpoint(store, earlier, ended=True)
    if old is None:
        raise ClaudeBoxError(f"session {earlier} has no snapshots of its copy")
    kept = [number for number, root in enumerate(old.roots) if root.is_copy]
    in_place = tuple(root for root in roots if not root.is_copy)
    with store.objects() as objects:
        transaction.recover(store, objects)
        start = recorder.extended(store, objects, Timeline(in_place, ()), progress=progress)
        present, no_steps = start.checkpoints[0].trees, trees.write_changes(objects, [])
        timeline = _of_roots(old, kept, present)
        timeline = Timeline(
            (*timeline.roots, *in_place), timeline.checkpoints, {**old.omitted, **start.omitted}
        )
        history = store.history(earlier)
        applies = (_apply(each, kept, present, no_steps) for each in history.applies)
        base = history.base and _picked(history.base, kept, present)
        store.save_timeline(session, recorder.extended(store, objects, timeline, progress=progress))
        save(store.history_path(session), History(base=base, applies=tuple(applies)))


def drop_copy(store: SnapshotStore, session: str) -> None:
    """Leave a session whose copy has moved on with only the folders that it wrote in place."""
    timeline, history = store.timeline(session), store.history(session)
    kept = [n for n, root in enumerate(timeline.roots if timeline else ()) if not root.is_copy]
    if not timeline or not kept:
        return store.forget(session)
    undos = (u._replace(steps=_picked(u.steps, kept)) for u in history.undos if not u.apply)
    expected = history.expected and _picked(history.expected, kept)
    rest = History(expected, undos=tuple(undos), config_edits=history.config_edits)
    save(store.history_path(session), rest)
    return store.save_timeline(session, _of_roots(timeline, kept))


def _picked(ids: Ids, kept: Sequence[int], more: Ids = ()) -> Ids:
    return (*(ids[number] for number in kept), *more)


def _of_roots(timeline: Timeline, kept: Sequence[int], more: Ids = ()) -> Timeline:
    return timeline._replace(
        roots=tuple(timeline.roots[number] for number in kept),
        checkpoints=tuple(
            each._replace(trees=_picked(each.trees, kept, more)) for each in timeline.checkpoints
        ),
    )


def _apply(apply: Apply, kept: Sequence[int], present: Ids, no_steps: bytes) -> Apply:
    return apply._replace(
        steps=_picked(apply.steps, kept, (no_steps,) * len(present)),
        base_before=_picked(apply.base_before, kept, present),
        base_after=_picked(apply.base_after, kept, present),
    )
