"""Keeps the sessions current for as long as the TUI is open, whichever screen it shows.

A watch only says when to look. What is read then is the truth, and a timer looks as well, so a
watch that the kernel refuses makes rows late but loses none.
"""

import asyncio
import contextlib
from collections.abc import Callable, Iterator

from claude_box.folders import Folders
from claude_box.host.inotify import ARRIVED, CLOSE_WRITE, LEFT, MODIFY, MOVED_TO, Inotify
from claude_box.ui.monitor.model.session_list import SessionList

SHORTEST_PAUSE = 0.04
LONGEST_PAUSE = 1.0
"""Seconds between two looks."""


class Feed:
    def __init__(self, folders: Folders) -> None:
        self.session_list = SessionList(folders)
        self.listeners: list[Callable[[bool], None]] = []
        """Each is called after every look, with whether a session has changed."""
        self._folder = folders.sessions
        self._watches: Inotify | None = None
        self._woken = asyncio.Event()

    def look(self) -> None:
        if has_changed := self.session_list.refresh():
            self._watch()
        for listener in self.listeners:
            listener(has_changed)

    def look_soon(self) -> None:
        self._woken.set()

    async def run(self) -> None:
        with self._watching():
            while True:
                self._woken.clear()
                self.look()
                await self._pause()

    async def _pause(self) -> None:
        loop = asyncio.get_running_loop()
        earliest = loop.time() + SHORTEST_PAUSE
        timer = loop.call_later(LONGEST_PAUSE, self.look_soon)
        if self._watches:
            loop.add_reader(self._watches, self.look_soon)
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
        self._watch()
        try:
            yield
        finally:
            if self._watches:
                self._watches.close()
                self._watches = None

    def _watch(self) -> None:
        if self._watches is None:
            return
        wanted = [(self._folder, ARRIVED | LEFT)]
        for record in self.session_list.running:
            # A supervisor that dies closes its lock.
            wanted += (record.folder, MOVED_TO | CLOSE_WRITE), (record.log, MODIFY)
        for path, events in wanted:
            with contextlib.suppress(OSError):
                self._watches.watch(str(path), events)
