"""Puts the user's terminal in raw mode while it is attached, and restores it afterwards."""

import contextlib
import os
import select
import termios
import time
import tty
from types import TracebackType

from claude_box.terminal.descriptors import write_all
from claude_box.terminal.escape_filter import EscapeFilter, has_query, is_styled_text
from claude_box.terminal.modes import Modes
from claude_box.terminal.size import terminal_size

_SAVE_TITLE, _RESTORE_TITLE = b"\x1b[22;0t", b"\x1b[23;0t"
_ANSWER_TIME, _QUIET = 1.0, 0.15


class LocalTerminal:
    """The attached terminal. It tracks the modes, to undo them even if the supervisor dies."""

    def __init__(self) -> None:
        self._modes = Modes()
        self._escape_filter = EscapeFilter()
        self._answers_due = 0.0

    def __enter__(self) -> "LocalTerminal":
        self._settings = termios.tcgetattr(0)
        tty.setraw(0, termios.TCSADRAIN)
        write_all(1, _SAVE_TITLE)
        return self

    def write(self, data: bytes) -> None:
        text = self._escape_filter.feed(data)  # A sequence may be split between two messages.
        if not is_styled_text(text):
            self._modes.follow(text)
            if has_query(text):
                self._answers_due = time.monotonic() + _ANSWER_TIME
        write_all(1, text.encode())

    def __exit__(
        self,
        kind: type[BaseException] | None,
        error: BaseException | None,
        traceback: TracebackType | None,
    ) -> None:
        with contextlib.suppress(OSError, termios.error):  # The terminal may have been closed.
            # A row of spaces wraps only if the cursor is not at the start of one.
            fresh_row = " " * terminal_size()[0] + "\r\x1b[J"
            write_all(1, (self._modes.leave() + fresh_row).encode() + _RESTORE_TITLE)
            self._discard_answers()
        with contextlib.suppress(termios.error):
            termios.tcsetattr(0, termios.TCSAFLUSH, self._settings)

    def _discard_answers(self) -> None:
        """Read late answers to queries, which would otherwise be typed into the user's shell."""
        while time.monotonic() < self._answers_due and select.select([0], [], [], _QUIET)[0]:
            if not os.read(0, 4096):
                return
