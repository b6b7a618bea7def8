"""The frame that every dialog shares, and the two that only ask or tell."""

from collections.abc import Iterable
from pathlib import Path
from typing import ClassVar, TypeVar

from textual.app import ComposeResult
from textual.await_complete import AwaitComplete
from textual.binding import Binding, BindingType
from textual.containers import Horizontal, VerticalScroll
from textual.content import Content
from textual.events import Click, Resize
from textual.screen import ModalScreen
from textual.widgets import Button, Static

from claude_box.text import plain
from claude_box.ui.chrome import KeyBar, Pane

Result = TypeVar("Result")

_AROUND_A_QUESTION = 7
"""The lines that the frame, the buttons and the key bar take."""


def as_text(lines: Iterable[str | Content]) -> Content:
    """Untrusted lines, with no meaning as markup or to the terminal. A `Content` stays as it is."""
    return Content("\n").join(Content(plain(x)) if isinstance(x, str) else x for x in lines)


class Dialog(ModalScreen[Result | None]):
    """A titled box over the screen. Escape, or a click beside it, dismisses it with None."""

    CSS_PATH = Path(__file__).with_suffix(".tcss")  # A relative one is found from a subclass.
    BINDING_GROUP_TITLE = "Dialogs"
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("escape", "cancel", "close", tooltip="Close the dialog and change nothing"),
    ]

    def __init__(self, title: str) -> None:
        super().__init__()
        self._title = plain(title)

    def compose(self) -> ComposeResult:
        with Pane(classes="dialog") as pane:
            pane.label(self._title)
            yield from self.body()
        yield KeyBar()

    def body(self) -> ComposeResult:
        """The widgets inside the frame."""
        yield from ()

    def dismiss(self, result: Result | None = None) -> AwaitComplete:
        """A second key or click that was already on its way must not close the screen below."""
        return super().dismiss(result) if self.is_active else AwaitComplete()

    def action_cancel(self) -> None:
        self.dismiss(None)

    def on_click(self, event: Click) -> None:
        if not self.query_one(".dialog").region.contains(*event.screen_offset):
            self.action_cancel()


class Confirm(Dialog[bool]):
    """Asks before something that cannot be undone, or takes long. Cancel has the focus."""

    AUTO_FOCUS = "#cancel"
    BINDING_GROUP_TITLE = "Dialogs"
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("y", "confirm", "yes", tooltip="Answer a question with yes"),
        Binding("n", "cancel", "no", tooltip="Answer a question with no"),
        Binding("left,right,h,l", "app.focus_next", show=False),
        Binding("down,j", "scroll(1)", "scroll", key_display="↓ ↑"),
        Binding("up,k", "scroll(-1)", show=False),
    ]

    def __init__(
        self, title: str, *lines: str | Content, verb: str, read_all: bool = False
    ) -> None:
        """With `read_all`, a yes turns the page until the end of the text has been in view."""
        super().__init__(title)
        self._lines = lines
        self._verb = verb
        self._read_all = read_all
        self._page = Page(can_focus=False)

    def body(self) -> ComposeResult:
        with self._page:
            yield Static(as_text(self._lines))
        with Horizontal(classes="buttons"):
            yield Button(Content(self._verb), id="confirm", compact=True)
            yield Button("Cancel", id="cancel", compact=True)

    def on_resize(self, event: Resize) -> None:
        self._page.styles.max_height = max(1, event.size.height - _AROUND_A_QUESTION)
        self.call_after_refresh(self.refresh_bindings)

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        return action != "scroll" or self._page.max_scroll_y > 0

    def action_scroll(self, lines: int) -> None:
        self._page.scroll_relative(y=lines, animate=False)

    def action_confirm(self) -> None:
        if self._read_all and self._page.scroll_y < self._page.max_scroll_y:
            self._page.scroll_page_down(animate=False)
            self.query_one(Pane).label(self._title, "there was more to read; answer again")
        else:
            self.dismiss(True)

    def on_button_pressed(self, event: Button.Pressed) -> None:
        if event.button.id == "confirm":
            self.action_confirm()
        else:
            self.action_cancel()


class Busy(Dialog[None]):
    """Takes the keys during work that cannot be called off, and says how far it is."""

    def __init__(self, title: str, doing: str) -> None:
        super().__init__(title)
        self._doing = Static(as_text([doing]))

    def body(self) -> ComposeResult:
        yield self._doing

    def say(self, doing: str) -> None:
        self._doing.update(as_text([doing]))

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        return False

    def action_cancel(self) -> None:
        self.app.bell()


class Notice(Dialog[None]):
    """Tells something that is too long or too important for a toast."""

    BINDINGS: ClassVar[list[BindingType]] = [Binding("enter,q", "cancel", show=False)]

    def __init__(self, title: str, *lines: str) -> None:
        super().__init__(title)
        self._lines = lines

    def body(self) -> ComposeResult:
        with Page():
            yield Static(as_text(self._lines))


class Page(VerticalScroll):
    """Text in a dialog that may be longer than the screen."""

    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("j", "scroll_down", "scroll", key_display="↓ ↑"),
        Binding("k", "scroll_up", show=False),
    ]

    def on_resize(self) -> None:
        self.refresh_bindings()

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        return self.max_scroll_y > 0
