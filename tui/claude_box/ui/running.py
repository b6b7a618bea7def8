"""Runs the TUI so that a signal or a closed window ends it in good order, as `q` does."""

import asyncio
import contextlib
from functools import partial
from typing import Any, TextIO, cast

from textual.app import App
from textual.drivers.linux_driver import LinuxDriver

from claude_box.terminal.signals import on_first_ending


def run_app(app: App[None]) -> int:
    """Return the exit status. Signals stay caught, since the exit waits for an undo that began."""
    loop = asyncio.new_event_loop()

    def leave(number: int, _: object) -> None:
        # An exception from here would break off whatever Textual is doing, and may hang it.
        loop.call_soon_threadsafe(partial(app.exit, return_code=128 + number))

    on_first_ending(leave)
    app.driver_class = _Driver
    app.run(loop=loop)
    return app.return_code or 0


class _Driver(LinuxDriver):
    """Textual's output thread dies of a failed write, and the app then blocks on its queue."""

    def __init__(self, *args: Any, **options: Any) -> None:
        super().__init__(*args, **options)
        self._file = cast(Any, _Output(cast(TextIO, self._file)))


class _Output:
    """Drops what a closed terminal cannot take."""

    def __init__(self, terminal: TextIO) -> None:
        self._terminal = terminal

    def write(self, text: str) -> None:
        with contextlib.suppress(OSError):
            self._terminal.write(text)

    def flush(self) -> None:
        with contextlib.suppress(OSError):
            self._terminal.flush()
