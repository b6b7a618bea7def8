"""Keeps the sessions, and the selected one's log, current for the monitor.

A watch on the selected session only says when to look. What is read then is the truth, and a
timer looks as well, so a watch that the kernel refuses makes rows late but loses none.
"""

import asyncio
import contextlib
from collections.abc import Callable, Iterator

from claude_box.folders import Folders
from claude_box.host.inotify import MODIFY, MOVED_TO, Inotify
from claude_box.store.record import Record, State
from claude_box.ui.monitor.model.history import EventHistory
from claude_box.ui.monitor.model.session_list import SessionList

SHORTEST_PAUSE = 0.04
LONGEST_PAUSE = 0.5
"""Seconds between two looks."""


class Feed:
    def __init__(
        self, folders: Folders, on_sessions: Callable[[], None], on_log: Callable[[], None]
    ) -> None:
        self.session_list = SessionList(folders)
        self.history: EventHistory | None = None
        """None until the log has been read to its end."""
        self._on_sessions = on_sessions
        self._on_log = on_log
        self._selected: Record | None = None
        self._reading: EventHistory | None = None
        self._watches: Inotify | None = None
        self._woken = asyncio.Event()

    def select(self, record: Record | None) -> None:
        if (record and record.id) == (self._selected and self._selected.id):
            return
        self._selected = record
        self._reading = EventHistory(record.log) if record else None
        self.history = None
        self._watch_selected()
        self._read_log()  # Most logs are short, and are shown with no moment of emptiness.
        self.look_now()

    def look_now(self) -> None:
        self._woken.set()

    async def run(self) -> None:
        with self._watching():
            while True:
                self._woken.clear()
                if self._read_log():
                    self._on_log()
                if self._reading and self._reading.behind:
                    await asyncio.sleep(0)
                    continue
                if self.session_list.refresh():
                    self._on_sessions()
                await self._pause()

    async def _pause(self) -> None:
        loop = asyncio.get_running_loop()
        earliest = loop.time() + SHORTEST_PAUSE
        timer = loop.call_later(LONGEST_PAUSE, self.look_now)
        if self._watches:
            loop.add_reader(self._watches, self.look_now)
        try:
            await self._woken.wait()
        finally:
            timer.cancel()
            if self._watches:
                loop.remove_reader(self._watches)
        await asyncio.sleep(earliest - loop.time())
        if self._watches:
            self._watches.read()

    @contextlib.contextmanager
    def _watching(self) -> Iterator[None]:
        with contextlib.suppress(OSError):
            self._watches = Inotify()
        self._watch_selected()
        try:
            yield
        finally:
            if self._watches:
                self._watches.close()
                self._watches = None

    def _watch_selected(self) -> None:
        record = self._selected
        if self._watches and record and record.state is State.RUNNING:
            with contextlib.suppress(OSError):
                self._watches.watch(str(record.log), MODIFY)
                self._watches.watch(str(record.folder), MOVED_TO)

    def _read_log(self) -> bool:
        """Whether there is something new to show."""
        if self._reading is None:
            return False
        changed = self._reading.read()
        if self.history is None and not self._reading.behind:
            self.history, changed = self._reading, True
        return changed and self.history is not None
