"""Tells when something changed in the folders that a scan walked."""

import contextlib
import os
import time
from collections.abc import Iterable
from pathlib import Path

from watchfiles import Change
from watchfiles._rust_notify import RustNotify, WatchfilesRustInternalError

from claude_box.checks.signatures import is_candidate

MOST_FOLDERS = 4000
"""Running sessions draw on the same inotify limit for their guards, so some is left for them."""

_STEP_MS = 100
_PROFILES = (".yaml", ".yml")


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
        """Wait this long for a change, since the last call, that could alter a scan."""
        if self._notify is None:
            time.sleep(seconds)
            return False
        deadline = time.monotonic() + seconds
        while True:
            timeout = max(1, int((deadline - time.monotonic()) * 1000))
            try:
                changes = self._notify.watch(1, min(_STEP_MS, timeout), timeout, None)
            except (OSError, WatchfilesRustInternalError):
                # An event named a file that is not UTF-8. That spoils the watcher for good.
                self._wanted = frozenset()
                return True
            if changes == "signal":
                raise KeyboardInterrupt
            if isinstance(changes, str):
                return False
            # A folder that was deleted and made again has its old name, and no watch.
            if any(Path(name) in self._wanted for _, name in changes):
                self._wanted = frozenset()
            if any(_matters(Change(change), name) for change, name in changes):
                return True
            if time.monotonic() >= deadline:
                return False

    def _close(self) -> None:
        if self._notify is not None:
            self._notify.close()
            self._notify = None


def _matters(change: Change, path: str) -> bool:
    """Not a write to a log or a source file, whose content neither a scan nor a plan reads."""
    is_read = is_candidate(os.path.basename(path)) or "/." in path or path.endswith(_PROFILES)
    return change is not Change.modified or is_read or not os.path.isfile(path)
