"""Readies a workspace's caches for a session, and keeps taint from passing through them.

A tainted session can leave a secret in a cache, or a program that the next one runs, and no diff
shows it. So it marks the caches. A later session whose policy restricts the network for that kind
of taint starts with empty ones, unless it inherits the same taint from its conversation.
"""

import contextlib
import fcntl
import itertools
import os
from collections.abc import Iterator
from pathlib import Path

from claude_box.folders import Folders, private_folder
from claude_box.host import caches
from claude_box.host.tool_downloads import chosen_packages
from claude_box.launch.assembly import as_box_error
from claude_box.launch.blueprint import Blueprint
from claude_box.policy.plan import Plan
from claude_box.policy.profile import Label
from claude_box.policy.taint import Taint, floor
from claude_box.policy.tool_caches import KEPT
from claude_box.policy.verdict import Verdict
from claude_box.progress import Progress
from claude_box.session.conversation_taint import ConversationTaint
from claude_box.text import tilde

_DROPPED = "dropped-"


def mark_tainted(plan: Plan, folders: Folders, kind: Label) -> None:
    stored = caches.location(plan, folders)
    try:
        _mark(stored, kind).touch()
    except OSError:
        with contextlib.suppress(OSError):
            _drop(stored)  # Renaming needs no free space.


@contextlib.contextmanager
def in_use(blueprint: Blueprint, progress: Progress) -> Iterator[list[str]]:
    """Yield what the user is told at launch."""
    if not caches.kept_binds(blueprint.grants):
        yield []
        return
    stored = caches.location(blueprint.plan, blueprint.folders)
    with contextlib.ExitStack() as cleanup:
        with as_box_error("prepare the workspace's caches"):
            lock = os.open(private_folder(stored.parent), os.O_RDONLY)
            cleanup.callback(os.close, lock)
            notes = _drop_if_tainted(blueprint, stored)
            private_folder(stored)
            with contextlib.suppress(BlockingIOError):
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
                _tidy(stored)
            fcntl.flock(lock, fcntl.LOCK_SH)
            notes += _seed(blueprint, progress) if blueprint.plan.host_caches else ()
        yield notes


def _mark(stored: Path, kind: Label) -> Path:
    return stored / f"tainted-{kind}"


def _drop(stored: Path) -> None:
    """A running box keeps the folders that it has mounted."""
    with contextlib.suppress(FileNotFoundError):
        stored.rename(stored.with_name(_DROPPED + os.urandom(6).hex()))


def _drop_if_tainted(blueprint: Blueprint, stored: Path) -> list[str]:
    plan = blueprint.plan
    kinds = {
        kind
        for kind in Label
        if _mark(stored, kind).exists()
        and floor(plan.policy, [Taint(kind, "")]) is not Verdict.ALLOW
    }
    if kinds:
        conversations = ConversationTaint(plan, blueprint.folders, "")
        kinds -= {each.kind for each in conversations.at_launch(blueprint.workload.resumption)}
    if not kinds:
        return []
    _drop(stored)
    read = " and ".join(sorted(kinds))
    return [f"this workspace's caches start empty: a session that read {read} input has used them"]


def _tidy(stored: Path) -> None:
    """Do what is safe only while no other session of the workspace runs."""
    if (stored / caches.MOUNT_POINTS).exists():
        from claude_box.launch.caches.mount_points import remove_listed

        remove_listed(stored)
    for folder in stored.parent.iterdir():
        if folder.name in KEPT and not (stored / folder.name).exists():
            folder.rename(stored / folder.name)  # The first release kept them one level up.
        elif folder.name in KEPT or folder.name.startswith(_DROPPED):
            from claude_box.changes.copying.location import remove

            with contextlib.suppress(OSError):
                remove(folder.parent.resolve() / folder.name)


def _seed(blueprint: Blueprint, progress: Progress) -> Iterator[str]:
    from claude_box.launch.caches.seeding import seed

    plan, kept = blueprint.plan, caches.kept_binds(blueprint.grants)
    for found in chosen_packages(plan, blueprint.folders, blueprint.environ):
        missing = f"the box lacks packages from {tilde(found.folder)}"
        if (place := caches.stored_at(f"{plan.home}/{found.row.in_box}", kept)) is None:
            yield f"{missing}: a mount or a toolchain is where they would go"
            continue
        try:
            for done in itertools.accumulate(seed(found, private_folder(place[0]), place[1])):
                progress(f"copying your {found.row.name} cache", done, None)
        except OSError as error:
            yield f"{missing}: {error.strerror or error}"
