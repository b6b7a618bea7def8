"""One attached terminal, as the supervisor sees it: its keys come in and the screen goes out."""

import asyncio
from collections.abc import Callable

from claude_box.control.messages import AttachEnd, Detached, Stdin, Stdout, Suspended
from claude_box.control.server_connection import ServerConnection
from claude_box.policy.verdict import Answer, Question
from claude_box.session.console.banner import Banner
from claude_box.session.console.keys import Input, InputKind, Keys
from claude_box.session.console.menu import Menu
from claude_box.session.console.pty import Pty
from claude_box.session.console.shadow import Shadow
from claude_box.tasks import start_background
from claude_box.terminal.modes import BRACKETED_PASTE, switch
from claude_box.terminal.size import Size

LONGEST_STALL = 5.0
"""How long a terminal that reads no output may block the box. After that it misses output."""
LONGEST_MENU = 30.0
_NOTICE, _HINT = 10.0, 4.0
_BATCH_SECONDS, _LONGEST_BATCH = 0.01, 64 << 10
_PASTE_ON, _PASTE_OFF = switch(BRACKETED_PASTE, True), switch(BRACKETED_PASTE, False)


class Attachment:
    def __init__(
        self,
        connection: ServerConnection,
        pty: Pty,
        shadow: Shadow,
        answer: Callable[[int, Answer], None],
        on_change: Callable[[], None],
        suspends: bool,
    ) -> None:
        """`on_change` is called when `is_ready` or `has_left` may have changed."""
        self._connection, self._pty, self._shadow = connection, pty, shadow
        self._answer, self._on_change, self._suspends = answer, on_change, suspends
        self._keys, self._menu, self._banner = Keys(), Menu(), Banner(shadow)
        self._timers: dict[str, asyncio.TimerHandle] = {}
        self._catching_up: asyncio.Task[None] | None = None
        self._undo_modes: str | None = None
        """Set while a stalled terminal misses output: the sequences that reset its modes."""
        self._batch: list[str] | None = None
        """Output that waits, because the banner was drawn a moment ago."""
        self._batch_length = 0
        self._hint, self._is_painted = "", False
        self.has_left = False

    @property
    def is_ready(self) -> bool:
        """Whether the terminal can take more of the box's output."""
        return not self._menu.is_open and (not self._catching_up or self._undo_modes is not None)

    def begin(
        self,
        screen: str,
        questions: tuple[Question, ...],
        hint: str = "",
        *,
        is_painted: bool = False,
    ) -> None:
        """The hint shows once the box fills the screen, and so hides what the client printed."""
        self._hint, self._is_painted = hint, is_painted
        self._send(_PASTE_ON + screen)
        self.show_questions(questions)

    def show(self, filtered: str) -> None:
        """Pass the box's output to the terminal, and to the shadow.

        A banner needs the emulated screen each time, so beneath one the output goes in batches.
        """
        if self._batch is not None:
            self._batch.append(filtered)
            self._batch_length += len(filtered)
            if self._batch_length > _LONGEST_BATCH:
                self._show_batch()
        elif self._undo_modes is not None:
            self._pty.write(self._shadow.feed(filtered, answer=True))
        elif self._banner.is_shown or self._hint:
            erased = self._banner.erase()
            self._shadow.feed(filtered)
            self._send(erased + filtered + self._draw())
            if self._banner.is_shown:
                self._batch = []
                self._after("batch", _BATCH_SECONDS, self._show_batch)
        else:
            self._send(filtered)
            self._shadow.feed(filtered)

    def _show_batch(self) -> None:
        batch, self._batch, self._batch_length = self._batch, None, 0
        if batch:
            self.show("".join(batch))

    def show_questions(self, questions: tuple[Question, ...]) -> None:
        bell = "\a" if questions and not self._menu.questions else ""
        self._menu.questions = questions
        self._redraw(bell)

    def notify(self, text: str, *, bell: bool = False) -> None:
        self._menu.notice = text
        self._after("notice", _NOTICE if text else None, lambda: self.notify(""))
        self._redraw("\a" if bell else "")

    def resize(self, size: Size) -> None:
        self._show_batch()
        erased = self._banner.erase()
        self._shadow.resize(size)
        self._pty.resize(size)
        if erased:  # The terminal has wrapped or moved the banner, so its rows are not known.
            erased = self._shadow.draw(dict(enumerate(self._shadow.lines())))
        self._redraw(erased)

    def type(self, typed: Stdin) -> None:
        self._handle(self._keys.feed(typed.data))
        self._after("keys", self._keys.timeout, lambda: self._handle(self._keys.give_up()))

    def leave(self, last: AttachEnd) -> None:
        if self.has_left:
            return
        self._show_batch()
        self._repaint_if_behind()
        self._send(self._banner.erase())
        self._connection.send(last)
        self.has_left = True
        for pending in (*self._timers.values(), self._catching_up):
            if pending:
                pending.cancel()
        self._on_change()

    def _handle(self, inputs: list[Input]) -> None:
        now = asyncio.get_running_loop().time()
        for key in inputs:
            if key.kind is InputKind.CTRL_Z and self._suspends:
                self.leave(Suspended())
            if self.has_left:
                return
            if key.kind is not InputKind.REPORT:
                self._drop_hint()
            was_open = self._menu.is_open
            if self._catching_up:  # The menu is not on the screen yet.
                self._menu.restart_pause(now)
            outcome = self._menu.press(key, now)
            if key.kind is not InputKind.BRACKET or self._shadow.modes.is_on(BRACKETED_PASTE):
                self._pty.write(outcome.to_box)
            if outcome.detach:
                self.leave(Detached(""))
            elif self._menu.is_open != was_open:
                self._set_menu(self._menu.is_open)
            if outcome.answer:
                self._answer(*outcome.answer)

    def _set_menu(self, is_open: bool) -> None:
        self._menu.is_open = is_open
        self._show_batch()  # Before the menu is drawn, since the box must not draw after that.
        self._after("menu", LONGEST_MENU if is_open else None, lambda: self._set_menu(False))
        self._redraw("\x1b[?2026l")  # The box may have told the terminal to pause its drawing.
        self._on_change()

    def _draw(self) -> str:
        lines, is_alternate = self._menu.text(), self._shadow.modes.alternate
        if lines or not self._hint or not (self._is_painted or is_alternate):
            return self._banner.draw(lines, alone=self._menu.is_asking)
        if "hint" not in self._timers:
            self._after("hint", _HINT, self._drop_hint)
        return self._banner.draw([self._hint], alone=False, at_top=is_alternate)

    def _drop_hint(self) -> None:
        if self._hint:
            self._hint = ""
            self._redraw()

    def _redraw(self, first: str = "") -> None:
        # A terminal that is behind is not sent a banner for every change: it gets the last one.
        if not self._catching_up:
            self._send(first + self._banner.erase() + self._draw())

    def _send(self, text: str) -> None:
        if self.has_left or not text:
            return
        # Pastes stay bracketed whatever the box asks for, so that none can pass for keys.
        text = text.replace(_PASTE_OFF, "")
        for reset in ("\x1bc", "\x1b[!p"):
            text = text.replace(reset, reset + _PASTE_ON)
        self._connection.send(Stdout(text.encode()))
        if self._connection.is_full and not self._catching_up:
            self._catching_up = start_background(self._catch_up())
            self._after("stall", LONGEST_STALL, self._skip_output)
            self._on_change()

    def _skip_output(self) -> None:
        self._undo_modes = self._shadow.modes.leave()
        self._on_change()

    async def _catch_up(self) -> None:
        await self._connection.drain()
        self._after("stall", None, self._skip_output)
        self._catching_up = None
        self._repaint_if_behind()
        self._menu.restart_pause(asyncio.get_running_loop().time())
        self._redraw()
        self._on_change()

    def _repaint_if_behind(self) -> None:
        if self._undo_modes is not None:
            undo, self._undo_modes = self._undo_modes, None
            self._send(undo + self._shadow.paint())

    def _after(self, name: str, seconds: float | None, action: Callable[[], None]) -> None:
        """Set the timer of that name, replacing any earlier one. None cancels it."""
        if timer := self._timers.pop(name, None):
            timer.cancel()
        if seconds is not None and not self.has_left:
            self._timers[name] = asyncio.get_running_loop().call_later(seconds, action)
