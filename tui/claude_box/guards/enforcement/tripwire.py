"""Sees any process in the box open a labelled path.

The box gets a private copy, which nothing on the host opens, and inotify reports each open of it
before `open` returns. What is too large to copy is watched in place. The host's opens are
reported there too, so one gives only possible taint, and none if the box has not run.

If events are dropped, every labelled path counts as opened. So tripwires share their inotify
instance with nothing: work on other files must not fill its queue.
"""

import contextlib
import os
import stat
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from claude_box.guards.enforcement.standins import make_mount_points
from claude_box.guards.guard import Guard
from claude_box.host import inotify
from claude_box.host.shared_inotify import Subscription
from claude_box.host.untrusted import read_for_box
from claude_box.policy.taint import OnTaint

MOST_BYTES = 64 << 20
"""For all of a session's copies, which are kept in memory on most hosts."""
MOST_FILES = 1000
"""In one folder's copy."""

_MASK = inotify.OPEN | inotify.ARRIVED


class _Watched(NamedTuple):
    guard: Guard
    path: str
    """In the box."""
    in_place: Path | None
    """The host's own file or folder, if the box has no copy of it."""


class Tripwires:
    def __init__(
        self, subscription: Subscription, taint: OnTaint, box_has_run: Callable[[], bool]
    ) -> None:
        self._subscription, self._taint, self._box_has_run = subscription, taint, box_has_run
        self._sizes: dict[Guard, int] = {}
        self._watched: dict[int, set[_Watched]] = {}
        self._folders_in_place: dict[Guard, set[Path]] = {}
        """With the paths in each that have guards of their own."""

    def copy(self, place: Path, guard: Guard, inside: Sequence[Guard]) -> bool:
        """Copy a guard's file or folder. False if it is too large, unreadable or special."""
        if not (guard.is_folder or guard.host_path.is_file()):
            return False
        room = MOST_BYTES - sum(self._sizes.values())
        try:
            listed, size = [], 0
            for path, status in _tree(guard.host_path, {inner.host_path for inner in inside}):
                listed.append((path, status))
                size += status.st_size if stat.S_ISREG(status.st_mode) else 0
                if size > room or len(listed) > MOST_FILES:
                    return False
            for path, status in listed:
                _copy(path, status, place / path.relative_to(guard.host_path))
        except PermissionError:
            return False
        self._sizes[guard] = size
        make_mount_points(place, guard, inside)
        return True

    def release(self, guard: Guard) -> None:
        """Give back the room of a copy that is no longer needed."""
        self._sizes.pop(guard, None)

    def watch(self, source: Path, guard: Guard, inside: Sequence[Guard]) -> None:
        """Watch `source`, which the box has at the guard's path. Raises OSError."""
        guarded = {source / inner.host_path.relative_to(guard.host_path) for inner in inside}
        self._watch_tree(source, guard.path, guard, guarded, source == guard.host_path)
        if guard.is_folder and source == guard.host_path:
            self._folders_in_place[guard] = guarded

    def drain(self) -> None:
        """Taint for every open so far."""
        opened: dict[tuple[_Watched, str], None] = {}
        for watch, mask, name in self._subscription.read():
            if mask & inotify.OVERFLOW:
                opened |= {(each, ""): None for some in self._watched.values() for each in some}
                self._watch_new_folders()
            for each in list(self._watched.get(watch, ())):
                if not mask & inotify.IS_FOLDER:
                    if mask & inotify.OPEN:
                        opened[each, name] = None
                elif mask & inotify.ARRIVED and each.in_place:
                    # A file in the new folder could be opened before the folder is watched.
                    opened[each, name] = None
                    with contextlib.suppress(FileNotFoundError):
                        path = f"{each.path}/{name}"
                        self._watch_tree(each.in_place / name, path, each.guard, set(), True)
            if mask & inotify.IGNORED:
                self._watched.pop(watch, None)
        has_run = any(each.in_place for each, _ in opened) and self._box_has_run()
        for each, name in opened:
            for label in sorted(each.guard.labels) if has_run or not each.in_place else ():
                self._taint(label, f"{each.path}/{name}" if name else each.path, not each.in_place)

    def _watch_new_folders(self) -> None:
        for guard, guarded in self._folders_in_place.items():
            with contextlib.suppress(FileNotFoundError):
                self._watch_tree(guard.host_path, guard.path, guard, guarded, True)

    def _watch_tree(
        self, top: Path, in_box: str, guard: Guard, leave_out: set[Path], in_place: bool
    ) -> None:
        for path, status in _tree(top, leave_out):
            if stat.S_ISDIR(status.st_mode) or path == top:
                mask = _MASK | (inotify.NOT_UNLINKED if in_place else 0)
                watch = self._subscription.watch(str(path), mask)
                inner = str(in_box / path.relative_to(top))
                watched = _Watched(guard, inner, path if in_place else None)
                self._watched.setdefault(watch, set()).add(watched)


def _tree(top: Path, leave_out: set[Path]) -> Iterator[tuple[Path, os.stat_result]]:
    """Every path in a tree with its status, parents first. No symlink is followed."""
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
