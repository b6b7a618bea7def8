"""A program on a terminal of its own, timed by when a text reaches that terminal."""

import contextlib
import os
import pty
import select
import signal
import subprocess
import termios
import time

COLUMNS, ROWS = 120, 36
ESCAPE = "\x1b[27u"
"""As the kitty keyboard protocol spells it, which no program has to wait after."""

_PATIENCE_SECONDS = 60


class Screen:
    def __init__(self, machine, command, cwd=None):
        self._master, slave = pty.openpty()
        termios.tcsetwinsize(slave, (ROWS, COLUMNS))
        stdio = dict.fromkeys(("stdin", "stdout", "stderr"), slave)
        self.mark()
        self.process = subprocess.Popen(
            command, **machine.options(cwd=cwd, start_new_session=True, **stdio)
        )
        os.close(slave)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        os.killpg(self.process.pid, signal.SIGKILL)
        self.process.wait()
        os.close(self._master)

    def mark(self):
        """Start the clock, and forget what has been drawn."""
        self._output, self._since = b"", time.perf_counter()

    def type(self, keys):
        self.mark()
        os.write(self._master, keys.encode())

    def until(self, text):
        """Milliseconds from the mark until the text is drawn."""
        with contextlib.suppress(OSError):  # The terminal gives EIO once the program has left.
            while text.encode() not in self._output and self._read():
                pass
        if text.encode() not in self._output:
            raise SystemExit(f"{text!r} was never drawn. Last came {self._output[-2000:]!r}")
        return (time.perf_counter() - self._since) * 1000

    def settle(self, seconds):
        """Wait until nothing has been drawn for this long."""
        while self._read(seconds):
            pass

    def _read(self, seconds=_PATIENCE_SECONDS):
        in_time = time.perf_counter() - self._since < _PATIENCE_SECONDS
        if ready := in_time and select.select([self._master], [], [], seconds)[0]:
            data = os.read(self._master, 1 << 16)
            self._output += data
            if b"\x1b[c" in data:  # Every terminal says what it is, and the TUI waits for that.
                os.write(self._master, b"\x1b[?62c")
        return bool(ready)
