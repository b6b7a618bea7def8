"""Opens what lies in a folder that a box can write, one name at a time, following no symlink.

An owner can always open up a file again, so a mode such as 000 must not put it beyond a snapshot
or an undo. Such a mode is lifted while the file is open, and then put back.
"""

import contextlib
import os
import stat
from collections.abc import Iterator
from pathlib import Path

from claude_box.changes.snapshots.objects import CHUNK

LIST, CHANGE = stat.S_IRUSR | stat.S_IXUSR, stat.S_IRWXU
"""The permissions needed in a folder."""

FILE = os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK | os.O_NOCTTY
FOLDER = os.O_RDONLY | os.O_NOFOLLOW | os.O_DIRECTORY
_HANDLE = os.O_PATH | os.O_NOFOLLOW


class _Closing:
    def __init__(self, descriptor: int) -> None:
        self._descriptor = descriptor

    def __enter__(self) -> int:
        return self._descriptor

    def __exit__(self, *_: object) -> None:
        os.close(self._descriptor)


@contextlib.contextmanager
def top_folder(path: Path, needs: int = LIST) -> Iterator[int]:
    """Opens a folder by an absolute path that had no symlink in it at launch."""
    with contextlib.ExitStack() as stack:
        above = None
        try:
            for name in path.parent.parts:
                above = os.open(name, _HANDLE | os.O_DIRECTORY, dir_fd=above)
                stack.callback(os.close, above)
            descriptor = stack.enter_context(folder(above, path.name, needs))
        except OSError as error:
            raise OSError(error.errno, error.strerror, str(path)) from None
        yield descriptor


@contextlib.contextmanager
def folder_below(top: int, path: str, needs: int = LIST) -> Iterator[int]:
    """Opens a folder by its path from `top`. An empty path is `top` itself."""
    with contextlib.ExitStack() as stack:
        *above, last = path.split("/")
        for name in above:
            top = stack.enter_context(folder(top, name))
        yield stack.enter_context(folder(top, last or ".", needs))


@contextlib.contextmanager
def folder(parent: int | None, name: str, needs: int = LIST) -> Iterator[int]:
    handle = os.open(name, _HANDLE | os.O_DIRECTORY, dir_fd=parent)
    try:
        with _permitted(handle, needs):
            descriptor = os.open(".", os.O_RDONLY, dir_fd=handle)
            try:
                yield descriptor
            finally:
                os.close(descriptor)
    finally:
        os.close(handle)


def listed_folder(parent: int, name: str, mode: int) -> contextlib.AbstractContextManager[int]:
    """Opens a folder as `folder` does, with fewer calls if its known mode lets its owner in."""
    if mode & LIST != LIST:
        return folder(parent, name)
    return _Closing(os.open(name, FOLDER, dir_fd=parent))


def handle_below(top: int, path: str) -> int:
    """Returns a descriptor that only names a folder. It lifts no mode."""
    handle = os.dup(top)
    for name in filter(None, path.split("/")):
        above = handle
        try:
            handle = os.open(name, _HANDLE | os.O_DIRECTORY, dir_fd=above)
        finally:
            os.close(above)
    return handle


def open_file(parent: int, name: str) -> int:
    """Opens a file for reading. The caller checks with `fstat` that it is still a regular one."""
    try:
        return os.open(name, FILE, dir_fd=parent)
    except PermissionError:
        handle = os.open(name, _HANDLE, dir_fd=parent)
    try:
        with _permitted(handle, stat.S_IRUSR):
            return os.open(f"/proc/self/fd/{handle}", FILE & ~os.O_NOFOLLOW)
    finally:
        os.close(handle)


def chunks(descriptor: int, size: int) -> Iterator[bytes]:
    """Yields at most `size` bytes of a file, which a running box could make grow for ever."""
    while size > 0 and (chunk := os.read(descriptor, min(CHUNK, size))):
        size -= len(chunk)
        yield chunk


def set_folder_mode(parent: int, name: str, mode: int) -> None:
    handle = os.open(name, _HANDLE | os.O_DIRECTORY, dir_fd=parent)
    try:
        os.chmod(f"/proc/self/fd/{handle}", stat.S_IMODE(mode))
    finally:
        os.close(handle)


@contextlib.contextmanager
def _permitted(handle: int, needs: int) -> Iterator[None]:
    status = os.fstat(handle)
    if status.st_mode & needs == needs or not 0 != os.geteuid() == status.st_uid:
        yield
        return
    path, mode = f"/proc/self/fd/{handle}", stat.S_IMODE(status.st_mode)
    os.chmod(path, mode | needs)
    try:
        yield
    finally:
        os.chmod(path, mode)
