"""A table of any length with a header and a cursor. Only the rows in view are drawn."""

from collections.abc import Sequence
from typing import ClassVar, Generic, TypeVar

from textual.binding import Binding, BindingType
from textual.content import Content
from textual.events import Click
from textual.geometry import Size, clamp
from textual.message import Message
from textual.scroll_view import ScrollView
from textual.strip import Strip
from textual.style import Style

from claude_box.ui.columns import Column, lay_out
from claude_box.ui.line_view import draw
from claude_box.ui.theme import MUTED

Row = TypeVar("Row")


class Table(ScrollView, Generic[Row], can_focus=True):
    COLUMNS: ClassVar[tuple[Column, ...]]
    HEADER: ClassVar[int] = 1
    ROW_HEIGHT: ClassVar[int] = 1
    """Both are in lines. The table scrolls by whole rows."""
    ALLOW_SELECT = False
    COMPONENT_CLASSES: ClassVar[set[str]] = {"table--cursor"}
    BINDING_GROUP_TITLE = "Lists"
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("up,k", "move(-1)", show=False, tooltip="Select the row above"),
        Binding("down,j", "move(1)", show=False, tooltip="Select the row below"),
        Binding("pageup", "page(-1)", show=False),
        Binding("pagedown", "page(1)", show=False),
        Binding("home,g", "first", show=False, tooltip="Go to the first row"),
        Binding("end,G", "last", show=False, tooltip="Go to the last row"),
    ]

    class Moved(Message):
        """The user put the cursor somewhere else."""

    def __init__(self, *, id: str) -> None:
        super().__init__(id=id)
        self.columns: Sequence[Column] = self.COLUMNS
        self.rows: Sequence[Row] = ()
        self.cursor: int | None = None
        self.when_empty: str | Content = ""

    def cells(self, row: Row) -> Sequence[Content]:
        """One for each column."""
        raise NotImplementedError

    def heading(self, width: int) -> Content:
        titles = [Content.styled(column.title, MUTED) for column in self.columns]
        return lay_out(self.columns, titles, width)

    def line(self, row: Row, width: int) -> Content:
        return lay_out(self.columns, self.cells(row), width)

    def lines(self, row: Row, width: int) -> Sequence[Content]:
        """`ROW_HEIGHT` of them."""
        return (self.line(row, width),)

    def copied(self, row: Row) -> str:
        """What the copy key takes from the row, if anything."""
        return ""

    def action_open(self) -> None:
        """What enter or a double click does with the selected row."""
        raise NotImplementedError

    @property
    def selected(self) -> Row | None:
        return None if self.cursor is None else self.rows[self.cursor]

    @property
    def page(self) -> int:
        """How many rows are in view."""
        return max(1, (self.size.height - self.HEADER) // self.ROW_HEIGHT)

    def set_rows(self, rows: Sequence[Row]) -> None:
        self.rows = rows
        self._measure()
        self.refresh()

    def _measure(self) -> None:
        beside_rows = max(self.HEADER, self.size.height - self.page)
        self.virtual_size = Size(0, len(self.rows) + beside_rows)

    def _index_at(self, y: int) -> int:
        return self.scroll_offset.y + (y - self.HEADER) // self.ROW_HEIGHT

    def select(self, index: int | None) -> None:
        if index is None or not self.rows:
            self.cursor = None
        else:
            self.cursor = clamp(index, 0, len(self.rows) - 1)
        self.reveal()
        self.refresh()
        self.post_message(self.Moved())

    def reveal(self) -> None:
        if self.cursor is not None and self.size.height:
            top = clamp(self.scroll_offset.y, self.cursor - self.page + 1, self.cursor)
            self.scroll_to(y=top, animate=False, force=True)

    def action_move(self, rows: int) -> None:
        self.select((self.cursor or 0) + rows)

    def action_page(self, pages: int) -> None:
        self.action_move(pages * self.page)

    def action_first(self) -> None:
        self.select(0)

    def action_last(self) -> None:
        self.select(len(self.rows) - 1)

    def on_resize(self) -> None:
        self._measure()
        self.reveal()

    def on_click(self, event: Click) -> None:
        offset = event.get_content_offset(self)
        if (
            offset
            and offset.y >= self.HEADER
            and (index := self._index_at(offset.y)) < len(self.rows)
        ):
            if event.chain == 2 and index == self.cursor:
                self.action_open()
            else:
                self.select(index)

    def render_line(self, y: int) -> Strip:
        width = self.scrollable_content_region.width
        index = self._index_at(y)
        style, mark, line = self.visual_style, "  ", Content()
        if not self.rows:
            if y == min(1, self.size.height - 1):
                line = Content.assemble(self.when_empty).stylize_before(MUTED)
        elif y < self.HEADER:
            line = self.heading(width - 3)
        elif index < len(self.rows):
            part = (y - self.HEADER) % self.ROW_HEIGHT
            line = self.lines(self.rows[index], width - 3)[part]
            if index == self.cursor:
                style, mark = self._cursor_style(), "  " if part else "> "
        return draw(self, mark + line, width, style)

    def _cursor_style(self) -> Style:
        """Textual's visual style leaves out reverse video, which is the cursor under NO_COLOR."""
        reverse = self.get_component_styles("table--cursor").text_style.reverse
        return self.get_visual_style("table--cursor") + Style(reverse=reverse)
