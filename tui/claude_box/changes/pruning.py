"""Bounds the room that a workspace's snapshots take."""

import contextlib
from collections.abc import Callable

from claude_box.changes import transaction
from claude_box.changes.copying import location
from claude_box.changes.snapshots import trees
from claude_box.changes.snapshots.objects import Objects
from claude_box.changes.store import SnapshotStore
from claude_box.changes.timeline import Timeline

MOST_SESSIONS = 50
MOST_EXTRA_BYTES = 4 << 30
"""What older sessions may take, beyond what the newest one needs."""


def has_leftovers(store: SnapshotStore, exists: Callable[[str], bool]) -> bool:
    """Says whether the store holds snapshots of a session that is gone, or never began.

    What a killed command was writing counts too. It looks the same as work that is under way.
    """
    if any(store.folder.glob("objects/*.draft")) or any(store.folder.glob("git-*")):
        return True
    sessions = store.sessions()
    return not all(map(exists, sessions)) if sessions else store.size() > 0


def prune(
    store: SnapshotStore, exists: Callable[[str], bool], must_stay: Callable[[str], bool]
) -> None:
    """Drops the snapshots of sessions that are gone, and the oldest of those past the bounds.

    While another process is using the store, or an undo is unfinished, it does nothing.
    """
    is_small = len(store.sessions()) <= MOST_SESSIONS and store.size() <= MOST_EXTRA_BYTES
    if is_small and not has_leftovers(store, exists):
        return
    with contextlib.suppress(BlockingIOError), store.objects(alone=True) as objects:
        if transaction.is_unfinished(store):
            return
        timelines = {each: found for each in store.sessions() if (found := store.timeline(each))}
        newest_first = sorted(timelines, key=lambda each: -timelines[each].checkpoints[0].time)
        live: set[bytes] = set()
        kept: list[str] = []
        room = MOST_EXTRA_BYTES
        for session in newest_first:
            if must_stay(session) or (exists(session) and len(kept) < MOST_SESSIONS and room > 0):
                needed = _needed(store, objects, session, timelines[session], live)
                room -= objects.size(needed) if kept else 0
                if room >= 0 or must_stay(session):
                    live |= needed
                    kept.append(session)
                    continue
            store.forget(session)
        caches = {store.stat_cache(root.tree) for each in kept for root in timelines[each].roots}
        for path in set(store.folder.glob("stat-cache/*")) - caches:
            path.unlink()
        for path in store.folder.glob("git-*"):  # Scratch repositories of killed commands.
            location.remove(path)
        objects.keep_only(live)


def _needed(
    store: SnapshotStore, objects: Objects, session: str, timeline: Timeline, known: set[bytes]
) -> set[bytes]:
    """Returns the objects that the session needs besides those that are `known`."""
    history = store.history(session)
    tops = [tree for checkpoint in timeline.checkpoints for tree in checkpoint.trees]
    needed = trees.reachable(objects, (*tops, *history.trees()), known)
    for stored in history.step_lists():
        needed.add(stored)
        for _, *sides in trees.read_changes(objects, stored):
            needed.update(entry.id for entry in sides if entry and not entry.is_folder)
    return needed - known
