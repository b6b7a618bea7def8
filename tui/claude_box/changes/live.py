"""Looks at single paths in a folder as it is now, in the terms of a snapshot."""

import errno
import os
import stat

from claude_box.changes.snapshots import nofollow
from claude_box.changes.snapshots.capture import LARGEST_FILE
from claude_box.changes.snapshots.objects import id_of_chunks, object_id
from claude_box.changes.snapshots.trees import Entry, Omission

_ABSENT = (errno.ENOENT, errno.ENOTDIR, errno.ELOOP)


def entry(top: int, path: str, *, hashed: bool = True) -> Entry | None:
    """Returns what is at the path. Behind a symlink there is nothing. No content is stored."""
    folder, name = os.path.split(path)
    try:
        with nofollow.folder_below(top, folder) as parent:
            return entry_in(parent, name, hashed=hashed)
    except PermissionError:
        return Entry(Omission.UNREADABLE)
    except OSError as error:
        if error.errno in _ABSENT:
            return None
        raise


def entry_in(parent: int, name: str, *, hashed: bool = True) -> Entry | None:
    try:
        status = os.stat(name, dir_fd=parent, follow_symlinks=False)
    except FileNotFoundError:
        return None
    if stat.S_ISLNK(status.st_mode):
        target = os.fsencode(os.readlink(name, dir_fd=parent))
        return Entry(stat.S_IFLNK | 0o777, len(target), object_id(target))
    if stat.S_ISDIR(status.st_mode) or not hashed:
        return Entry(status.st_mode)
    if not stat.S_ISREG(status.st_mode):
        return Entry(Omission.SPECIAL)
    with open(nofollow.open_file(parent, name), "rb") as file:
        held = id_of_chunks(nofollow.chunks(file.fileno(), status.st_size))
    return Entry(status.st_mode, status.st_size, held)


def content(top: int, path: str) -> bytes:
    folder, name = os.path.split(path)
    with (
        nofollow.folder_below(top, folder) as parent,
        open(nofollow.open_file(parent, name), "rb") as file,
    ):
        return file.read(min(os.fstat(file.fileno()).st_size, LARGEST_FILE))


def names(top: int, folder: str) -> list[str]:
    with nofollow.folder_below(top, folder) as descriptor:
        return os.listdir(descriptor)
