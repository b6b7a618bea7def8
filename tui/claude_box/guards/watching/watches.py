"""Keeps inotify watches on the mounts' folders and files, within a budget."""

import os
from collections.abc import Callable
from typing import NamedTuple

from claude_box.host import inotify
from claude_box.host.shared_inotify import SharedInotify

MOST_WATCHES = 30_000
"""The user's editor and other sessions draw on the same kernel limit."""
RESERVED_WATCHES = 5_000
"""Priority paths may use this many more."""

_EVENTS_AT_ONCE = 500
"""The event loop gets a turn after so many, so that a flood keeps no guard waiting."""


class PathChange(NamedTuple):
    path: str
    mask: int
    scanned: bool
    """The watch was added by a scan, and not only for a host-run file."""


class Watches:
    """A set of watches. It is in one of three states, and only moves down this list.

    - Complete: every path that was added is watched.
    - Over budget: the watches stay, but only priority paths get new ones.
    - Closed: nothing is watched. If the kernel ran out, this gives other programs room again.
    """

    def __init__(
        self,
        shared: SharedInotify,
        on_change: Callable[[PathChange], None],
        on_overflow: Callable[[], None],
        on_limit: Callable[[str], None],
    ) -> None:
        self._on_change, self._on_overflow, self._on_limit = on_change, on_overflow, on_limit
        self.is_complete = True
        self.is_closed = False
        self._shared = shared
        self._subscription = shared.subscribe(lambda: self._read(_EVENTS_AT_ONCE))
        self._paths: dict[int, str] = {}
        self._scanned: set[int] = set()

    def add(self, path: str, mask: int, *, priority: bool, scanned: bool = False) -> bool:
        """Watch a path for these events too. Returns whether the watch is new."""
        if self.is_closed:
            return False
        if len(self._paths) >= MOST_WATCHES + RESERVED_WATCHES * priority:
            self._reach_limit(f"the mounts need more than {MOST_WATCHES:,} watches", priority)
            return False
        try:
            self._shared.expect_floods()
        except OSError as error:
            self._reach_limit(str(error), close=True)
            return False
        try:
            watch = self._subscription.watch(path, mask)
        except inotify.LimitReached as error:
            self._reach_limit(str(error), close=True)
            return False
        except OSError:
            return False  # The path is gone or unreadable. The scan finds out which.
        is_new = watch not in self._paths
        self._paths[watch] = path
        if scanned:
            self._scanned.add(watch)
        return is_new

    def close(self) -> None:
        """Report what is still queued, and add no more watches."""
        self._read()
        self.is_closed = True

    def _read(self, most: int | None = None) -> None:
        for watch, mask, name in self._subscription.read(most):
            if mask & inotify.OVERFLOW:
                self._on_overflow()
            elif mask & inotify.IGNORED:
                self._paths.pop(watch, None)
                self._scanned.discard(watch)
            elif (path := self._paths.get(watch)) and (name or mask & inotify.MODIFY):
                path = os.path.join(path, name) if name else path
                self._on_change(PathChange(path, mask, watch in self._scanned))

    def _reach_limit(self, reason: str, close: bool) -> None:
        if close:
            self._shared.unwatch(self._subscription)
            self.close()
        if close or self.is_complete:
            self.is_complete = False
            self._on_limit(reason)
