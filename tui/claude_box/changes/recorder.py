"""Takes a session's snapshots: one before its box is released, and a checkpoint for each turn."""

import time
from collections.abc import Callable, Sequence
from functools import partial

from claude_box.changes import transaction
from claude_box.changes.snapshots.capture import Progress
from claude_box.changes.snapshots.objects import Objects
from claude_box.changes.snapshots.roots import Root
from claude_box.changes.store import SnapshotStore
from claude_box.changes.timeline import Checkpoint, Timeline

MOST_OMISSIONS = 1000
"""So many left-out paths are remembered by name."""

IsSecret = Callable[[Root, str], bool]
"""Says whether a path in a folder that has a guarded file is a copy of a hidden one."""


def begin(
    store: SnapshotStore,
    session: str,
    roots: Sequence[Root],
    is_secret: IsSecret = lambda root, path: False,
    progress: Progress = lambda done, total: None,
) -> Timeline:
    """Raises CannotSnapshot or OSError, and then stores nothing for the session."""
    with store.objects() as objects:
        transaction.recover(store, objects)
        timeline = extended(store, objects, Timeline(tuple(roots), ()), is_secret, progress)
        store.save_timeline(session, timeline)
    return timeline


def checkpoint(
    store: SnapshotStore,
    session: str,
    is_secret: IsSecret = lambda root, path: False,
    *,
    ended: bool = False,
) -> Timeline | None:
    """Records the end of a turn, or of the session. None if the session has no snapshots."""
    with store.objects() as objects, store.locked("timelines"):
        timeline = store.timeline(session)
        if timeline is None or timeline.ended:
            return timeline
        timeline = extended(store, objects, timeline, is_secret, ends_a_turn=not ended)
        timeline = timeline._replace(ended=ended)
        store.save_timeline(session, timeline)
    return timeline


def extended(
    store: SnapshotStore,
    objects: Objects,
    timeline: Timeline,
    is_secret: IsSecret,
    progress: Progress = lambda done, total: None,
    *,
    ends_a_turn: bool = False,
) -> Timeline:
    """Returns the timeline with the present as its last checkpoint. Only objects are stored."""
    earlier, omitted, trees = timeline.checkpoints, dict(timeline.omitted), []
    for number, root in enumerate(timeline.roots):
        first = earlier[0].trees[number] if earlier else None
        snapshot = store.capture(objects, root, first, partial(is_secret, root), progress)
        trees.append(snapshot.tree)
        for path in sorted(snapshot.omitted, key=len)[: MOST_OMISSIONS - len(omitted)]:
            omitted[f"{root.target}/{path}"] = snapshot.omitted[path]
    present = Checkpoint(tuple(trees), time.time(), ends_a_turn)
    is_news = not earlier or ends_a_turn or present.trees != earlier[-1].trees
    return timeline._replace(checkpoints=earlier + (present,) * is_news, omitted=omitted)
