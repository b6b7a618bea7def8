"""Owns a box's pty and shadow screen, and serves the terminals that attach to them."""

import asyncio
import time
from collections.abc import Callable, Sequence

from claude_box.control.messages import Detached, Exited, Resize, Stdin, Stdout
from claude_box.control.server_connection import ServerConnection
from claude_box.errors import ClaudeBoxError
from claude_box.policy.verdict import Answer, Question
from claude_box.session.console.attachment import Attachment
from claude_box.session.console.pty import Pty
from claude_box.session.console.shadow import Shadow
from claude_box.store.last_screen import LastScreen, save_last_screen
from claude_box.store.record import Record
from claude_box.terminal.escape_filter import EscapeFilter, for_replay
from claude_box.terminal.modes import BRACKETED_PASTE
from claude_box.terminal.size import Size, bounded
from claude_box.text import plain

FIRST_ATTACH = 1.0
"""How long the first output waits, so that the launching terminal answers start-up queries."""
LONGEST_BACKLOG = 1 << 20
_LONGEST_NOTICE = 300
_SHADOW_DELAY = 0.02
"""The shadow's work waits this long, so that it does not come between a key and its echo."""
_LAST_READS = 64
"""Enough reads to empty a pty. The limit matters if something in the box is still writing."""


class Console:
    def __init__(self, size: Size, answer: Callable[[int, Answer], None]) -> None:
        self._shadow = Shadow(bounded(*size))
        self._pty = Pty(self._shadow.size)
        self._escape_filter = EscapeFilter()
        self._answer = answer
        self._attachment: Attachment | None = None
        self._questions: tuple[Question, ...] = ()
        self._exec_consoles: list[Console] = []
        self._is_reading = False
        self._shadow_turn: asyncio.Handle | None = None
        self._last_output = time.monotonic()
        self.backlog: bytearray | None = bytearray()
        """All the output, until a terminal attaches or there is too much."""
        self.exit: Exited | None = None
        self.on_typed: Callable[[bytes], None] = lambda keys: None

    @property
    def slave(self) -> int:
        """The box's end of the pty. The console owns it and closes it."""
        return self._pty.slave

    def start(self) -> None:
        asyncio.get_running_loop().call_later(FIRST_ATTACH, self._start_reading)

    def show_questions(self, questions: tuple[Question, ...]) -> None:
        self._questions = questions
        if self._attachment:
            self._attachment.show_questions(questions)
        for exec_console in self._exec_consoles:
            exec_console.show_questions(questions)

    def notify(self, text: str, *, bell: bool = False) -> None:
        if self._attachment:
            self._attachment.notify(plain(text)[:_LONGEST_NOTICE], bell=bell)

    @property
    def takes_pastes(self) -> bool:
        return self._shadow.modes.is_on(BRACKETED_PASTE)

    @property
    def quiet_seconds(self) -> float:
        """The time since the box last wrote to its terminal."""
        return time.monotonic() - self._last_output

    def type(self, keys: bytes) -> None:
        self._pty.write(keys)

    def share_questions_with(self, exec_console: "Console") -> None:
        """Show this session's questions on the terminal of an `exec` too."""
        self._exec_consoles = [
            *(other for other in self._exec_consoles if not other.exit),
            exec_console,
        ]
        exec_console.show_questions(self._questions)

    def lines(self) -> list[str]:
        self._start_reading()
        return self._shadow.lines()

    def save_last_screen(self, record: Record) -> None:
        """Store what a later `attach` will show. Before `finish` there is nothing to store."""
        if self.exit:
            unseen = None if self.backlog is None else self.backlog.decode()
            last = LastScreen(self.exit.status, self.exit.summary, tuple(self.lines()), unseen)
            save_last_screen(record, last)

    async def finish(self, exit_code: int, summary_lines: Sequence[str]) -> None:
        """Pass on the last output and the status, and close the pty. It waits for no terminal."""
        if self.exit:
            return
        for _ in range(_LAST_READS):
            if not self._read():
                break
        self._pty.close()
        self.exit = Exited(exit_code, tuple(summary_lines))
        if self._attachment:
            self._attachment.leave(self.exit)

    async def serve(
        self, connection: ServerConnection, size: Size, *, suspends: bool = False, hint: str = ""
    ) -> None:
        """Serve a terminal until it leaves. Only one is attached, so a query gets one answer.

        With `suspends`, Ctrl-Z goes to the client and not to the box. `hint` is shown at first.
        """
        size = bounded(*size)
        if self._attachment:
            self._attachment.leave(Detached("another terminal has attached"))
        is_painted, screen = self.backlog is None, self._first_screen(size)
        if self.exit:
            connection.send(Stdout(screen.encode()))
            connection.send(self.exit)
            return
        attachment = Attachment(
            connection, self._pty, self._shadow, self._try_answer, self._update_reading, suspends
        )
        self._attachment = attachment
        attachment.begin(screen, self._questions, hint, is_painted=is_painted)
        self._start_reading()
        try:
            await self._size_pty()
            while (message := await connection.receive()) and not attachment.has_left:
                if isinstance(message, Stdin):
                    attachment.type(message)
                    self.on_typed(message.data)
                elif isinstance(message, Resize):
                    attachment.resize(bounded(message.columns, message.rows))
        finally:
            attachment.leave(Detached(""))

    def _first_screen(self, size: Size) -> str:
        backlog, self.backlog = self.backlog, None
        fits = size == self._shadow.size or not self._shadow.modes.alternate
        self._shadow.resize(size)
        return backlog.decode() if backlog is not None and fits else self._shadow.paint()

    async def _size_pty(self) -> None:
        if self._shadow.damaged:
            # A program redraws only if the size has really changed.
            self._shadow.damaged = False
            self._pty.resize((self._shadow.size[0] - 1, self._shadow.size[1]))
            await asyncio.sleep(0.1)
        self._pty.resize(self._shadow.size)

    def _try_answer(self, connection: int, answer: Answer) -> None:
        try:
            self._answer(connection, answer)
        except ClaudeBoxError as error:
            self.notify(" ".join(error.lines))

    def _start_reading(self) -> None:
        self._is_reading = True
        self._update_reading()

    def _update_reading(self) -> None:
        if self._attachment and self._attachment.has_left:
            self._attachment = None
        is_ready = self._attachment.is_ready if self._attachment else self._is_reading
        self._pty.watch(self._on_output if is_ready else None)

    def _on_output(self) -> None:
        if self._shadow.is_behind:  # The output stays in the pty, which holds the box back.
            self._shadow.work()
        else:
            self._read()
        if self._shadow.has_work and not self._shadow_turn:
            self._shadow_turn = asyncio.get_running_loop().call_later(_SHADOW_DELAY, self._work)

    def _work(self) -> None:
        self._shadow.work()
        loop = asyncio.get_running_loop()
        self._shadow_turn = loop.call_soon(self._work) if self._shadow.has_work else None

    def _read(self) -> bool:
        data, self._last_output = self._pty.read(), time.monotonic()
        filtered = self._escape_filter.feed(data)
        if self._attachment:
            self._attachment.show(filtered)
            return bool(data)
        self._pty.write(self._shadow.feed(filtered, answer=True))
        if self.backlog is not None:
            self.backlog += for_replay(filtered).encode()
            if len(self.backlog) > LONGEST_BACKLOG:
                self.backlog = None
        return bool(data)
