"""The help dialog: the keys of the current screen, read from its bindings."""

from typing import ClassVar

from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.content import Content
from textual.screen import Screen
from textual.widgets import Static

from claude_box.ui.dialogs import Dialog, Page
from claude_box.ui.keys import sections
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
                yield Static(
                    Content("\n").join(
                        Content.assemble((keys.rjust(width), KEY), "  ", meaning)
                        for keys, meaning in section.keys
                    )
                )
