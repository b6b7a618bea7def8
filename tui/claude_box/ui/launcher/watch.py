"""Tells when something changed in the folders that a scan walked."""

import contextlib
import os
import time
from collections.abc import Iterable
from pathlib import Path

from watchfiles._rust_notify import RustNotify, WatchfilesRustInternalError

MOST_FOLDERS = 4000
"""Running sessions draw on the same inotify limit for their guards, so some is left for them."""

_STEP_MS = 200


class Watch:
    """A trigger only: the scan's own walk says what is there.

    Each folder has its own watch, because a recursive one follows symlinks and enters the
    dependency folders that the scan skips.
    """

    def __init__(self) -> None:
        self.complete = False
        """Every folder is watched."""
        self._wanted: frozenset[Path] = frozenset()
        self._notify: RustNotify | None = None

    def cover(self, folders: Iterable[Path]) -> bool:
        """Watch these folders. True if a change in one of them could have been missed till now."""
        wanted = frozenset(folders)
        if wanted == self._wanted:
            return False
        self._wanted = wanted
        self._close()
        # watchfiles takes only names that are valid UTF-8.
        names = [name for name in map(os.fspath, wanted) if name.isprintable()]
        names = sorted(names, key=lambda name: name.count("/"))[:MOST_FOLDERS]
        with contextlib.suppress(OSError, WatchfilesRustInternalError):
            self._notify = RustNotify(names, False, False, 0, False, False)
        self.complete = self._notify is not None and len(names) == len(wanted)
        return True

    def changed(self, seconds: float) -> bool:
        """Wait this long for a change since the last call."""
        if self._notify is None:
            time.sleep(seconds)
            return False
        timeout = max(1, int(seconds * 1000))
        result: object
        try:
            result = self._notify.watch(1, min(_STEP_MS, timeout), timeout, None)
        except (OSError, WatchfilesRustInternalError):
            # An event named a file that is not UTF-8. That spoils the watcher for good.
            result = set()
            self._wanted = frozenset()
        if result == "signal":
            raise KeyboardInterrupt
        if result != "timeout" and _folder_may_be_new(result, self._wanted):
            self._wanted = frozenset()
        return result != "timeout"

    def _close(self) -> None:
        if self._notify is not None:
            self._notify.close()
            self._notify = None


def _folder_may_be_new(changes: object, watched: frozenset[Path]) -> bool:
    """A folder that was deleted and made again has its old name, and no watch."""
    return isinstance(changes, set) and any(Path(name) in watched for _, name in changes)
