"""Carries taint from a session that wrote the agent's memory to every session that has it.

A session with memory records its taint under the time at which it started. The record counts while
a file in the memory has changed since then, by its ctime, which a box cannot set. So a session that
leaves the memory alone passes nothing on, and deleting the files ends the taint.
"""

import os
import time
from collections.abc import Collection
from itertools import islice
from pathlib import Path

from claude_box.folders import Folders
from claude_box.policy.taint import Taint
from claude_box.store.folder_lock import is_locked
from claude_box.store.taint_records import TaintRecords

MAX_ENTRIES = 1000
"""A memory with more files and folders counts as changed by every session."""

_CLOCK_TICK = 20_000_000  # A file's times lag the clock by up to a tick of the kernel's.


class MemoryTaint:
    def __init__(self, memory: Path, folders: Folders, workspace: Path, session: str) -> None:
        self._memory, self._sessions = memory, folders.sessions
        self._records = TaintRecords(folders, workspace, "memory-taint")
        self._name = f"{time.time_ns() - _CLOCK_TICK}-{session}"
        self._session = session
        self._inherited: set[Taint] = set()

    def begin(self) -> None:
        """Make the session's record, and delete those that cannot count again. Raises OSError."""
        for name in self._records.names():
            has_ended = not is_locked(self._sessions / name.partition("-")[2])
            if has_ended and not (self._records.of(name) and _started(name) <= self._last_change()):
                self._records.delete(name)
        self._records.mark_clean(self._name)

    def inherit(self) -> tuple[Taint, ...]:
        """Return the taint that the memory has gained since the last call. Raises OSError."""
        others = [name for name in self._records.tainted() if name != self._name]
        changed = self._last_change() if others else 0
        gained: list[Taint] = []
        for writer in (name for name in others if _started(name) <= changed):
            if new := [each for each in self._records.of(writer) if each not in self._inherited]:
                self._records.add(writer, self._session, ())  # So that `untaint` here clears it.
                gained += new
        self._inherited.update(gained)
        return tuple(gained)

    def clear(self, cleared: Collection[Taint]) -> None:
        """Take possible taint from the memory. Raises OSError."""
        self._records.clear(self._session, cleared)
        self._inherited.difference_update(cleared)

    def record(self, taint: tuple[Taint, ...]) -> None:
        """Raises OSError."""
        self._records.add(self._name, self._session, taint)

    def _last_change(self) -> float:
        """Return the newest ctime in the memory: -1 if it is empty, infinity if it is unknown."""

        def fail(error: OSError) -> None:
            raise error

        if not os.path.exists(self._memory):
            return -1
        walk = os.walk(self._memory, onerror=fail)
        paths = (f"{top}/{name}" for top, folders, files in walk for name in (*folders, *files))
        try:
            times = [os.lstat(path).st_ctime_ns for path in islice(paths, MAX_ENTRIES + 1)]
        except OSError:
            return float("inf")
        return max(times, default=-1) if len(times) <= MAX_ENTRIES else float("inf")


def _started(name: str) -> int:
    digits = name.partition("-")[0]
    return int(digits) if digits.isdecimal() else 0
