"""Dialogs that ask for text, or for one choice from a list."""

import asyncio
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import ClassVar, Generic, TypeVar

from rich.cells import cell_len
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.content import Content
from textual.events import Key
from textual.geometry import Region
from textual.widgets import Input, OptionList, Static, TextArea

from claude_box.errors import ClaudeBoxError
from claude_box.text import plain
from claude_box.ui.dialogs import Dialog, as_text
from claude_box.ui.theme import MUTED

Value = TypeVar("Value")


class Field(Input):
    """A line of text. Its cursor does not blink, so that an idle TUI draws nothing."""

    BINDINGS: ClassVar[list[BindingType]] = [Binding("enter", "submit", "accept")]

    def __init__(self, value: str = "", placeholder: str = "", suggested: bool = False) -> None:
        """A suggested value is selected, so that typing replaces it."""
        super().__init__(plain(value), plain(placeholder), compact=True, select_on_focus=suggested)
        self.cursor_blink = False
        self.original = value

    def watch_virtual_size(self) -> None:
        """Textual scrolls to the cursor before it has measured a paste, and so stops short."""
        self.call_after_refresh(self._reveal_cursor)

    def _reveal_cursor(self) -> None:
        cursor = Region(cell_len(self.value[: self.cursor_position]), 0, 1, 1)
        self.scroll_to_region(cursor, force=True, animate=False)

    @property
    def typed(self) -> str:
        """What was typed. A value that had to be spelled out to be shown survives unedited."""
        return self.original if self.value == plain(self.original) else self.value


class MultilineField(TextArea):
    """Text that wraps and grows. As in Claude Code, enter accepts it and ctrl+j adds a line."""

    BINDING_GROUP_TITLE = "Dialogs"
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("enter", "screen.accept", "accept"),
        Binding(
            "ctrl+j,shift+enter,alt+enter",
            "break_line",
            "new line",
            tooltip="Start a new line in a prompt",
        ),
    ]

    def __init__(self, value: str = "", placeholder: str = "", suggested: bool = False) -> None:
        self._original, self._shown = value, "\n".join(map(plain, value.split("\n")))
        super().__init__(
            self._shown,
            placeholder=Content(plain(placeholder)),
            compact=True,
            highlight_cursor_line=False,
        )
        self.cursor_blink = False
        self._suggested = suggested

    @property
    def typed(self) -> str:
        return self._original if self.text == self._shown else self.text

    def on_mount(self) -> None:
        self.move_cursor(self.document.end)
        if self._suggested:
            self.select_all()

    async def on_key(self, event: Key) -> None:
        """Acts at once: a binding would run before or after the letters typed along with it."""
        for binding in self.BINDINGS:
            if isinstance(binding, Binding) and event.key in binding.key.split(","):
                event.prevent_default().stop()
                await self.run_action(binding.action)

    def action_break_line(self) -> None:
        self.replace("\n", *self.selection, maintain_selection_offset=False)


class Problem(Static):
    """Why a dialog does not accept what was typed. It takes no room until then."""

    def show(self, *lines: str) -> None:
        self.update(as_text(lines))
        self.display = bool(lines)


class Ask(Dialog[Value]):
    """Dismisses with what `accept` makes of the text. An error from `accept` is shown in place."""

    FIELD: ClassVar[type[Field | MultilineField]] = Field

    def __init__(
        self,
        title: str,
        hints: Sequence[str],
        accept: Callable[[str], Value],
        value: str = "",
        placeholder: str = "",
        suggested: bool = False,
    ) -> None:
        super().__init__(title)
        self._hints = hints
        self._accept = accept
        self._field = self.FIELD(value, placeholder, suggested)

    def body(self) -> ComposeResult:
        yield self._field
        yield Problem()
        yield Static(as_text(self._hints), classes="hint")

    def on_input_submitted(self) -> None:
        self.action_accept()

    def action_accept(self) -> None:
        try:
            self.dismiss(self._accept(self._field.typed.strip()))
        except ClaudeBoxError as error:
            self.query_one(Problem).show(*error.lines)


class AskText(Ask[Value]):
    """Asks for text that may have several lines."""

    FIELD = MultilineField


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
        self.choices: Sequence[Choice[Value]] = ()

    def body(self) -> ComposeResult:
        yield Choices(compact=True)
        yield Static("looking…", classes="hint")

    def on_mount(self) -> None:
        self.run_worker(self.fill())

    def on_option_list_option_selected(self, event: OptionList.OptionSelected) -> None:
        self.dismiss(self.choices[event.option_index].value)

    async def fill(self, selected: Value | None = None) -> None:
        """Loads the menu, and selects that value or else the current one."""
        menu = await asyncio.to_thread(self._load)
        self.choices = menu.choices
        width = max(cell_len(plain(choice.name)) for choice in menu.choices)
        options = self.query_one(Choices)
        options.clear_options().add_options(_line(choice, width) for choice in menu.choices)
        wanted = [c.current if selected is None else c.value == selected for c in menu.choices]
        options.highlighted = wanted.index(True) if any(wanted) else 0
        hint = self.query_one(".hint", Static)
        hint.update(as_text(menu.remarks))
        hint.display = bool(menu.remarks)


def _line(choice: Choice[Value], width: int) -> Content:
    return Content.assemble(
        "● " if choice.current else "  ",
        Content(plain(choice.name)).truncate(width + 2, pad=True),
        (plain(choice.detail), MUTED),
    )
