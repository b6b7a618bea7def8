"""Reads and writes a box's pty without blocking the supervisor."""

import asyncio
import contextlib
import os
import termios
from collections.abc import Callable

from claude_box.terminal.size import Size

MOST_UNREAD_INPUT = 8 << 20
_IUTF8 = 0o40000  # Erase takes a whole character. Python's termios has no name for it.
_READ = 4096


class Pty:
    """Holds both ends open, so that a read never fails with EIO before `close`."""

    def __init__(self, size: Size) -> None:
        self._master, self.slave = os.openpty()
        os.set_blocking(self._master, False)
        settings = termios.tcgetattr(self.slave)
        settings[0] |= _IUTF8
        termios.tcsetattr(self.slave, termios.TCSANOW, settings)
        self._unread = bytearray()
        self._closed = False
        self.resize(size)

    def resize(self, size: Size) -> None:
        if not self._closed:
            termios.tcsetwinsize(self._master, (size[1], size[0]))

    def watch(self, on_output: Callable[[], object] | None) -> None:
        """Call `on_output` when there is output. With None, the box's writes block."""
        if self._closed:
            return
        if on_output:
            asyncio.get_running_loop().add_reader(self._master, on_output)
        else:
            asyncio.get_running_loop().remove_reader(self._master)

    def read(self) -> bytes:
        """Return the output that is ready, which may be none."""
        try:
            return b"" if self._closed else os.read(self._master, _READ)
        except OSError:
            return b""

    def write(self, data: bytes) -> None:
        """Queue input for the box. Past a limit it is dropped, so that the menu keeps working."""
        if data and not self._closed and len(self._unread) < MOST_UNREAD_INPUT:
            is_waiting = bool(self._unread)
            self._unread += data
            if not is_waiting and not self._write_some():
                asyncio.get_running_loop().add_writer(self._master, self._flush)

    def _flush(self) -> None:
        if self._write_some():
            asyncio.get_running_loop().remove_writer(self._master)

    def _write_some(self) -> bool:
        """Return whether nothing is left."""
        with contextlib.suppress(BlockingIOError):
            del self._unread[: os.write(self._master, self._unread[:_READ])]
        return not self._unread

    def close(self) -> None:
        """Close the pty, which hangs up on any process that still has it open."""
        if not self._closed:
            self.watch(None)
            asyncio.get_running_loop().remove_writer(self._master)
            self._closed = True
            os.close(self._master)
            os.close(self.slave)
