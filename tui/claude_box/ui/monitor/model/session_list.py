"""The list of sessions, kept current without reading again the records that cannot change."""

import os

from claude_box.folders import Folders
from claude_box.store.record import Record, State
from claude_box.store.sessions import Store


class SessionList:
    def __init__(self, folders: Folders) -> None:
        self._folder = folders.sessions
        self._store = Store(folders)
        self._known: dict[str, Record] = {}
        self.records: list[Record] = []
        """Running ones first, then the newest."""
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
            names = os.listdir(self._folder)
        except FileNotFoundError:
            pass
        except OSError as error:
            self.problem = f"{self._folder}: {error.strerror}"
        found = {name: record for name in names if (record := self._current(name))}
        if found == self._known:
            return self.problem != before
        self._known = found
        self.records = sorted(
            found.values(), key=lambda each: (each.state is not State.RUNNING, -each.started)
        )
        return True

    def _current(self, name: str) -> Record | None:
        known = self._known.get(name)
        if known and known.state is not State.RUNNING:
            return known
        return None if name.startswith(".") else self._store.get(name)
