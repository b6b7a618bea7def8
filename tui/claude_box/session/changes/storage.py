"""Frees the room of snapshots that are no longer needed, and says how much the rest take."""

import contextlib
from functools import partial
from pathlib import Path

from claude_box.changes import pruning
from claude_box.changes.store import SnapshotStore
from claude_box.errors import ClaudeBoxError
from claude_box.folders import Folders
from claude_box.store.folder_lock import is_locked


def stores(folders: Folders) -> list[SnapshotStore]:
    return [SnapshotStore(path) for path in folders.state.glob("workspaces/*/snapshots")]


def prune(folders: Folders, workspace: Path) -> None:
    """Holds this workspace's snapshots to their bounds, and drops any of a session that is gone.

    What cannot be pruned now is left for the next time.
    """

    def exists(session: str) -> bool:
        return (folders.sessions / session).exists()

    def must_stay(store: SnapshotStore, session: str) -> bool:
        roots = timeline.roots if (timeline := store.timeline(session)) else ()
        has_copy = any(root.is_copy and root.tree.exists() for root in roots)
        return has_copy or is_locked(folders.sessions / session)

    own = SnapshotStore.of(folders, workspace).folder
    for store in stores(folders):
        with contextlib.suppress(ClaudeBoxError, OSError):
            if store.folder == own or pruning.has_leftovers(store, exists):
                pruning.prune(store, exists, partial(must_stay, store))
