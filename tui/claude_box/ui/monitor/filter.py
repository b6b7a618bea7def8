"""The line in which a filter is typed, and what a view needs in order to take one."""

from typing import ClassVar

from textual.binding import Binding, BindingType
from textual.content import Content
from textual.widgets import Input

from claude_box.text import plain
from claude_box.ui.keys import pressable


class Filtered:
    """A view that shows only the rows which hold every word of the filter, in any case."""

    filter = ""

    def set_filter(self, text: str) -> None:
        if text != self.filter:
            self.filter = text
            self.refilter()

    def refilter(self) -> None:
        """Choose the rows again."""
        raise NotImplementedError

    def matches(self, text: str) -> bool:
        text = text.casefold()
        return all(word in text for word in self.filter.casefold().split())

    @property
    def no_match(self) -> Content:
        return f"Nothing matches {plain(self.filter)}. " + pressable("Press esc to see all.")


class FilterLine(Input):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("enter", "submit", "keep the filter"),
        Binding("escape", "screen.back", "clear it"),
    ]

    def __init__(self) -> None:
        super().__init__(placeholder="Type to filter", compact=True, select_on_focus=False)
        self.cursor_blink = False
        self.display = False
