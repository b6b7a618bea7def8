"""The monitor: shows what the feed brings, and turns keys into requests to a session."""

import asyncio
import time
from collections.abc import Collection
from functools import partial
from typing import ClassVar, cast

from textual.app import ComposeResult
from textual.binding import BindingType
from textual.events import DescendantFocus
from textual.screen import Screen
from textual.widgets import Input

from claude_box.errors import ClaudeBoxError
from claude_box.folders import Folders
from claude_box.store.ledger import used_today
from claude_box.store.record import Record, State
from claude_box.ui.base import BaseApp
from claude_box.ui.chrome import KeyBar, Masthead
from claude_box.ui.latest import Latest
from claude_box.ui.monitor import row_actions, words
from claude_box.ui.monitor.filter import FilterLine
from claude_box.ui.monitor.held import Held, is_settled
from claude_box.ui.monitor.keys import KEYS, applies_to
from claude_box.ui.monitor.messages import NewSession
from claude_box.ui.monitor.model import target
from claude_box.ui.monitor.model.copy_states import CopyStates
from claude_box.ui.monitor.model.feed import Feed
from claude_box.ui.monitor.model.logs import Logs
from claude_box.ui.monitor.panes import Panes
from claude_box.ui.monitor.tour import Tour
from claude_box.ui.table import Table


