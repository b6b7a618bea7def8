"""The list of sessions, kept current without reading again the records that have not changed."""

import os
import time

from claude_box.folders import Folders
from claude_box.store.folder_lock import is_locked
from claude_box.store.record import FILE_NAME, Record, State
from claude_box.store.sessions import Store
from claude_box.store.status import in_order

_SETTLED_NS = 100_000_000
"""Two saves within one tick of the kernel's clock can leave a file looking the same."""


class SessionList:
    def __init__(self, folders: Folders) -> None:
        self._folder = str(folders.sessions)
        self._store = Store(folders)
        self._stamps: dict[str, tuple[int, int] | None] = {}
        self.by_id: dict[str, Record] = {}
        self.records: list[Record] = []
        """Those that need the user, then the others that run, then the rest. Each newest first."""
        self.problem: str | None = None
        """Why the sessions cannot be listed."""

    @property
    def running(self) -> list[Record]:
        return [record for record in self.records if record.state is State.RUNNING]

    def refresh(self) -> bool:
        """Whether anything changed."""
        before, self.problem = self.problem, None
        names = []
        try:
            names = [name for name in os.listdir(self._folder) if not name.startswith(".")]
        except FileNotFoundError:
            pass
        except OSError as error:
            self.problem = f"{self._folder}: {error.strerror}"
        found = {name: record for name in names if (record := self._current(name))}
        if found == self.by_id:
            return self.problem != before
        self.by_id = found
        self.records = in_order(found.values())
        return True

    def _current(self, name: str) -> Record | None:
        known, stamp = self.by_id.get(name), self._stamp(name)
        is_saved_again = stamp is None or stamp != self._stamps.get(name)
        has_died = known and known.state is State.RUNNING and not is_locked(known.folder)
        if known and not (is_saved_again or has_died):
            return known
        self._stamps[name] = stamp
        return self._store.get(name)

    def _stamp(self, name: str) -> tuple[int, int] | None:
        try:
            status = os.stat(f"{self._folder}/{name}/{FILE_NAME}")
        except OSError:
            return None
        is_settled = abs(time.time_ns() - status.st_ctime_ns) > _SETTLED_NS
        return (status.st_ino, status.st_ctime_ns) if is_settled else None
