"""Takes a session's snapshots: one before its box is released, and a checkpoint for each turn."""

import time
from collections.abc import Sequence

from claude_box.changes import transaction
from claude_box.changes.snapshots.capture import Progress
from claude_box.changes.snapshots.objects import Objects
from claude_box.changes.snapshots.roots import Root
from claude_box.changes.store import SnapshotStore
from claude_box.changes.timeline import Checkpoint, Timeline

MOST_OMISSIONS = 1000
"""So many left-out paths are remembered by name."""
MOST_TURNS = 2000
"""Later turns count as part of the last of these."""


def begin(
    store: SnapshotStore,
    session: str,
    roots: Sequence[Root],
    progress: Progress = lambda done, total: None,
) -> Timeline:
    """Raises CannotSnapshot or OSError, and then stores nothing for the session."""
    with store.objects() as objects:
        transaction.recover(store, objects)
        timeline = extended(store, objects, Timeline(tuple(roots), ()), progress=progress)
        store.save_timeline(session, timeline)
    return timeline


def checkpoint(
    store: SnapshotStore,
    session: str,
    *,
    ended: bool = False,
) -> Timeline | None:
    """Records the end of a turn, or of the session. None if the session has no snapshots."""
    with store.objects() as objects, store.locked("timelines"):
        timeline = store.timeline(session)
        if timeline is None or timeline.ended:
            return timeline
        timeline = extended(store, objects, timeline, ends_a_turn=not ended)
        timeline = timeline._replace(ended=ended)
        store.save_timeline(session, timeline)
    return timeline


def extended(
    store: SnapshotStore,
    objects: Objects,
    timeline: Timeline,
    *,
    progress: Progress = lambda done, total: None,
    ends_a_turn: bool = False,
) -> Timeline:
    """Returns the timeline with the present as its last checkpoint. Only objects are stored."""
    earlier, omitted, trees = timeline.checkpoints, dict(timeline.omitted), []
    for number, root in enumerate(timeline.roots):
        first = earlier[0].trees[number] if earlier else None
        snapshot = store.capture(objects, root, first, progress)
        trees.append(snapshot.tree)
        for path in sorted(snapshot.omitted, key=len)[: MOST_OMISSIONS - len(omitted)]:
            omitted[f"{root.target}/{path}"] = snapshot.omitted[path]
    present = Checkpoint(tuple(trees), time.time(), ends_a_turn)
    is_news = not earlier or ends_a_turn or present.trees != earlier[-1].trees
    checkpoints = (*earlier[:MOST_TURNS], present) if is_news else earlier
    return timeline._replace(checkpoints=checkpoints, omitted=omitted)
