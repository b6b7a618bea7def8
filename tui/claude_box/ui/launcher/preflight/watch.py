"""Tells when something changed in the folders that a scan walked."""

import os
import time
from collections.abc import Generator, Iterable
from pathlib import Path

import watchfiles
from watchfiles import Change

from claude_box.guards.scan.signatures import is_candidate
from claude_box.host.untrusted import names_in

MOST_FOLDERS = 4000
"""Running sessions draw on the same inotify limit for their guards, so some is left for them."""

_POLL_SECONDS = 0.1
_FAILURES = (OSError, RuntimeError)
_PROFILES = (".yaml", ".yml")


class Watch:
    """Says when to scan again. It does not say what changed: the scan finds that.

    Each folder has its own watch, because a recursive one follows symlinks and enters the
    dependency folders that the scan skips.
    """

    def __init__(self) -> None:
        self.complete = False
        """Every folder is watched."""
        self._wanted: frozenset[Path] = frozenset()
        self._was_spoiled = False
        self._changes: Generator[set[tuple[Change, str]], None, None] | None = None
        self._pending: set[tuple[Change, str]] = set()

    def cover(self, folders: Iterable[Path]) -> bool:
        """Watch these folders. True if a change in one of them could have been missed till now."""
        wanted = frozenset(folders)
        if wanted == self._wanted:
            return False
        self._wanted = wanted
        self._close()
        names = [name for name in map(os.fspath, wanted) if self._can_watch(name)]
        names = sorted(names, key=lambda name: name.count("/"))[:MOST_FOLDERS]
        # With the shortest waits, each step of this generator is a poll.
        self._changes = watchfiles.watch(
            *names,
            watch_filter=None,
            debounce=1,
            step=1,
            rust_timeout=1,
            yield_on_timeout=True,
            debug=False,
            force_polling=False,
            recursive=False,
            ignore_permission_denied=False,
        )
        try:
            self._pending = next(self._changes)  # The first step sets the watches.
        except _FAILURES:
            self._close()
        self.complete = self._changes is not None and len(names) == len(wanted)
        return True

    def changed(self, seconds: float) -> bool:
        """Wait this long for a change, since the last call, that could alter a scan."""
        if self._changes is None:
            time.sleep(seconds)
            return False
        deadline = time.monotonic() + seconds
        while True:
            try:
                changes, self._pending = self._pending | next(self._changes), set()
            except _FAILURES:
                # An event named a file that is not UTF-8. That spoils the watcher for good.
                self._wanted, self._was_spoiled = frozenset(), True
                self._close()
                return True
            # A folder that was deleted and made again has its old name, and no watch.
            if any(Path(name) in self._wanted for _, name in changes):
                self._wanted = frozenset()
            if any(_matters(change, name) for change, name in changes):
                return True
            if (left := deadline - time.monotonic()) <= 0:
                return False
            time.sleep(min(left, _POLL_SECONDS))

    def _can_watch(self, folder: str) -> bool:
        """watchfiles takes only UTF-8 names. Even the scan's read of another file spoils it."""
        inside = names_in(folder) if self._was_spoiled else ()
        return all(name.isprintable() for name in (folder, *inside))

    def _close(self) -> None:
        if self._changes is not None:
            self._changes.close()
            self._changes = None


def _matters(change: Change, path: str) -> bool:
    """Not a write to a log or a source file, whose content neither a scan nor a plan reads."""
    is_read = is_candidate(os.path.basename(path)) or "/." in path or path.endswith(_PROFILES)
    return change is not Change.modified or is_read or not os.path.isfile(path)
