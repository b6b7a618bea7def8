"""Emulates the box's screen, to repaint it on attach and to answer queries while detached."""

import dataclasses
import time
from collections.abc import Callable
from typing import Any, TypeVar

from claude_box.terminal.escape_filter import for_screen, has_query
from claude_box.terminal.modes import PLAIN_PEN, Modes, switch
from claude_box.terminal.size import Size

# bittty takes 190 ms to import, so a little output can wait until the screen is wanted.
_MOST_DEFERRED = 16 << 10
# Two bytes can cost the emulator a millisecond. The supervisor has guards and a gateway to serve.
_MOST_CPU_SECONDS, _STEP = 0.1, 64
_Result = TypeVar("_Result")


class _Replies:
    """Stands in for bittty's connection to the program, and collects its answers to queries."""

    def __init__(self) -> None:
        self.data = b""

    def write(self, text: str) -> None:
        self.data += text.encode()

    def write_bytes(self, data: bytes) -> None:
        self.data += data

    def flush(self) -> None:
        """Nothing is buffered."""

    def resize(self, rows: int, columns: int) -> None:
        """The console sizes the pty."""

    def configure_line(self, line: object) -> None:
        """A pty has no modem settings."""


class Shadow:
    """The emulated screen. No method raises or takes long: it skips output and sets `damaged`."""

    def __init__(self, size: Size) -> None:
        self.size = size
        self.modes = Modes()
        self.damaged = False
        self._board: Any = None
        self._deferred = ""
        self._replies = _Replies()
        self._lines: list[str] = []

    def feed(self, filtered: str, *, answer: bool = False) -> bytes:
        """Emulate filtered output. With `answer`, return the replies to any queries in it."""
        self._lines = []
        self.modes.follow(filtered)
        filtered = for_screen(filtered)
        if answer and has_query(filtered):
            self._catch_up()
            self._use(lambda board: self._emulate(filtered), None)
            return self._replies.data
        self._deferred += filtered
        if self._board is not None or len(self._deferred) > _MOST_DEFERRED:
            self._catch_up()
        return b""

    def resize(self, size: Size) -> None:
        def resize(board: Any) -> None:
            # bittty cuts rows off the bottom, where a terminal keeps the cursor's row in view.
            # That goes for the main screen even while the alternate one is shown.
            if is_alternate := board.blitter.in_alt_screen:
                board.parser.feed("\x1b7\x1b[?47l\x1b8")
            if (excess := board.cursor.y - size[1] + 1) > 0:
                board.parser.feed(f"\x1b7\x1b[r\x1b[{excess}S\x1b8\x1b[{excess}A")
            board.resize(*size)
            if is_alternate:
                board.parser.feed("\x1b7\x1b[?47h\x1b8")

        if size != self.size and (self._board is not None or self._deferred):
            self._use(resize, None)
        self.size, self._lines = size, []

    def lines(self) -> list[str]:
        """Return each row, with no escape sequence but SGR."""
        self._lines = self._lines or self._use(lambda board: _rows(board.blitter.main_page), [])
        return self._lines

    def cursor_row(self) -> int:
        return self._use(lambda board: int(board.cursor.y), 0)

    def paint(self) -> str:
        """Return output that scrolls a terminal's content away and draws this screen."""
        if self.modes.alternate:
            beneath: list[str] = self._use(lambda board: _rows(board.blitter.primary_page), [])
            start = "\r\n".join(beneath).rstrip("\r\n") + "\r\n" * any(beneath)
        else:
            start = "\r" + "\n" * (self.size[1] - 1)
        return start + self.modes.enter() + self.draw(dict(enumerate(self.lines())))

    def align_rows(self) -> str:
        """Return output that scrolls the terminal until its rows match the shadow's.

        A command that starts below the user's prompt is further down than the shadow believes.
        Line feeds that just reach the shadow's last row scroll the terminal by the difference.
        """

        def feeds(board: Any) -> str:
            whole = (board.blitter.scroll_top, board.blitter.scroll_bottom) == (0, board.height - 1)
            return "\n" * int(board.height - 1 - board.cursor.y) if whole else ""

        return self._use(feeds, "")

    def draw(self, rows: dict[int, str]) -> str:
        """Return output that overwrites these rows, and then restores the modes and the cursor."""
        neutral = "\x1b[?6l\x1b[?69l\x1b[r\x1b[4l\x1b[?7l\x1b]8;;\x1b\\" + PLAIN_PEN
        drawn = "".join(f"\x1b[{row + 1}H\x1b[2K{text}" for row, text in rows.items())
        return neutral + drawn + switch(7, self.modes.is_on(7)) + self._use(self._cursor, "")

    def _cursor(self, board: Any) -> str:
        from bittty.style import style_to_ansi  # type: ignore[import-untyped]

        screen, column, row = board.blitter, board.cursor.display_x, board.cursor.y
        parts = [f"\x1b[{screen.scroll_top + 1};{screen.scroll_bottom + 1}r"]
        style, last = screen.main_page.get_cell(column, row)
        if self.modes.is_on(69):
            parts.append(f"\x1b[?69h\x1b[{screen.left_margin + 1};{screen.right_margin + 1}s")
        if board.modes.origin_mode:
            parts.append("\x1b[?6h")
            column, row = column - screen.left_margin, row - screen.scroll_top
        parts.append(f"\x1b[{row + 1};{column + 1}H")
        if board.cursor.x >= board.width:  # Only writing the last cell leaves a wrap pending.
            parts += [style_to_ansi(style), last, "\x1b[0m"]
        charset = board.charset
        parts += [
            style_to_ansi(board.style.current),
            f"\x1b({charset.g0_charset}\x1b){charset.g1_charset}",
            "\x0e" if charset.current_charset == 1 else "",
            "\x1b[4h" if board.modes.insert_mode else "",
        ]
        return "".join(parts)

    def _catch_up(self) -> None:
        self._use(lambda board: None, None)
        self._replies.data = b""

    def _emulate(self, text: str) -> None:
        deadline = time.thread_time() + _MOST_CPU_SECONDS
        for at in range(0, len(text), _STEP):
            if time.thread_time() > deadline:
                self._board.parser.reset()
                self.damaged = True
                return
            self._board.parser.feed(text[at : at + _STEP])

    def _use(self, action: Callable[[Any], _Result], otherwise: _Result) -> _Result:
        deferred, self._deferred = self._deferred, ""
        try:
            if self._board is None:
                self._board = self._new_board()
            self._emulate(deferred)
            return action(self._board)
        except Exception:  # The box chooses the emulator's input. Its bugs must not end a session.
            self._board, self.damaged = None, True
            return otherwise

    def _new_board(self) -> Any:
        import bittty  # type: ignore[import-untyped]

        model = dataclasses.replace(bittty.BITTTY, reflows=True)
        board = bittty.Board(width=self.size[0], height=self.size[1], model=model)
        board.host.attach(self._replies)
        return board


def _rows(page: Any) -> list[str]:
    return [page.get_line(row).rstrip(" ") for row in range(page.height)]
