"""Keeps the sessions, and the selected one's log, current for the monitor."""

import asyncio
import contextlib
import math
import time
from collections.abc import Callable

from claude_box.folders import Folders
from claude_box.session.store import Record
from claude_box.ui.monitor.history import History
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
        self.history: History | None = None
        """None until the log has been read to its end."""
        self._on_sessions = on_sessions
        self._on_log = on_log
        self._session: str | None = None
        self._reading: History | None = None
        self._listed = self._stirred = -math.inf
        self._woken = asyncio.Event()

    def select(self, record: Record | None) -> None:
        if (record.id if record else None) == self._session:
            return
        self._session = record.id if record else None
        self._reading = History(record.log) if record else None
        self.history = None
        self._read_log()  # Most logs are short, and are shown with no moment of emptiness.
        self._woken.set()

    def look_now(self) -> None:
        self._stirred = time.monotonic()
        self._woken.set()

    async def run(self) -> None:
        while True:
            self._woken.clear()
            grew = self._read_log()
            if grew:
                self._on_log()
                self._stirred = time.monotonic()
            self._read_roster()
            behind = self._reading and self._reading.behind
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(0 if behind else LOG_SECONDS):
                    await self._woken.wait()

    def _read_roster(self) -> None:
        """At every turn just after a new row or a request, since a record follows those."""
        now = time.monotonic()
        if now - self._listed >= ROSTER_SECONDS or now - self._stirred < ROSTER_SECONDS:
            self._listed = now
            if self.roster.refresh():
                self._on_sessions()

    def _read_log(self) -> bool:
        """Whether there is something new to show."""
        if self._reading is None:
            return False
        changed = self._reading.read()
        if self.history is None and not self._reading.behind:
            self.history, changed = self._reading, True
        return changed and self.history is not None
