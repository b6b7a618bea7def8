"""Reads files that a box could have written: bounded, never blocking, never led astray."""

import os
import stat
from collections.abc import Sequence

from claude_box.policy.paths import host_path, routes
from claude_box.policy.plan import Mount

_MOST_LINKS = 40


def open_regular(path: str) -> int:
    """A descriptor for a regular file. Raises OSError for a symlink, a FIFO or a device."""
    if not stat.S_ISREG(os.lstat(path).st_mode):  # Merely opening a device can act on it.
        raise OSError(f"{path} is not a regular file")
    descriptor = os.open(path, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK | os.O_NOCTTY)
    if not stat.S_ISREG(os.fstat(descriptor).st_mode):
        os.close(descriptor)
        raise OSError(f"{path} is not a regular file")
    return descriptor


def read_start(path: str, limit: int) -> bytes | None:
    """Up to `limit` bytes of a regular file. None if it is anything else or cannot be read."""
    try:
        with open(open_regular(path), "rb") as file:
            return file.read(min(limit, os.fstat(file.fileno()).st_size))
    except (OSError, ValueError):
        return None


def read_for_box(path: str, limit: int) -> bytes:
    """What is to be copied into a box, so no symlink on the way may choose it. Raises OSError."""
    with open(open_regular(path), "rb") as file:
        if os.readlink(f"/proc/self/fd/{file.fileno()}") != path:
            raise OSError(f"{path} was moved or replaced while it was being copied")
        return file.read(limit)


def names_in(folder: str) -> list[str]:
    try:
        return sorted(os.listdir(folder))
    except (OSError, ValueError):
        return []


def real_path(path: str) -> str | None:
    """Where the host's programs get to by this path, whether or not anything is there."""
    try:
        return os.path.realpath(path)
    except (OSError, ValueError, RecursionError):
        return None


def follow(mounts: Sequence[Mount], link: str) -> str | None:
    """The host path that a symlink leads to, on the host or in a box. None if out of the mounts."""
    for _ in range(_MOST_LINKS):
        reached = real_path(link)
        if reached is None or routes(mounts, reached):
            return reached
        # One that was made in a box names its target by the path in the box.
        in_mount = host_path(mounts, reached)
        if in_mount is None:
            return None
        link = in_mount
    return None
