"""Dialogs that ask for one line of text, or one choice from a list."""

import asyncio
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import ClassVar, Generic, TypeVar

from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.content import Content
from textual.widgets import Input, OptionList, Static

from claude_box.errors import ClaudeBoxError
from claude_box.text import plain
from claude_box.ui.dialogs import Dialog, as_text
from claude_box.ui.theme import MUTED

Value = TypeVar("Value")


class Field(Input):
    """A line of text. Its cursor does not blink, so that an idle TUI draws nothing."""

    BINDINGS: ClassVar[list[BindingType]] = [Binding("enter", "submit", "accept")]

    def __init__(self, value: str = "", placeholder: str = "") -> None:
        super().__init__(plain(value), plain(placeholder), compact=True, select_on_focus=False)
        self.cursor_blink = False
        self.original = value

    @property
    def text(self) -> str:
        """What was typed. A value that had to be spelled out to be shown survives unedited."""
        return self.original if self.value == plain(self.original) else self.value


class Problem(Static):
    """Why a dialog does not accept what was typed. It takes no room until then."""

    def show(self, *lines: str) -> None:
        self.update(as_text(lines))
        self.display = bool(lines)


class Ask(Dialog[Value]):
    """Dismisses with what `accept` makes of the text. An error from `accept` is shown in place."""

    def __init__(
        self,
        title: str,
        hints: Sequence[str],
        accept: Callable[[str], Value],
        value: str = "",
        placeholder: str = "",
    ) -> None:
        super().__init__(title)
        self._hints = hints
        self._accept = accept
        self._field = Field(value, placeholder)

    def body(self) -> ComposeResult:
        yield self._field
        yield Problem()
        yield Static(as_text(self._hints), classes="hint")

    def on_input_submitted(self) -> None:
        try:
            self.dismiss(self._accept(self._field.text.strip()))
        except ClaudeBoxError as error:
            self.query_one(Problem).show(*error.lines)


@dataclass(frozen=True)
class Choice(Generic[Value]):
    value: Value
    name: str
    detail: str = ""
    current: bool = False


@dataclass(frozen=True)
class Menu(Generic[Value]):
    choices: Sequence[Choice[Value]]
    remarks: Sequence[str] = ()
    """Said below the choices."""


class Choices(OptionList):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("enter", "select", "choose"),
        Binding("space", "select", show=False),
        Binding("j", "cursor_down", show=False),
        Binding("k", "cursor_up", show=False),
    ]


class Choose(Dialog[Value]):
    """Opens at once, and shows the menu when `load`, which may block, has it."""

    def __init__(self, title: str, load: Callable[[], Menu[Value]]) -> None:
        super().__init__(title)
        self._load = load
        self._choices: Sequence[Choice[Value]] = ()

    def body(self) -> ComposeResult:
        yield Choices(compact=True)
        yield Static("looking…", classes="hint")

    def on_mount(self) -> None:
        self.run_worker(self._fill())

    def on_option_list_option_selected(self, event: OptionList.OptionSelected) -> None:
        self.dismiss(self._choices[event.option_index].value)

    async def _fill(self) -> None:
        menu = await asyncio.to_thread(self._load)
        self._choices = menu.choices
        width = max(len(plain(choice.name)) for choice in menu.choices)
        options = self.query_one(Choices)
        options.add_options(_line(choice, width) for choice in menu.choices)
        current = (index for index, choice in enumerate(menu.choices) if choice.current)
        options.highlighted = next(current, 0)
        hint = self.query_one(".hint", Static)
        hint.update(as_text(menu.remarks))
        hint.display = bool(menu.remarks)


def _line(choice: Choice[Value], width: int) -> Content:
    return Content.assemble(
        "● " if choice.current else "  ",
        plain(choice.name).ljust(width + 2),
        (plain(choice.detail), MUTED),
    )
