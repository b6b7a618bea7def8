"""The pane with the selected session's screen, activity, changes and access."""

from typing import ClassVar

from textual.app import ComposeResult

from claude_box.folders import Folders
from claude_box.store.record import Record
from claude_box.ui.monitor import words
from claude_box.ui.monitor.access import AccessTable
from claude_box.ui.monitor.activity import ActivityTable
from claude_box.ui.monitor.changes.tab import ChangesTab
from claude_box.ui.monitor.model.history import EventHistory
from claude_box.ui.monitor.preview import Preview
from claude_box.ui.tabs import TabbedPane


class DetailPane(TabbedPane):
    TABS: ClassVar[dict[str, str]] = {
        "screen": "Screen",
        "activity": "Activity",
        "changes": "Changes",
        "access": "Access",
    }

    def __init__(self, folders: Folders, *, id: str) -> None:
        super().__init__(id=id)
        self.preview = Preview(id="screen")
        self.activity = ActivityTable(id="activity")
        self.changes = ChangesTab(folders, id="changes")
        self.access = AccessTable(id="access")

    def compose(self) -> ComposeResult:
        yield from (self.preview, self.activity, self.changes, self.access)

    def show(self, record: Record | None, history: EventHistory | None, *, in_view: bool) -> None:
        """What nobody can see is not fetched."""
        self.preview.watch_session(record if in_view and self.tab == "screen" else None)
        self.changes.watch_session(record, in_view=in_view and self.tab == "changes")
        if self.tab == "activity":
            nothing = "Nothing has happened yet."
            self.activity.when_empty = words.no_rows(record, history, self.activity, nothing)
            self.activity.show(history.timeline if history else ())
        elif self.tab == "access":
            self.access.show_session(record, history.alerts if history else ())
