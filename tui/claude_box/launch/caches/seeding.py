"""Copies the host's package caches into a workspace's own.

With a copy, a box cannot change the user's cache, its tools can write as they expect to, a file
with a login can be left out, and every engine can do it. Where the file system can clone files,
the copy takes no room.
"""

import contextlib
import errno
import fnmatch
import os
import re
from collections.abc import Iterator
from pathlib import Path

from claude_box.changes.copying.files import FileCopier
from claude_box.host.tool_downloads import Found
from claude_box.host.untrusted import NotRegularFile, names_in, open_regular
from claude_box.launch.caches.folders import made

SPARE_BYTES = 1 << 30
"""The copy stops before the disk has less than this free."""
MAX_RECORD = 64 << 20
"""A larger record is left out unread."""

_LOGIN = re.compile(
    rb"https?://[^/\s\"'<>\0]*@"
    rb"|https?://[^\s\"'<>\0?]*\?[^\s\"'<>\0]*(?:token|sig|key|auth|credential|secret|pass)"
    rb"|\bauthorization\W{1,8}(?:basic|bearer|token)|set-cookie",
    re.IGNORECASE,
)


def has_login(record: bytes) -> bool:
    """Java's properties files put a backslash before each colon."""
    return bool(_LOGIN.search(record.replace(b"\\:", b":")))


def seed(found: Found, top: Path, path: str) -> Iterator[int]:
    """Copy the files that are missing at `path` below the kept folder `top`. Raises OSError.

    Yields the number of files in each folder that had some to copy.
    """
    records = re.compile("|".join(map(fnmatch.translate, found.row.records.split())) or r"\Z")
    copier = FileCopier()
    for database in (part for part in found.parts if part.endswith(".db")):
        _make_way(found, database, top, path)
    for folder, names in _folders(found):
        there = f"{top}/{path}/{folder}"
        missing = set(names).difference(names_in(there))
        if not missing and os.path.isdir(there):
            continue
        with made(top, f"{path}/{folder}") as into:
            for name in missing:
                below = os.path.join(folder, name)
                source, is_record = f"{found.folder}/{below}", bool(records.match(below))
                # The host's own tools may be pruning the cache, or have written to it as root.
                with contextlib.suppress(FileNotFoundError, PermissionError, NotRegularFile):
                    _copy(copier, source, into, name, is_record)
        yield len(missing)


def _make_way(found: Found, database: str, top: Path, path: str) -> None:
    """Delete the workspace's SQLite index of the cache, once for each version of the host's.

    The tool would otherwise not know of the packages that are copied.
    """
    folder, name = os.path.split(database)
    version = os.stat(f"{found.folder}/{database}").st_mtime_ns
    with made(top, f"{path}/{folder}") as into, contextlib.suppress(FileExistsError):
        os.mknod(f".seeded-{name}-{version}", dir_fd=into)
        for suffix in ("", "-wal", "-shm", "-journal"):
            with contextlib.suppress(FileNotFoundError):
                os.unlink(name + suffix, dir_fd=into)


def _folders(found: Found) -> Iterator[tuple[str, list[str]]]:
    """Yield each folder, with the names of all that is in it but its subfolders."""
    ahead = []
    for part in found.parts:
        if os.path.isdir(f"{found.folder}/{part}"):
            ahead.append(part)
        else:
            yield os.path.dirname(part), [os.path.basename(part)]
    while ahead:
        folder = ahead.pop()
        try:
            with os.scandir(f"{found.folder}/{folder}") as entries:
                kinds = {entry.name: entry.is_dir(follow_symlinks=False) for entry in entries}
        except (FileNotFoundError, PermissionError):
            continue
        ahead += (f"{folder}/{name}" for name, is_folder in kinds.items() if is_folder)
        yield folder, [name for name, is_folder in kinds.items() if not is_folder]


def _copy(copier: FileCopier, source: str, into: int, name: str, is_record: bool) -> None:
    draft = f".seeding-{os.urandom(8).hex()}"  # A tool must never find half a file.
    try:
        if os.path.islink(source):
            os.symlink(os.readlink(source), draft, dir_fd=into)  # Only a box will follow it.
        else:
            with open(open_regular(source), "rb") as original:
                status, disk = os.fstat(original.fileno()), os.statvfs(into)
                if is_record and (status.st_size > MAX_RECORD or has_login(original.read())):
                    return
                if disk.f_bavail * disk.f_frsize < status.st_size + SPARE_BYTES:
                    raise OSError(errno.ENOSPC, "the disk would have less than 1 GiB free")
                os.close(copier.copy(original.fileno(), status, into, draft))
        os.rename(draft, name, src_dir_fd=into, dst_dir_fd=into)
    except BaseException:
        with contextlib.suppress(OSError):
            os.unlink(draft, dir_fd=into)
        raise
