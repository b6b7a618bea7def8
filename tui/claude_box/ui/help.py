"""The help dialog: the keys of the current screen, read from its bindings."""

from typing import ClassVar

from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.content import Content
from textual.events import Click
from textual.screen import Screen
from textual.widgets import Static

from claude_box.ui.dialogs import Dialog, Page
from claude_box.ui.keys import clicked_key, pressing, sections, unspelled
from claude_box.ui.theme import KEY


class Help(Dialog[None]):
    BINDINGS: ClassVar[list[BindingType]] = [Binding("question_mark,q", "cancel", show=False)]

    def __init__(self, screen: Screen[object]) -> None:
        super().__init__("Keys")
        focused = [screen.focused] if screen.focused else []
        nodes = [*focused, screen, *screen.walk_children(), screen.app]
        self._sections = sections(type(node) for node in nodes)

    def body(self) -> ComposeResult:
        width = max(len(keys) for section in self._sections for keys, _ in section.keys)
        with Page():
            for section in self._sections:
                yield Static(Content(section.title), classes="heading")
                yield Static(Content("\n").join(_entry(*each, width) for each in section.keys))

    def on_click(self, event: Click) -> None:
        """The app then presses the key, on the screen that it belongs to."""
        if clicked_key(event):
            self.action_cancel()


def _entry(keys: str, meaning: str, width: int) -> Content:
    line = Content.assemble((keys.rjust(width), KEY), "  ", meaning)
    return pressing(unspelled(keys.split()[0]), line)
