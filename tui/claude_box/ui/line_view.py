"""Scrolling lines of text, of which only those in view are drawn."""

from collections.abc import Sequence
from typing import ClassVar

from textual.binding import Binding, BindingType
from textual.content import Content
from textual.geometry import Size
from textual.scroll_view import ScrollView
from textual.strip import Strip
from textual.style import Style
from textual.visual import Visual
from textual.widget import Widget


def draw(widget: Widget, line: Content, width: int, style: Style) -> Strip:
    """One line, exactly this wide. The widget's stylesheet must turn wrapping off."""
    padded = line.truncate(width, pad=True)
    return Visual.to_strips(widget, padded, width, 1, style, apply_selection=False, pad=True)[0]


class LineView(ScrollView, can_focus=True):
    ALLOW_SELECT = False
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("j", "scroll_down", show=False),
        Binding("k", "scroll_up", show=False),
        Binding("h", "scroll_left", show=False),
        Binding("l", "scroll_right", show=False),
        Binding("g", "scroll_home", show=False),
        Binding("G", "scroll_end", show=False),
    ]

    def __init__(self, *, id: str, from_end: bool = False) -> None:
        """With `from_end` the last line stays in view, unless the user scrolls away from it."""
        super().__init__(id=id)
        self.lines: Sequence[Content] = ()
        self._sticks = from_end
        self._from_end = from_end

    def show(self, lines: Sequence[Content], width: int | None = None) -> None:
        """Given the `width` of the longest line, it reads only the lines that it draws."""
        self.lines = lines
        if width is None:
            width = max((line.cell_length for line in lines), default=0)
        self.virtual_size = Size(width, len(lines))
        self._stick()
        self.refresh()

    def on_resize(self) -> None:
        self._stick()

    def _stick(self) -> None:
        if self._sticks:
            self.scroll_to(y=self.max_scroll_y, animate=False, force=True)

    def watch_scroll_y(self, old_value: float, new_value: float) -> None:
        super().watch_scroll_y(old_value, new_value)
        self._sticks = self._from_end and new_value >= self.max_scroll_y

    def render_line(self, y: int) -> Strip:
        left, top = self.scroll_offset
        line = self.lines[top + y] if top + y < len(self.lines) else Content()
        right = left + self.size.width
        return draw(self, line, right, self.visual_style).crop(left, right)
