"""Makes the mount points of what is placed inside a kept cache, such as a downloaded browser.

An engine would follow a symlink that an earlier box left on the way. And once nothing is mounted
there, a tool would take the empty mount point for a finished download, so each one is listed.
"""

import contextlib
import os
import stat
from collections.abc import Iterable
from pathlib import Path

from claude_box.changes.copying.location import remove_in
from claude_box.changes.snapshots import nofollow
from claude_box.errors import UsageError
from claude_box.host.caches import MOUNT_POINTS, Inside
from claude_box.launch.caches.folders import made
from claude_box.policy.layout import Bind, File, Link, Placement
from claude_box.text import tilde


def make(inside: Iterable[Inside]) -> None:
    """Raises OSError."""
    for holder, placement in inside:
        if isinstance(placement, File) and placement.writable:
            raise UsageError(
                f"{tilde(holder.target)} cannot be kept as a cache",
                f"It would keep {tilde(placement.target)}, which is made anew for each session.",
                "Name the folder of downloads inside it.",
            )
        top, path = holder.source, placement.target[len(holder.target) + 1 :]
        with open(top.parent / MOUNT_POINTS, "ab") as listed:
            listed.write(os.fsencode(f"{top.name}/{path}\0"))
        _make(top, path, placement)


def _make(top: Path, path: str, placement: Placement) -> None:
    is_file = isinstance(placement, File) or (
        isinstance(placement, Bind) and not placement.source.is_dir()
    )
    if not (is_file or isinstance(placement, Link)):
        with made(top, path):
            return
    folder, name = os.path.split(path)
    with made(top, folder) as parent:
        with contextlib.suppress(FileNotFoundError):
            if is_file and stat.S_ISREG(os.lstat(name, dir_fd=parent).st_mode):
                return
            remove_in(parent, name)
        if is_file:
            os.mknod(name, dir_fd=parent)


def remove_listed(stored: Path) -> None:
    """Call it only while no box uses the caches, since it would take that box's mounts away."""
    paths = os.fsdecode((stored / MOUNT_POINTS).read_bytes()).split("\0")[:-1]
    for folder, name in map(os.path.split, set(paths)):
        with (
            contextlib.suppress(OSError),
            nofollow.folder(None, str(stored)) as top,
            nofollow.folder_below(top, folder, nofollow.CHANGE) as parent,
        ):
            status = os.lstat(name, dir_fd=parent)
            if stat.S_ISDIR(status.st_mode):
                os.rmdir(name, dir_fd=parent)
            elif stat.S_ISLNK(status.st_mode) or not status.st_size:
                os.unlink(name, dir_fd=parent)
    (stored / MOUNT_POINTS).unlink()
