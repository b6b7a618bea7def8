"""Opens files that a box could have written, with a size limit and without blocking."""

import os
import stat
from collections.abc import Sequence

from claude_box.policy.mounts import Mount, host_path, routes

_MOST_LINKS = 40


class NotRegularFile(OSError):
    """The path names something other than a regular file."""


def open_regular(path: str) -> int:
    """Open a file for reading. Raises NotRegularFile for a symlink, a FIFO or a device."""
    if not stat.S_ISREG(os.lstat(path).st_mode):  # Merely opening a device can act on it.
        raise NotRegularFile(f"{path} is not a regular file")
    descriptor = os.open(path, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK | os.O_NOCTTY)
    if not stat.S_ISREG(os.fstat(descriptor).st_mode):
        os.close(descriptor)
        raise NotRegularFile(f"{path} is not a regular file")
    return descriptor


def read_start(path: str, limit: int) -> bytes | None:
    """Return up to `limit` bytes of a regular file, or None if it is not one or cannot be read."""
    try:
        with open(open_regular(path), "rb") as file:
            return file.read(min(limit, os.fstat(file.fileno()).st_size))
    except (OSError, ValueError):
        return None


def read_for_box(path: str, limit: int) -> bytes:
    """Read a file that will be copied into a box. Raises OSError if its path has a symlink in it.

    A box could otherwise point that symlink at any file on the host.
    """
    with open(open_regular(path), "rb") as file:
        if os.readlink(f"/proc/self/fd/{file.fileno()}") != path:
            raise OSError(f"{path} was moved or replaced while it was being copied")
        return file.read(limit)


def rewrite(path: str, content: bytes) -> None:
    """Write a file if it has this one name, and is reached through no symlink. Raises OSError."""
    with open(open_regular(path), "rb") as file:
        opened = f"/proc/self/fd/{file.fileno()}"
        if os.readlink(opened) == path and os.fstat(file.fileno()).st_nlink == 1:
            with open(opened, "wb") as same:
                same.write(content)


def names_in(folder: str) -> list[str]:
    try:
        return sorted(os.listdir(folder))
    except (OSError, ValueError):
        return []


def real_path(path: str) -> str | None:
    """Resolve a path's symlinks as the host would. The result need not exist."""
    try:
        return os.path.realpath(path)
    except (OSError, ValueError, RecursionError):
        return None


def follow(mounts: Sequence[Mount], link: str) -> str | None:
    """Return the host path that a symlink leads to, or None if that is outside the mounts."""
    for _ in range(_MOST_LINKS):
        reached = real_path(link)
        if reached is None or routes(mounts, reached):
            return reached
        # A symlink that was made in a box names its target by the path in the box.
        in_mount = host_path(mounts, reached)
        if in_mount is None:
            return None
        link = in_mount
    return None
