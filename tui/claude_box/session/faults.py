"""Collects every unhandled error of a supervisor: in a callback, a background task or a thread.

The part that failed may have been a guard or the gateway, so any such error ends the box.
"""

import asyncio
import contextlib
import errno
import threading
import traceback
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from claude_box.errors import ClaudeBoxError
from claude_box.host.inotify import NO_DESCRIPTORS

MAX_TRACEBACKS = 20
"""A callback that fails on a readable descriptor fails again in every turn of the loop."""


class Faults:
    def __init__(self, log: Path, end_box: Callable[[str], None]) -> None:
        """Tracebacks are appended to `log`. `end_box` gets a sentence for the user."""
        self._log, self._end_box = log, end_box
        self._count = 0

    @contextlib.contextmanager
    def catching(self) -> Iterator[None]:
        """Take over the running loop's exception handler, and the one for threads."""
        loop, before = asyncio.get_running_loop(), threading.excepthook

        def on_thread_error(failure: threading.ExceptHookArgs) -> None:
            if failure.exc_value:
                loop.call_soon_threadsafe(self.report, failure.exc_value)

        loop.set_exception_handler(self._on_loop_error)
        threading.excepthook = on_thread_error
        try:
            yield
        finally:
            threading.excepthook = before
            loop.set_exception_handler(None)

    def report(self, error: BaseException) -> None:
        if isinstance(error, OSError) and error.errno == errno.EMFILE:
            error = ClaudeBoxError(NO_DESCRIPTORS)  # The log could not be opened either.
        if isinstance(error, ClaudeBoxError):
            self._end_box(f"the session is ended, because {'. '.join(error.lines)}")
            return  # It was foreseen, so a traceback would add nothing.
        self._end_box(f"the supervisor failed with {type(error).__name__}: see {self._log}")
        self._count += 1
        if self._count <= MAX_TRACEBACKS:
            with contextlib.suppress(OSError), self._log.open("a") as file:
                traceback.print_exception(error, file=file)

    def _on_loop_error(self, loop: asyncio.AbstractEventLoop, context: dict[str, Any]) -> None:
        error = context.get("exception")
        # With "socket", a server of asyncio's could not accept a connection, and will try again.
        if isinstance(error, Exception) and "socket" not in context:
            self.report(error)
