"""A table whose rows keep coming. It follows the newest until the user selects one."""

import math
import time
from collections.abc import Sequence
from typing import ClassVar

from textual.binding import Binding, BindingType
from textual.geometry import clamp

from claude_box.ui.dialogs import Notice
from claude_box.ui.monitor.filter import Filtered
from claude_box.ui.table import Row, Table


class GrowingTable(Table[Row], Filtered):
    """A list only gains rows at its end, so a selected row stays where it is."""

    BINDING_GROUP_TITLE = "Lists"
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("enter", "open", "details", tooltip="Show all of the selected row"),
    ]

    def __init__(self, *, id: str) -> None:
        super().__init__(id=id)
        self.shifted = -math.inf
        """When rows last moved without the user's doing, on the monotonic clock."""
        self._source: Sequence[Row] = ()
        self._shown: list[Row] = []
        self._looked_at = 0

    def searched(self, row: Row) -> str:
        """The text that a filter looks in."""
        raise NotImplementedError

    def chosen(self, rows: Sequence[Row]) -> Sequence[Row]:
        """Those of the rows that are shown."""
        return [row for row in rows if self.matches(self.searched(row))] if self.filter else rows

    def details(self, row: Row) -> tuple[str, ...]:
        """A title, and the lines that tell all about the row."""
        raise NotImplementedError

    @property
    def following(self) -> bool:
        return self.cursor is None

    def show(self, source: Sequence[Row]) -> None:
        """Take the rows that `source` has gained. Another list starts the table afresh."""
        before = self._shown[-self.page :]
        if source is not self._source:
            self._start_over(source)
        new = self.chosen(source[self._looked_at :])
        self._looked_at = len(source)
        self._shown += new
        if self.following and before and before != self._shown[-self.page :]:
            self.shifted = time.monotonic()
        self.set_rows(self._shown)
        if self.following:
            self.reveal()

    def refilter(self) -> None:
        self._start_over(self._source)
        self.show(self._source)

    def reveal(self) -> None:
        if self.following:
            self.scroll_to(y=self.max_scroll_y, animate=False, force=True)
        else:
            super().reveal()

    def action_move(self, rows: int) -> None:
        if self.following:
            self.select(len(self.rows) - 1)
        else:
            super().action_move(rows)

    def action_last(self) -> None:
        self.select(None)

    def action_open(self) -> None:
        if self.selected is None:
            self.select(len(self.rows) - 1)
        else:
            self.app.push_screen(Notice(*self.details(self.selected)))

    def watch_scroll_y(self, old_value: float, new_value: float) -> None:
        """The wheel or the scroll bar pauses the stream, and keeps the cursor in view."""
        super().watch_scroll_y(old_value, new_value)
        top = round(new_value)
        if self.following and (new_value > old_value or top >= self.max_scroll_y):
            return
        at = len(self.rows) - 1 if self.cursor is None else self.cursor
        if self.size.height and (index := clamp(at, top, top + self.page - 1)) != self.cursor:
            self.cursor = min(index, len(self.rows) - 1)
            self.post_message(self.Moved())

    def _start_over(self, source: Sequence[Row]) -> None:
        self._source, self._shown, self._looked_at = source, [], 0
        self.cursor = None
