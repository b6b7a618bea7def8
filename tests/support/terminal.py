"""A user's terminal: a real pty with an emulator behind it, which answers queries as one does."""

import contextlib
import dataclasses
import os
import select
import subprocess
import termios
import time
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import bittty
import pytest

PATIENCE = 60
PREFIX = "\x1c"


class Terminal:
    """Output is read only while a test waits, so a terminal that is left alone is a stalled one."""

    def __init__(self, size: tuple[int, int] = (100, 30)) -> None:
        self.master, self.slave = os.openpty()
        termios.tcsetwinsize(self.master, size[::-1])
        self.settings_at_start = termios.tcgetattr(self.slave)
        model = dataclasses.replace(bittty.BITTTY, reflows=True)
        self.board = bittty.Board(width=size[0], height=size[1], model=model)
        self.board.host.attach(_Answers(self))
        self.output = b""
        """Every byte that the terminal has been sent."""
        self.process: subprocess.Popen[bytes] | None = None
        self._is_closed = False

    def start(self, spawn: Callable[..., Any], *args: Any, **options: Any) -> "Terminal":
        """Run `spawn` (such as `machine.spawn` or `subprocess.Popen`) with this as its terminal."""
        streams = {"stdin": self.slave, "stdout": self.slave, "stderr": self.slave}
        self.process = spawn(*args, **{**streams, **options}, preexec_fn=self._take)
        return self

    def _take(self) -> None:
        import fcntl

        with contextlib.suppress(PermissionError):  # It may lead a session already.
            os.setsid()
        fcntl.ioctl(self.slave, termios.TIOCSCTTY, 0)

    def type(self, keys: str | bytes) -> None:
        os.write(self.master, keys.encode() if isinstance(keys, str) else keys)

    def paste(self, text: str) -> None:
        self.type(f"\x1b[200~{text}\x1b[201~" if self.mode(2004) else text)

    def resize(self, columns: int, rows: int) -> None:
        self.board.resize(columns, rows)
        termios.tcsetwinsize(self.master, (rows, columns))

    @property
    def text(self) -> str:
        """The screen, without blanks at the ends of rows or blank rows at the end."""
        return str(self.board.capture_text())

    @property
    def lines(self) -> list[str]:
        return self.text.split("\n")

    def mode(self, number: int) -> bool:
        return bool(self.board.modes.mode_status(True, number) == 1)

    @property
    def is_restored(self) -> bool:
        """Nothing is left that would trouble the user's shell."""
        return (
            termios.tcgetattr(self.slave) == self.settings_at_start
            and not self.board.blitter.in_alt_screen
            and not self.board.keyboard.kitty_flags
            and not self.board.keyboard.modify_other_keys
            and not any(map(self.mode, (1, 1000, 1002, 1003, 1004, 1006, 2004)))
            and self.mode(25)
            and self.mode(7)
        )

    def read(self, timeout: float = 0.02) -> bool:
        if self._is_closed:
            time.sleep(timeout)
            return False
        if not select.select([self.master], [], [], timeout)[0]:
            return False
        data = os.read(self.master, 1 << 16)
        self.output += data
        self.board.feed_host_data(data)
        return True

    def wait_for(self, wanted: str | Callable[[], object]) -> None:
        """Until the text is on the screen, or the condition holds."""
        deadline = time.monotonic() + PATIENCE
        while not (wanted in self.text if isinstance(wanted, str) else wanted()):
            assert time.monotonic() < deadline, f"no {wanted!r} on this screen:\n{self.text}"
            self.read()

    def wait(self) -> int:
        """The exit status, once all that the process wrote is on the screen."""
        process = self.process
        assert process
        self.wait_for(lambda: process.poll() is not None)
        while self.read(0):
            pass
        return process.returncode

    def detach(self) -> int:
        self.type(PREFIX + "d")
        return self.wait()

    def hang_up(self) -> None:
        """Close the window."""
        if not self._is_closed:
            self._is_closed = True
            os.close(self.master)
            os.close(self.slave)

    def close(self) -> None:
        self.hang_up()
        if self.process:
            self.process.kill()
            self.process.wait()


@dataclasses.dataclass
class _Answers:
    terminal: Terminal

    def write(self, data: str | bytes) -> None:
        self.terminal.type(data)

    write_bytes = write

    def _ignore(self, *_: object) -> None:
        pass

    flush = resize = configure_line = _ignore


@pytest.fixture
def terminals() -> Iterator[Callable[..., Terminal]]:
    """`terminals(machine, "attach", "shop", size=(80, 24), cwd=...)` runs claude-box on a new one.

    With no arguments it gives a terminal on which nothing runs yet.
    """
    opened: list[Terminal] = []

    def open_terminal(
        machine: Any = None, *args: Sequence[str], size: tuple[int, int] = (100, 30), **options: Any
    ) -> Terminal:
        opened.append(Terminal(size))
        return opened[-1].start(machine.spawn, *args, **options) if machine else opened[-1]

    yield open_terminal
    for terminal in opened:
        terminal.close()
