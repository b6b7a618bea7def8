"""Reads and replaces single paths in a copy. Its symlinks are the user's, so none is followed."""

import contextlib
import errno
import os
import stat
from collections.abc import Iterator
from pathlib import Path

from claude_box.changes.copying.location import remove_in
from claude_box.changes.snapshots import nofollow
from claude_box.changes.snapshots.capture import GONE

_NEW = os.O_WRONLY | os.O_CREAT | os.O_EXCL


class CopyEditor:
    """Each path is from the top of the copy."""

    def __init__(self, top: Path) -> None:
        self.top = top

    def read(self, path: str, limit: int = 1 << 20) -> bytes | None:
        """Returns None unless it is a regular file within the limit."""
        with (
            contextlib.suppress(OSError),
            self._parent(path) as (parent, name),
            open(name, "rb", opener=lambda *_: nofollow.open_file(parent, name)) as file,
        ):
            status = os.fstat(file.fileno())
            if stat.S_ISREG(status.st_mode) and status.st_size <= limit:
                return file.read()
        return None

    def write(self, path: str, content: bytes, mode: int = 0o644) -> None:
        """Puts a new file in place of whatever is there. Without its folder, it does nothing."""
        with _unless_gone(), self._parent(path) as (parent, name):
            remove_in(parent, name)
            with open(os.open(name, _NEW, mode, dir_fd=parent), "wb") as file:
                file.write(content)
                _own_like(parent, name)

    def rewrite(self, path: str, content: bytes) -> None:
        """Changes what a regular file holds, and keeps its mode and times."""
        with self._parent(path) as (parent, name):
            status = os.stat(name, dir_fd=parent, follow_symlinks=False)
            self.write(path, content, stat.S_IMODE(status.st_mode))
            times = status.st_atime_ns, status.st_mtime_ns
            os.utime(name, ns=times, dir_fd=parent, follow_symlinks=False)

    def make_folder(self, path: str) -> None:
        with (
            _unless_gone(),
            contextlib.suppress(FileExistsError),
            self._parent(path) as (parent, name),
        ):
            os.mkdir(name, 0o755, dir_fd=parent)
            _own_like(parent, name)

    def remove(self, path: str) -> None:
        with _unless_gone(), self._parent(path) as (parent, name):
            remove_in(parent, name)

    def move(self, path: str, to: str) -> None:
        """Moves a path over whatever is at `to`. A folder is merged into one that is there."""
        if self.is_folder(path) and self.is_folder(to):
            for name in os.listdir(self.top / path):
                self.move(f"{path}/{name}", f"{to}/{name}")
            return self.remove(path)
        with _unless_gone(), self._parent(path) as (old, name), self._parent(to) as (new, new_name):
            os.stat(name, dir_fd=old, follow_symlinks=False)
            remove_in(new, new_name)
            os.rename(name, new_name, src_dir_fd=old, dst_dir_fd=new)
        return None

    def is_folder(self, path: str) -> bool:
        with contextlib.suppress(OSError), self._parent(path) as (parent, name):
            return stat.S_ISDIR(os.stat(name, dir_fd=parent, follow_symlinks=False).st_mode)
        return False

    @contextlib.contextmanager
    def _parent(self, path: str) -> Iterator[tuple[int, str]]:
        folder, name = os.path.split(path)
        if {"", os.curdir, os.pardir} & set(path.split("/")):
            raise FileNotFoundError(errno.ENOENT, "not a path in the copy", path)
        with nofollow.top_folder(self.top) as top, nofollow.folder_below(top, folder) as parent:
            yield parent, name


def _own_like(parent: int, name: str) -> None:
    if os.geteuid() == 0:
        status = os.fstat(parent)
        os.chown(name, status.st_uid, status.st_gid, dir_fd=parent, follow_symlinks=False)


@contextlib.contextmanager
def _unless_gone() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        if error.errno not in GONE:
            raise
