"""Emulates the box's screen, to repaint it on attach and to answer queries while detached.

Emulating is slow, so output waits in two stages and the screen is brought up to date when it is
wanted. Output that only scrolls is gathered and shortened. All else joins a queue, which the
console works off between its other jobs.
"""

import dataclasses
import time
from collections.abc import Callable
from typing import Any, TypeVar

from claude_box.session.console.scrolling import may_confine, shortened, split_scrolling
from claude_box.terminal.escape_filter import for_screen, has_query, is_styled_text
from claude_box.terminal.modes import PLAIN_PEN, Modes, switch
from claude_box.terminal.size import Size

# bittty takes 190 ms to import, so a little output can wait until the screen is wanted.
_MOST_QUEUED = 16 << 10
# What cannot be shortened must soon join the queue, or there is too much to emulate at once.
_MOST_SCROLLING, _MOST_SCROLLING_LINES = 64 << 10, 2000
_LONGEST_QUEUE = 256 << 10
# Two bytes can cost the emulator a millisecond. The supervisor has guards and a gateway to serve.
_MOST_CPU_SECONDS, _TURN_SECONDS, _STEP = 0.25, 0.0003, 64
_SECONDS_A_CHARACTER, _SECONDS_A_READ = 25e-6, 0.1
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
        self._queue = ""
        self._scrolling: list[str] = []
        """What came after the queue."""
        self._scrolling_length = self._scrolling_lines = 0
        self._excess_seconds = 0.0
        """How much more the queue has lately cost than any real program's output does."""
        self._replies = _Replies()
        self._lines: list[str] = []

    def feed(self, filtered: str, *, answer: bool = False) -> bytes:
        """Take filtered output. With `answer`, return the replies to any queries in it."""
        self._lines = []
        if is_styled_text(filtered):
            self._gather(filtered)
            return b""
        self.modes.follow(filtered)
        filtered = for_screen(filtered)
        if answer and has_query(filtered):
            self._catch_up()
            self._queue = filtered
            self._empty_queue(_SECONDS_A_READ)
            return self._replies.data
        start, middle, end = split_scrolling(filtered)
        self._gather(start)
        if middle:
            self._enqueue(self._take_scrolling() + middle)
            self._gather(end)
        return b""

    @property
    def is_behind(self) -> bool:
        """Whether `work` should be called before more is fed."""
        return len(self._queue) > _MOST_QUEUED

    @property
    def has_work(self) -> bool:
        return self.is_behind or (self._board is not None and bool(self._queue))

    def work(self) -> None:
        """Emulate a little of the queue."""
        length = len(self._queue)
        seconds = self._guarded(lambda board: self._emulate(_TURN_SECONDS), 0.0)
        allowed = (length - len(self._queue)) * _SECONDS_A_CHARACTER
        self._excess_seconds = max(0.0, self._excess_seconds + seconds - allowed)
        if self._excess_seconds > _MOST_CPU_SECONDS:
            self._drop_queue()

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

        if size != self.size and (self._board is not None or self._queue or self._scrolling):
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

    def _gather(self, scrolling: str) -> None:
        if scrolling:
            self._scrolling.append(scrolling)
            self._scrolling_length += len(scrolling)
            self._scrolling_lines += scrolling.count("\n")
        if _fullness(self._scrolling_length, self._scrolling_lines) > 1:
            rest = self._take_scrolling()
            if _fullness(len(rest), rest.count("\n")) > 0.75:  # It could hardly be shortened.
                self._enqueue(rest)
            else:
                self._gather(rest)

    def _take_scrolling(self) -> str:
        whole = "".join(self._scrolling)
        self._scrolling, self._scrolling_length, self._scrolling_lines = [], 0, 0
        short = shortened(whole, self.size)
        return short if len(short) < len(whole) and self._scrolls_freely() else whole

    def _scrolls_freely(self) -> bool:
        """Whether the screen, after the queue, is one on which output may be shortened."""

        def is_free(board: Any) -> bool:
            modes = board.modes
            if modes.insert_mode or modes.reverse_wraparound or modes.left_right_margin_mode:
                return False
            return bool(modes.auto_wrap and board.cursor.y <= board.blitter.scroll_bottom)

        if self._board is None and not may_confine(self._queue):
            return True
        self._empty_queue()
        return self._guarded(is_free, False)

    def _enqueue(self, output: str) -> None:
        self._queue += output
        if len(self._queue) > _LONGEST_QUEUE:
            self._empty_queue()

    def _catch_up(self) -> None:
        scrolling = self._take_scrolling()
        self._queue += scrolling
        self._empty_queue()

    def _empty_queue(self, seconds: float = _MOST_CPU_SECONDS) -> None:
        self._guarded(lambda board: self._emulate(seconds), 0.0)
        if self._queue:
            self._drop_queue()

    def _drop_queue(self) -> None:
        self._queue, self._excess_seconds, self.damaged = "", 0.0, True
        self._guarded(lambda board: board.parser.reset(), None)

    def _emulate(self, seconds: float) -> float:
        """Emulate from the queue for this much processor time, and return the time it took."""
        started, at = time.thread_time(), 0
        self._replies.data = b""
        while (spent := time.thread_time() - started) < seconds and at < len(self._queue):
            self._board.parser.feed(self._queue[at : at + _STEP])
            at += _STEP
        self._queue = self._queue[at:]
        return spent

    def _use(self, action: Callable[[Any], _Result], otherwise: _Result) -> _Result:
        self._catch_up()
        return self._guarded(action, otherwise)

    def _guarded(self, action: Callable[[Any], _Result], otherwise: _Result) -> _Result:
        try:
            if self._board is None:
                self._board = self._new_board()
            return action(self._board)
        except Exception:  # The box chooses the emulator's input. Its bugs must not end a session.
            self._board, self._queue, self.damaged = None, "", True
            return otherwise

    def _new_board(self) -> Any:
        import bittty  # type: ignore[import-untyped]

        model = dataclasses.replace(bittty.BITTTY, reflows=True)
        board = bittty.Board(width=self.size[0], height=self.size[1], model=model)
        board.host.attach(self._replies)
        return board


def _fullness(length: int, lines: int) -> float:
    return max(length / _MOST_SCROLLING, lines / _MOST_SCROLLING_LINES)


def _rows(page: Any) -> list[str]:
    return [page.get_line(row).rstrip(" ") for row in range(page.height)]
