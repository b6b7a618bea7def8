"""Sees any process in the box open a labelled path.

The box gets a private copy, which nothing on the host opens, and inotify reports each open of it
before `open` returns. What is too large to copy is watched in place, where the host's opens
count too.
"""

import os
import stat
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from claude_box.host import inotify
from claude_box.host.untrusted import read_for_box
from claude_box.policy.profile import Label
from claude_box.session.guards.guard import Guard
from claude_box.session.guards.standins import make_mount_points

MOST_BYTES = 64 << 20
"""For all of a session's copies, which are kept in memory on most hosts."""
MOST_FILES = 1000
"""In one folder's copy."""

Taint = Callable[[Label, str], None]

_FOLDER_MASK = inotify.OPEN | inotify.ARRIVED


class Tripwires:
    def __init__(self, taint: Taint) -> None:
        self._taint = taint
        self._room = MOST_BYTES
        self._inotify = inotify.Inotify()
        self._wires: dict[int, list[tuple[Guard, str]]] = {}

    def fileno(self) -> int:
        return self._inotify.fileno()

    def copy(self, place: Path, guard: Guard, inside: Sequence[Guard]) -> bool:
        """False if it is too large, unreadable, or a special file."""
        if not (guard.is_folder or guard.host_path.is_file()):
            return False
        try:
            listed, size = [], 0
            for path, status in _tree(guard.host_path, {inner.host_path for inner in inside}):
                listed.append((path, status))
                size += status.st_size if stat.S_ISREG(status.st_mode) else 0
                if size > self._room or len(listed) > MOST_FILES:
                    return False
            self._room -= size
            for path, status in listed:
                _copy(path, status, place / path.relative_to(guard.host_path))
        except PermissionError:
            return False
        make_mount_points(place, guard, inside)
        return True

    def watch(self, source: Path, guard: Guard, inside: Sequence[Guard]) -> None:
        """`source` is what the box has at the guard's path. Raises OSError."""
        guarded = {source / inner.host_path.relative_to(guard.host_path) for inner in inside}
        for path, status in _tree(source, guarded):
            if stat.S_ISDIR(status.st_mode) or path == source:
                watch = self._inotify.watch(str(path), _FOLDER_MASK)
                in_box = str(guard.path / path.relative_to(source))
                self._wires.setdefault(watch, []).append((guard, in_box))

    def drain(self) -> None:
        for watch, mask, name in self._inotify.read():
            if mask & inotify.OVERFLOW:
                tripped = [wire for wires in self._wires.values() for wire in wires]
            elif not mask & inotify.IS_FOLDER:
                tripped = self._wires.get(watch, []) if mask & inotify.OPEN else []
            elif mask & inotify.OPEN:
                continue  # Listing a folder reads no file.
            else:  # The host made a folder, and its files can be opened before it is watched.
                tripped = self._wires.get(watch, [])
            for guard, path in tripped:
                for label in sorted(guard.labels):
                    self._taint(label, f"{path}/{name}" if name else path)

    def close(self) -> None:
        self._inotify.close()


def _tree(top: Path, leave_out: set[Path]) -> Iterator[tuple[Path, os.stat_result]]:
    """Parents first. No symlink is followed."""
    pending = [top]
    while pending:
        path = pending.pop()
        try:
            yield path, (status := path.lstat())
            if stat.S_ISDIR(status.st_mode):
                pending += (inner for inner in path.iterdir() if inner not in leave_out)
        except FileNotFoundError:
            if path == top:
                raise


def _copy(path: Path, status: os.stat_result, place: Path) -> None:
    if stat.S_ISDIR(status.st_mode):
        place.mkdir()
    elif stat.S_ISLNK(status.st_mode):
        place.symlink_to(os.readlink(path))
    elif stat.S_ISREG(status.st_mode):
        place.write_bytes(read_for_box(str(path), status.st_size))
        place.chmod(status.st_mode & 0o777)
        os.utime(place, ns=(status.st_atime_ns, status.st_mtime_ns))
