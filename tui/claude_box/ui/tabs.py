"""A pane that shows one of several widgets, with their names in its title."""

from typing import ClassVar

from textual.content import Content
from textual.style import Style
from textual.widget import Widget

from claude_box.ui.chrome import Pane
from claude_box.ui.theme import MUTED


def clickable(label: Content, action: str) -> Content:
    return label.stylize(Style.from_meta({"@click": action}))


def tab_label(name: str, *, current: bool) -> Content:
    return Content(f"[{name}]") if current else Content.styled(name, f"not bold {MUTED}")


def tab_name(name: str, widget_id: str, *, current: bool) -> Content:
    return clickable(tab_label(name, current=current), f"screen.go('{widget_id}')")


class TabbedPane(Pane):
    TABS: ClassVar[dict[str, str]]
    """The id of each widget, and its name."""

    def __init__(self, *, id: str) -> None:
        super().__init__(id=id)
        self.tab = next(iter(self.TABS))

    @property
    def view(self) -> Widget:
        return self.get_child_by_id(self.tab)

    def on_mount(self) -> None:
        self.switch_to(self.tab)

    def switch_to(self, tab: str) -> None:
        self.tab = tab
        for child in self.children:  # None is mounted once the app is quitting.
            child.display = child.id == tab or child.id not in self.TABS

    def neighbour(self, step: int) -> str:
        tabs = list(self.TABS)
        return tabs[(tabs.index(self.tab) + step) % len(tabs)]

    def tab_names(self, *, shown: bool = True) -> Content:
        return Content("  ").join(
            tab_name(name, tab, current=shown and tab == self.tab)
            for tab, name in self.TABS.items()
        )
