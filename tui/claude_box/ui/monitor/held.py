"""Shows a held connection at the bottom of every screen, and takes the answer there.

The monitor has the answer keys itself. Elsewhere they mean other things, so ctrl+\\ comes first,
as it does in an attached terminal. The next key is then taken for the answer, or else dropped:
it never reaches the screen below, even if the connection has stopped waiting meanwhile.
"""

import math
import time
from collections.abc import Collection
from functools import partial
from typing import Protocol, runtime_checkable

from textual.content import Content
from textual.events import Click
from textual.screen import Screen
from textual.widgets import Static

from claude_box.ui.base import BaseApp
from claude_box.ui.keys import clicked_key, hint
from claude_box.ui.monitor import words
from claude_box.ui.monitor.model.session_list import SessionList
from claude_box.ui.monitor.model.target import KEYS, Choice, Target
from claude_box.ui.theme import MUTED

PREFIX = "ctrl+backslash"
SETTLE_SECONDS = 0.5
"""A key that comes sooner after the target changed by itself was meant for the one before."""


@runtime_checkable
class Answering(Protocol):
    """A screen that has the answer keys itself."""

    def answer_keys(self) -> Collection[str]:
        """Those that would now act on the held connection."""


class HeldBar(Static):
    ALLOW_SELECT = False

    def on_click(self, event: Click) -> None:
        event.stop()  # A dialog would take it for a click beside itself, and close.
        if key := clicked_key(event):
            self.app.simulate_key(key)


class Held:
    def __init__(self, app: BaseApp, session_list: SessionList) -> None:
        self._app, self._session_list = app, session_list
        self.target: Target | None = None
        self.preferred: str | None = None
        """The session whose connection is shown first, before the one that has waited longest."""
        self.is_asking = False
        """The prefix has been pressed. The target does not change until the next key."""
        self._waiting: list[Target] = []
        self._since = -math.inf

    @property
    def settled(self) -> bool:
        return is_settled(self._since)

    def unsettle(self) -> None:
        self._since = time.monotonic()

    def update(self) -> None:
        self._waiting = Target.all_held(self._session_list.records)
        if self.is_asking:
            same = (each for each in self._waiting if each == self.target)
            self.target = next(same, self.target)
        else:
            first = min(self._waiting, key=lambda t: t.session != self.preferred, default=None)
            if first != self.target:
                self.unsettle()
            self.target = first
        self._draw()

    def takes(self, key: str) -> bool:
        """Acts on the key, if it is the prefix or follows it."""
        if not self.is_asking:
            self.is_asking = key == PREFIX and self.target is not None
            if not self.is_asking:
                return False
        elif key in KEYS and self.target and self.target in self._waiting:
            self.is_asking = not self.answer(self.target, KEYS[key], settled=self.settled)
        else:
            self.is_asking = False
        self.update()
        return True

    def answer(self, target: Target, choice: Choice, *, settled: bool) -> bool:
        """Returns False if the key came too soon to count."""
        if not settled:
            self._app.notify("The host had just changed. Check it, and press the key again.")
        elif choice in target.choices:
            failure = f"Could not {'deny' if choice is Choice.DENY else 'allow'} {target.rule}"
            self._app.carry_out(failure, partial(target.carry_out, choice, self._app.folders))
        return settled

    def _draw(self) -> None:
        if not self._app.screen_stack or not (screen := self._app.screen).is_mounted:
            return
        for below in filter(None, map(_bar_of, self._app.screen_stack[:-1])):
            below.display = False  # It would show through a dialog, with keys that do not work.
        bar = _bar_of(screen)
        if bar is None and self.target:
            screen.mount(bar := HeldBar())
        if bar is None:
            return
        bar.display = self.target is not None
        bar.set_class(self.is_asking, "-asking")
        if self.target and not (text := self._text(self.target)).is_same(_shown(bar)):
            bar.update(text)

    def _text(self, target: Target) -> Content:
        """The host is never cut short."""
        name = words.names(self._session_list.records).get(target.session, target.session)
        said = Content.assemble(name, " → ", words.text(target.rule, "bold"))
        if target not in self._waiting or target.question is None:
            return said + " is no longer waiting.  " + hint("escape", "back")
        others = f", {len(self._waiting) - 1} more" * (len(self._waiting) > 1)
        remark = f", {words.seconds_left(target.question)}{others}"
        said = Content.assemble(("HELD ", words.ATTENTION), said, (remark, MUTED))
        screen = self._app.screen
        if self.is_asking:
            keys = offers(target, KEYS) + "  " + hint("escape", "back")
        elif isinstance(screen, Answering) and (usable := screen.answer_keys()):
            keys = offers(target, usable)
        else:
            keys = hint(PREFIX, "answer")
        return side_by_side(said, keys, self._app.size.width - 2)


def is_settled(since: float) -> bool:
    """Whether what appeared then has been in view for long enough to have been read."""
    return time.monotonic() - since >= SETTLE_SECONDS


def offers(target: Target, keys: Collection[str]) -> Content:
    return Content("  ").join(
        hint(key, target.meaning(choice))
        for key, choice in KEYS.items()
        if key in keys and choice in target.choices
    )


def side_by_side(left: Content, right: Content, width: int) -> Content:
    """Or one above the other, where they do not fit."""
    return left + ("  " if left.cell_length + 2 + right.cell_length <= width else "\n") + right


def _bar_of(screen: Screen[object]) -> HeldBar | None:
    return next((each for each in screen.children if isinstance(each, HeldBar)), None)


def _shown(bar: HeldBar) -> Content:
    return bar.content if isinstance(bar.content, Content) else Content()
