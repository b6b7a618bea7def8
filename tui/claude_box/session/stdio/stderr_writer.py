"""Writes a headless session's own messages to stderr without blocking the event loop.

A write to stderr can wait for ever: on a terminal after Ctrl-S, or on a pipe that nobody reads.
The guards run on the loop, so a thread does the writing.
"""

import asyncio
import contextlib
import os
import queue
import threading
from collections import deque

from claude_box.session.stdio.streams import write_output
from claude_box.text import plain

MAX_WAITING = 200
"""Past this many unwritten lines, more are dropped. The log has the same information."""


class StderrWriter:
    def __init__(self) -> None:
        self._lines: queue.Queue[str | None] = queue.Queue()
        self._thread: threading.Thread | None = None
        self._said: deque[str] = deque(maxlen=MAX_WAITING)

    def say(self, text: str) -> None:
        if self._lines.qsize() < MAX_WAITING:
            self._said.append(text)
            self._put(text)

    async def finish(self, *last: str) -> None:
        """Write those of these lines that are new, and return when all are written.

        A summary repeats the alerts, which a terminal shows only briefly but stderr keeps.
        """
        for text in last:
            if text not in self._said:
                self._put(text)
        self._lines.put(None)
        while self._thread and self._thread.is_alive():
            self._thread.join(0.05)
            await asyncio.sleep(0)  # `stop` is answered while a slow reader is waited for.

    def _put(self, text: str) -> None:
        self._lines.put(text)
        if self._thread is None:
            self._thread = threading.Thread(target=self._write_lines, daemon=True)
            self._thread.start()

    def _write_lines(self) -> None:
        for text in iter(self._lines.get, None):
            with contextlib.suppress(OSError):  # A closed terminal must not end a session.
                write_output(2, os.fsencode(f"claude-box: {plain(text)}\n"))
