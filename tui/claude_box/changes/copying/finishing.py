"""Gives a copy's folders their modes and times, which filling them would change or run into."""

import os
import stat
from collections.abc import Collection
from pathlib import Path

from claude_box.changes.copying.tree import Folder
from claude_box.changes.snapshots import nofollow
from claude_box.changes.snapshots.capture import GONE
from claude_box.changes.snapshots.trees import join


def finish(top: Path, folders: dict[str, Folder]) -> None:
    with nofollow.top_folder(top) as descriptor:
        _finish_in(descriptor, "", folders, _children(folders))


def _children(folders: Collection[str]) -> dict[str, list[str]]:
    children: dict[str, list[str]] = {}
    for path in filter(None, folders):
        parent, _, name = path.rpartition("/")
        children.setdefault(parent, []).append(name)
    return children


def _finish_in(
    descriptor: int, path: str, folders: dict[str, Folder], children: dict[str, list[str]]
) -> None:
    for name in children.get(path, ()):
        try:
            inner = os.open(name, nofollow.FOLDER, dir_fd=descriptor)
        except OSError as error:
            if error.errno in GONE:
                continue
            raise
        try:
            _finish_in(inner, join(path, name), folders, children)
        finally:
            os.close(inner)
    status = folders[path].status
    if not path or status.st_mode & 0o7700 != stat.S_IRWXU:
        os.fchmod(descriptor, stat.S_IMODE(status.st_mode))
    os.utime(descriptor, ns=(status.st_atime_ns, status.st_mtime_ns))
