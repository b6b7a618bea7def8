"""Keeps the sessions, and the selected one's log, current for the monitor."""

import asyncio
import contextlib
import time
from collections.abc import Callable

from claude_box.folders import Folders
from claude_box.session.store import Record
from claude_box.ui.monitor.journal import Journal
from claude_box.ui.monitor.roster import Roster

LOG_SECONDS = 0.08
ROSTER_SECONDS = 0.5
"""How often each is looked at. A look at an unchanged log is one `stat`, and unlike a watch it
cannot run into a limit of the kernel's."""


class Feed:
    def __init__(
        self, folders: Folders, on_sessions: Callable[[], None], on_log: Callable[[], None]
    ) -> None:
        self.roster = Roster(folders)
        self.journal: Journal | None = None
        """None until the log has been read to its end."""
        self._on_sessions = on_sessions
        self._on_log = on_log
        self._session: str | None = None
        self._reading: Journal | None = None
        self._roster_due = 0.0
        self._woken = asyncio.Event()

    def select(self, record: Record | None) -> None:
        if (record.id if record else None) == self._session:
            return
        self._session = record.id if record else None
        self._reading = Journal(record.log) if record else None
        self.journal = None
        self._read_log()  # Most logs are short, and are shown with no moment of emptiness.
        self._woken.set()

    def look_now(self) -> None:
        self._roster_due = 0.0
        self._woken.set()

    async def run(self) -> None:
        while True:
            self._woken.clear()
            grew = self._read_log()
            # A new row may be a held connection, whose question is in the record.
            if grew or time.monotonic() >= self._roster_due:
                self._roster_due = time.monotonic() + (LOG_SECONDS if grew else ROSTER_SECONDS)
                if self.roster.refresh():
                    self._on_sessions()
            if grew:
                self._on_log()
            behind = self._reading and self._reading.behind
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(0 if behind else LOG_SECONDS):
                    await self._woken.wait()

    def _read_log(self) -> bool:
        """Whether there is something new to show."""
        if self._reading is None:
            return False
        changed = self._reading.read()
        if self.journal is None and not self._reading.behind:
            self.journal, changed = self._reading, True
        return changed and self.journal is not None
