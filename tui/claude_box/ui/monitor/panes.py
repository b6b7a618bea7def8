"""The monitor's three panes: which are in view, which has the focus, and their titles."""

from collections.abc import Mapping
from typing import Any, cast

from textual.app import ComposeResult
from textual.containers import Horizontal, Vertical
from textual.content import Content
from textual.widget import Widget

from claude_box.folders import Folders
from claude_box.store.record import Record
from claude_box.ui.chrome import NARROW, Pane
from claude_box.ui.keys import pressing
from claude_box.ui.monitor import words
from claude_box.ui.monitor.detail import DetailPane
from claude_box.ui.monitor.egress import EgressPane
from claude_box.ui.monitor.filter import Filtered
from claude_box.ui.monitor.model.history import EventHistory
from claude_box.ui.monitor.sessions import SessionsPane
from claude_box.ui.monitor.stream import GrowingTable
from claude_box.ui.tabs import TabbedPane, tab_name

_TALL = 30
"""With fewer lines than this, the list of sessions needs the room that their particulars take."""
_LEAST_EGRESS = 6
"""The lines that a diff leaves to egress, which otherwise grows with its rows to a share of all."""


class Panes(Vertical):
    def __init__(self, folders: Folders) -> None:
        super().__init__()
        self.sessions = SessionsPane(id="sessions")
        self.detail = DetailPane(folders, id="detail")
        self.egress = EgressPane(id="egress")
        self.all: tuple[Pane, ...] = (self.sessions, self.detail, self.egress)
        self.current: Pane = self.sessions
        self.zoomed = False
        self._upper_row = Horizontal(id="upper")
        self._upper: Pane = self.sessions
        """The one of the upper two that a narrow screen shows."""

    def compose(self) -> ComposeResult:
        with self._upper_row:
            yield from (self.sessions, self.detail)
        yield self.egress

    @property
    def stream(self) -> GrowingTable[Any]:
        """What the follow key acts on."""
        on_activity = self.current is self.detail and self.detail.tab == "activity"
        return self.detail.activity if on_activity else self.egress.table

    @property
    def filtered(self) -> Filtered:
        """What the filter and copy keys act on."""
        return self._filtered_in(self.current)

    @property
    def is_narrow(self) -> bool:
        return self.app.size.width < NARROW

    def in_view(self, pane: Pane) -> bool:
        if self.zoomed:
            return pane is self.current
        return pane in (self._upper, self.egress) or not self.is_narrow

    def view_of(self, pane: Pane) -> Widget:
        return pane.view if isinstance(pane, TabbedPane) else self.sessions.table

    def enter(self, widget: Widget) -> None:
        """Make the pane and the tab that hold this widget the current ones."""
        if widget.parent is self.detail.changes:
            widget = self.detail.changes
        pane = next(pane for pane in self.all if widget.parent is pane)
        self.current = pane
        if pane is not self.egress:
            self._upper = pane
        if isinstance(pane, TabbedPane) and widget.id:
            pane.switch_to(widget.id)
        self._arrange()

    def show(
        self, record: Record | None, records: Mapping[str, Record], logs: Mapping[str, EventHistory]
    ) -> None:
        history = logs.get(record.id) if record else None
        self.egress.show(record, records, logs)
        self._arrange()
        self.sessions.describe(record, history, brief=self.app.size.height < _TALL)
        watched = self.in_view(self.detail) and self.screen.is_current
        self.detail.show(record, history, in_view=watched)
        self._label(record, records)

    def _filtered_in(self, pane: Pane) -> Filtered:
        view = self.view_of(pane)
        return cast(Filtered, self.detail.changes.files if view is self.detail.changes else view)

    def _arrange(self) -> None:
        for pane in self.all:
            pane.display = self.in_view(pane)
        self._upper_row.display = self.sessions.display or self.detail.display
        self.sessions.set_class(self.detail.display, "-beside")
        is_reviewing = self.detail.display and self.detail.tab == "changes"
        is_reviewing = is_reviewing and self.current is not self.egress
        self.set_class(is_reviewing, "-reviewing")
        share = 2 if self.current is self.egress else 4
        most = (
            _LEAST_EGRESS if is_reviewing else max(_LEAST_EGRESS + 1, self.app.size.height // share)
        )
        self.egress.styles.height = "1fr" if self.zoomed else min(self.egress.wanted_height, most)

    def _label(self, record: Record | None, records: Mapping[str, Record]) -> None:
        sessions, detail = Content("1 Sessions"), pressing("2", Content("2 "))
        if self.is_narrow:
            sessions = "1 [Sessions]  " + detail + self.detail.tab_names(shown=False)
            detail = "1 " + tab_name("Sessions", "list", current=False) + "  " + detail
        hints = [words.filter_state(self._filtered_in(self.detail).filter)]
        if self.detail.tab == "activity":
            activity = self.detail.activity
            hints = [words.stream_state(activity.following, activity.filter)]
        if record:
            hints.insert(0, f"{words.names(records.values())[record.id]}: " + words.state(record))
        table, count = self.sessions.table, Content()
        if table.filter:
            count = words.filter_state(table.filter) + f"; {len(table.rows)} of {len(records)}"
        self.sessions.label(sessions, count)
        self.detail.label(detail + self.detail.tab_names(), Content("; ").join(filter(None, hints)))
