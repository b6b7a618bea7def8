"""The line in which a filter is typed."""

from typing import ClassVar

from textual.binding import Binding, BindingType
from textual.widgets import Input


class FilterLine(Input):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("enter", "submit", "keep the filter"),
        Binding("escape", "screen.back", "clear it"),
    ]

    def __init__(self) -> None:
        super().__init__(placeholder="Type to filter", compact=True, select_on_focus=False)
        self.display = False
