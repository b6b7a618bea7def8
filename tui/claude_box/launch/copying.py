"""Turns the blueprint of a `--copy` launch into one whose workspace is a new copy.

A copy is pending from before it is made until its launch ends. It then stays only if a session
has recorded it. What a killed launch left pending is settled in the same way by the next one.
"""

import contextlib
import os
from collections.abc import Iterator
from pathlib import Path

from claude_box.errors import ClaudeBoxError
from claude_box.folders import Folders
from claude_box.host.untrusted import names_in
from claude_box.launch.assembly import as_box_error
from claude_box.launch.blueprint import Blueprint
from claude_box.progress import Progress, silent
from claude_box.store.folder_lock import LockedFolder, delete_folder, is_locked
from claude_box.store.sessions import Store
from claude_box.text import tilde

_LINK = "copy"


@contextlib.contextmanager
def copied(
    blueprint: Blueprint, progress: Progress = silent, *, whole: bool = True
) -> Iterator[Blueprint]:
    """Yields the blueprint to launch. Without `--copy` it is the one given.

    Without `whole`, the copy has only what the guards are laid on. That does for a trial box.
    """
    folders, plan = blueprint.folders, blueprint.plan
    for name in names_in(str(_pending(folders))):
        if name[0] != "." and not is_locked(marker := _pending(folders) / name):
            _settle(marker, folders)
    if not plan.copies:
        yield blueprint
        return
    from claude_box.changes.copying.location import new_place  # Most launches need none of it.
    from claude_box.launch.workspace_copy import make, reopen

    if plan.resumes and plan.resumes.copy:
        yield reopen(blueprint, plan.resumes.copy)
        return
    tree = new_place(folders, plan.identity)
    with contextlib.ExitStack() as cleanup:
        with as_box_error(f"copy {tilde(plan.workspace.source)} into {tilde(folders.state)}"):
            folder_lock = cleanup.enter_context(
                contextlib.closing(LockedFolder(_pending(folders) / tree.name))
            )
            cleanup.callback(_settle, folder_lock.folder, folders)
            (folder_lock.folder / _LINK).symlink_to(tree)
            made = make(
                blueprint, tree, lambda n: progress("copying the workspace", n, None), whole
            )
        yield made


def _pending(folders: Folders) -> Path:
    return folders.state / "pending-copies"


def _settle(marker: Path, folders: Folders) -> None:
    """Deletes a pending copy unless a session has it. After an error the next launch tries."""
    from claude_box.changes.copying.location import remove, store_of

    with contextlib.suppress(OSError, ClaudeBoxError):
        if (marker / _LINK).is_symlink():
            tree = Path(os.readlink(marker / _LINK))
            store = store_of(tree)
            sessions = filter(Store(folders).get, store.sessions())
            timelines = filter(None, map(store.timeline, sessions))
            if not any(root.tree == tree for timeline in timelines for root in timeline.roots):
                remove(tree)
                store.stat_cache(tree).unlink(missing_ok=True)
        delete_folder(marker)