class MonitorScreen(Screen[None]):
    CSS_PATH = "monitor.tcss"
    BINDING_GROUP_TITLE = "Monitor"
    BINDINGS: ClassVar[list[BindingType]] = KEYS

    def __init__(
        self, folders: Folders, feed: Feed, held: Held, select: str | None, *, tour: bool
    ) -> None:
        super().__init__()
        self._folders, self._feed, self._held = folders, feed, held
        self._wanted = select
        self._masthead = Masthead("sessions")
        self._tour = Tour(folders) if tour else None
        self._filter = FilterLine()
        self.panes = Panes(folders)
        self._logs = Logs()
        self._logs_due = asyncio.Event()
        self._copies = CopyStates()
        self._copy_reads = Latest[CopyStates](self, self._show_copies)
        self._day = ""

    @property
    def tui(self) -> BaseApp:
        return cast(BaseApp, self.app)

    @property
    def record(self) -> Record | None:
        return self.panes.sessions.table.selected

    @property
    def _is_leaving(self) -> bool:
        """The app is quitting, or another screen has replaced this one.

        Its widgets may then be missing, though it still gets events and its workers still run.
        """
        return not (self.is_attached and self.app.is_running and self in self.app.screen_stack)

    def compose(self) -> ComposeResult:
        yield from filter(None, (self._masthead, self._tour, self.panes, self._filter, KeyBar()))

    def on_mount(self) -> None:
        if self._is_leaving:
            return
        self._feed.look()
        self._feed.listeners.append(self._looked)
        self._show_sessions()
        self.action_go("list")
        self.run_worker(self._read_logs)  # type: ignore[arg-type]

    def on_unmount(self) -> None:
        if self._looked in self._feed.listeners:
            self._feed.listeners.remove(self._looked)

    def select(self, session_id: str) -> None:
        table = self.panes.sessions.table
        table.set_filter("")
        table.show(self._feed.session_list, session_id)
        self.action_go("list")

    def answer_keys(self) -> Collection[str]:
        if self.focused is self._filter or self.panes.egress.host:
            return ()
        bindings = self.active_bindings
        return [key for key in target.KEYS if key in bindings and bindings[key].node is self]

    def _looked(self, has_changed: bool) -> None:
        if self._is_leaving:
            return
        self._logs_due.set()
        if has_changed or self._day != time.strftime("%F"):
            self._show_sessions()
        self.panes.sessions.table.tick()
        self.panes.detail.changes.tick()
        self._look_at_copies()

    async def _read_logs(self) -> None:
        while True:
            self._logs_due.clear()
            if await self._logs.read():
                self._show()
            if not self._logs.behind:
                await self._logs_due.wait()

    def _show_sessions(self) -> None:
        sessions, self._day = self._feed.session_list, time.strftime("%F")
        self.panes.sessions.table.show(sessions, self.record.id if self.record else self._wanted)
        self._masthead.show(*words.overview(sessions.records, used_today(self._folders)))
        self._show()
        self.refresh_bindings()

    def _look_at_copies(self) -> None:
        records = self._feed.session_list.records
        if not self._copy_reads.is_busy and self._copies.are_stale(records, self._folders):
            self._copy_reads.request(partial(self._copies.refreshed, records, self._folders))

    def _show_copies(self, found: CopyStates | ClaudeBoxError) -> None:
        if isinstance(found, CopyStates):
            self._copies, self.panes.sessions.table.copies = found, found.states
            self._show_sessions()

    def _show(self) -> None:
        if self._is_leaving:
            return
        record, sessions = self.record, self._feed.session_list
        self._logs.follow(sessions.records, record)
        if self._logs.behind:
            self._logs_due.set()
        self.panes.show(record, sessions.by_id, self._logs.read_to_end)
        self._held.preferred = record.id if record else None
        self._held.update()
        if self._tour:
            self._tour.show(sessions.records, record, self.panes)

    def on_table_moved(self) -> None:
        self._show()
        self.refresh_bindings()

    def on_screen_resume(self) -> None:
        self.panes.egress.table.shifted = time.monotonic()  # See `ClaudeBoxApp._changed_screen`.
        self._feed.look_soon()
        self._show()

    def on_resize(self) -> None:
        self._show()

    def on_descendant_focus(self, event: DescendantFocus) -> None:
        if event.widget is self.focused and event.widget is not self._filter:
            self._filter.display = False
            self.panes.enter(event.widget)
        self._show()

    def on_input_changed(self, event: Input.Changed) -> None:
        self.panes.filtered.set_filter(event.value)
        self._show()

    def on_input_submitted(self) -> None:
        self.action_go(self.panes.view_of(self.panes.current).id)

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        if self.focused is self._filter:
            return action in ("back", "go", "next_pane")
        record, panes = self.record, self.panes
        if action == "row":
            return record is not None and applies_to(str(parameters[0]), record)
        if action == "choose":
            # A `y` that was typed ahead for a dialog can arrive here after the dialog has opened.
            in_view = self._held.target or (record and panes.in_view(panes.egress))
            return bool(in_view) and self.is_active
        if action == "follow":
            return record is not None and parameters != (panes.stream.following,)
        if action == "model":
            is_shown = panes.in_view(panes.detail) and panes.detail.tab == "activity"
            return is_shown and parameters != (panes.detail.activity.shows_model,)
        if action == "remove_ended":
            return bool(self._ended)
        return action != "filter" or bool(self._feed.session_list.records)

    @property
    def _ended(self) -> list[Record]:
        """Those in the list, so that a filter limits what is removed."""
        return [each for each in self.panes.sessions.table.rows if each.state is not State.RUNNING]

    def action_go(self, view: str | None) -> None:
        widget = self.query_one(f"#{view}")
        self.panes.enter(widget)
        changes = self.panes.detail.changes
        self.set_focus(changes.files if widget is changes else widget, scroll_visible=False)
        self._show()

    def action_pane(self, number: int) -> None:
        self.action_go(self.panes.view_of(self.panes.all[number - 1]).id)

    def action_next_pane(self, step: int) -> None:
        panes = self.panes.all
        self.action_pane((panes.index(self.panes.current) + step) % len(panes) + 1)

    def action_turn(self, step: int) -> None:
        panes = self.panes
        if panes.current is panes.egress:
            self.action_go(panes.egress.neighbour(step))
        elif not panes.in_view(panes.detail):
            self.action_pane(2)
        elif panes.current is panes.detail:
            self.action_go(panes.detail.neighbour(step))
        else:
            panes.detail.switch_to(panes.detail.neighbour(step))
            self.on_table_moved()

    def action_zoom(self) -> None:
        self.panes.zoomed = not self.panes.zoomed
        self.on_table_moved()

    def action_scope(self) -> None:
        self.panes.egress.shows_all = not self.panes.egress.shows_all
        self.on_table_moved()

    def action_model(self, wanted: bool) -> None:
        self.panes.detail.activity.show_model(wanted)
        self.on_table_moved()

    def action_filter(self) -> None:
        self._filter.value = self.panes.filtered.filter
        self._filter.display = True
        self.set_focus(self._filter, scroll_visible=False)

    def action_follow(self, follow: bool) -> None:
        stream = self.panes.stream
        self.action_go(stream.id)
        stream.select(None if follow else len(stream.rows) - 1)

    def action_back(self) -> None:
        panes = self.panes
        if self.focused is not self._filter and not panes.stream.following:
            panes.stream.select(None)
        elif self.focused is self._filter or panes.filtered.filter:
            panes.filtered.set_filter("")
            self.on_input_submitted()
        elif panes.zoomed:
            self.action_zoom()
        else:
            self.action_pane(1)

    def action_new(self) -> None:
        self.post_message(NewSession())

    def action_row(self, action: str) -> None:
        if self.record:
            row_actions.BY_NAME[action](self.tui, self.record)

    def action_remove_ended(self) -> None:
        row_actions.remove_all(self.tui, self._ended)

    def action_copy(self) -> None:
        view = self.panes.filtered
        text = view.copied(view.selected) if isinstance(view, Table) and view.selected else ""
        if text := text or (self.record.id if self.record else ""):
            self.tui.copy(text)

    def action_choose(self, key: str) -> None:
        egress, held, choice = self.panes.egress, self._held, target.KEYS[key]
        if egress.host:
            if egress.target:
                held.answer(egress.target, choice, settled=is_settled(egress.table.shifted))
        elif held.target:
            held.answer(held.target, choice, settled=held.settled)
        elif choice is not target.Choice.READ:
            self.action_pane(3)
            egress.select_last_denied()
