"""Where copies are kept, and how one is deleted."""

import contextlib
import os
import stat
from pathlib import Path

from claude_box.changes.snapshots import nofollow
from claude_box.changes.store import SnapshotStore
from claude_box.folders import Folders


def new_place(folders: Folders, workspace: Path) -> Path:
    """Returns an unused path with no symlink in it. Nothing is made."""
    return folders.workspace_state(workspace).resolve() / "copies" / os.urandom(6).hex()


def store_of(tree: Path) -> SnapshotStore:
    """Returns the snapshots of the workspace that this is a copy of."""
    return SnapshotStore(tree.parents[1] / "snapshots")


def remove(tree: Path) -> None:
    """Deletes a copy, if it exists. Raises OSError."""
    with contextlib.suppress(FileNotFoundError), nofollow.top_folder(tree.parent) as parent:
        remove_in(parent, tree.name)


def remove_in(parent: int, name: str) -> None:
    """Deletes a file or a folder, whatever its modes and its depth. It follows no symlink."""
    try:
        return os.unlink(name, dir_fd=parent)
    except FileNotFoundError:
        return None
    except IsADirectoryError:
        nofollow.set_folder_mode(parent, name, stat.S_IRWXU)
    with nofollow.folder(parent, name) as top:
        pending = [os.curdir]
        while pending:
            pending += _empty(top, pending.pop())
    return os.rmdir(name, dir_fd=parent)


def _empty(top: int, name: str) -> list[str]:
    """Deletes a folder's files, and moves its folders up into `top`. Returns their new names."""
    moved = []
    with nofollow.folder(top, name) as folder:
        for inner in os.listdir(folder):
            try:
                os.unlink(inner, dir_fd=folder)
            except IsADirectoryError:
                nofollow.set_folder_mode(folder, inner, stat.S_IRWXU)
                moved.append(os.urandom(12).hex())
                os.rename(inner, moved[-1], src_dir_fd=folder, dst_dir_fd=top)
    if name != os.curdir:
        os.rmdir(name, dir_fd=top)
    return moved
