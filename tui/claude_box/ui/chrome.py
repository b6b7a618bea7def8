"""What frames every screen: the masthead above, bordered panes, and the key bar below."""

import re

from textual.containers import Vertical
from textual.content import Content
from textual.events import Click
from textual.widget import Widget

from claude_box.ui.keys import clicked_key, pressing, spelled
from claude_box.ui.theme import KEY, MUTED

NARROW = 100
"""Below this many columns side-by-side panes become tabs."""


class Masthead(Widget):
    """Where the user is, and a status at the right."""

    def __init__(self, place: str) -> None:
        super().__init__()
        self._place = place
        self._wordings = [Content()]

    def show(self, status: str | Content, *shorter: Content) -> None:
        """The first wording that fits is shown."""
        wordings = [Content.assemble(status), *shorter]
        if wordings != self._wordings:
            self._wordings = wordings
            self.refresh()

    def render(self) -> Content:
        left = Content.assemble(("claude-box", KEY), (" › ", MUTED), (self._place, "bold"))
        room = self.size.width - left.cell_length - 2
        fitting = (each for each in self._wordings if each.cell_length <= room)
        status = next(fitting, self._wordings[-1])
        gap = self.size.width - left.cell_length - status.cell_length
        return Content.assemble(left, " " * max(gap, 2), status)


class Pane(Vertical):
    """A bordered box that lights up while it, or a widget in it, has the focus."""

    _labels: tuple[Content, Content] | None = None

    def label(self, title: str | Content, hint: str | Content = "") -> None:
        """The title is at the top left and the hint at the bottom right. Neither is markup."""
        title = Content.assemble(title)
        if number := re.match(r"\d(?= )", title.plain):  # It is the pane's key.
            title = pressing(number[0], title[:1]) + title[1:]
        labels = title, Content.assemble(hint)
        if not (self._labels and all(map(Content.is_same, labels, self._labels))):
            self.border_title, self.border_subtitle = self._labels = labels


class KeyBar(Widget):
    """The shown keys that work now, as many as fit. The app's own stay at the right."""

    ALLOW_SELECT = False

    def on_mount(self) -> None:
        self.screen.bindings_updated_signal.subscribe(self, lambda _: self.refresh())

    def on_click(self, event: Click) -> None:
        event.stop()  # A dialog would take it for a click beside itself, and close.
        if key := clicked_key(event):
            self.app.simulate_key(key)

    def render(self) -> Content:
        left: list[Content] = []
        right: list[Content] = []
        seen = set()
        for node, binding, enabled, _ in self.screen.active_bindings.values():
            if binding.show and enabled and (node, binding.action) not in seen:
                seen.add((node, binding.action))
                key = binding.key_display or spelled(binding.key)
                text = Content.assemble((key, KEY), " ", binding.description)
                side = right if node is self.app else left
                place = 0 if binding.key == "enter" else len(side)
                side.insert(place, pressing(binding.key, text) + "  ")

        def room() -> int:
            return self.size.width + 2 - sum(text.cell_length for text in left + right)

        while room() < 0 and (len(right) > 1 or left):
            (right if len(right) > 1 else left).pop()
        return Content.assemble(*left, " " * room(), *right)
