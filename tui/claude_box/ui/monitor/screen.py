"""The monitor: shows what the feed brings, and turns keys into requests to a session."""

import asyncio
from collections.abc import Callable
from functools import partial
from typing import ClassVar

from textual.app import ComposeResult
from textual.binding import BindingType
from textual.events import DescendantFocus
from textual.screen import Screen
from textual.widgets import Input

from claude_box.control import client
from claude_box.errors import ClaudeBoxError
from claude_box.folders import Folders
from claude_box.session.changes import copies
from claude_box.store.record import Record, State
from claude_box.text import plain, tilde
from claude_box.ui.chrome import KeyBar, Masthead
from claude_box.ui.dialogs import Confirm, Notice
from claude_box.ui.latest import Latest
from claude_box.ui.monitor.filter import FilterLine
from claude_box.ui.monitor.keys import KEYS
from claude_box.ui.monitor.messages import AttachSession, NewSession
from claude_box.ui.monitor.model.copy_states import CopyStates
from claude_box.ui.monitor.model.feed import Feed
from claude_box.ui.monitor.model.target import Choice
from claude_box.ui.monitor.panes import Panes
from claude_box.ui.monitor.words import state_counts


class MonitorScreen(Screen[None]):
    CSS_PATH = "monitor.tcss"
    BINDING_GROUP_TITLE = "Monitor"
    BINDINGS: ClassVar[list[BindingType]] = KEYS

    def __init__(self, folders: Folders, select: str | None, view: str) -> None:
        super().__init__()
        self._first_view = view
        self._folders = folders
        self._wanted = select
        self._alerts: dict[str, int] = {}
        self._masthead = Masthead("sessions")
        self._filter = FilterLine()
        self.panes = Panes(folders)
        self.feed = Feed(folders, self._show_sessions, self._show)
        self._copies = CopyStates()
        self._copy_reads = Latest[CopyStates](self, self._show_copies)

    @property
    def record(self) -> Record | None:
        return self.panes.sessions.table.selected

    @property
    def _is_quitting(self) -> bool:
        """Textual then mounts no more widgets, but still tells the screen that it is mounted."""
        return not (self.is_attached and self.app.is_running)

    def compose(self) -> ComposeResult:
        yield from (self._masthead, self.panes, self._filter, KeyBar())

    def on_mount(self) -> None:
        if self._is_quitting:
            return
        self.feed.session_list.refresh()
        self._show_sessions()
        self.action_go(self._first_view)
        self.run_worker(self.feed.run())
        self.set_interval(1, self._tick)

    def _show_sessions(self) -> None:
        records = self.feed.session_list.records
        self.panes.sessions.show(
            self.feed.session_list, self.record.id if self.record else self._wanted
        )
        self._masthead.show(state_counts(records))
        for record in records:
            if record.alerts > self._alerts.get(record.id, record.alerts):
                message = f"{plain(record.name)} raised an alert. See its Activity tab."
                self.notify(message, severity="warning", markup=False)
        self._alerts = {record.id: record.alerts for record in records}
        self._look_at_copies()
        self._show()
        self.refresh_bindings()

    def _look_at_copies(self) -> None:
        records = self.feed.session_list.records
        if not self._copy_reads.is_busy and self._copies.are_stale(records, self._folders):
            self._copy_reads.request(partial(self._copies.refreshed, records, self._folders))

    def _show_copies(self, found: CopyStates | ClaudeBoxError) -> None:
        if isinstance(found, CopyStates):
            self._copies, self.panes.sessions.table.copies = found, found.states
            self._show_sessions()

    def _show(self) -> None:
        if not self._is_quitting:
            self.feed.select(self.record)
            self.panes.show(self.record, self.feed.history)

    def _tick(self) -> None:
        self.panes.sessions.table.tick()
        self.panes.egress.aim(self.record)
        self.panes.detail.changes.tick()
        self._look_at_copies()

    def on_changes_tab_finished(self) -> None:
        self.panes.egress.unsettle()  # A second `y` for the dialog must not allow a host.
        self._tick()

    def on_table_moved(self) -> None:
        self._show()
        self.refresh_bindings()

    def on_screen_resume(self) -> None:
        self.feed.look_now()
        self._show()

    def on_resize(self) -> None:
        self._show()

    def on_descendant_focus(self, event: DescendantFocus) -> None:
        if event.widget is self.focused and event.widget is not self._filter:
            self._filter.display = False
            self.panes.enter(event.widget)
        self._show()

    def on_input_changed(self, event: Input.Changed) -> None:
        self.panes.stream.set_filter(event.value)
        self._show()

    def on_input_submitted(self) -> None:
        self.action_go(self.panes.stream.id)

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        if self.focused is self._filter:
            return action in ("back", "go", "next_pane")
        record = self.record
        running = record is not None and record.state is State.RUNNING
        if action == "attach":
            return running and record is not None and record.terminal
        if action == "stop":
            return running
        if action == "remove":
            return record is not None and not running
        if action == "choose":
            # A `y` that was typed ahead for a dialog can arrive here after the dialog has opened.
            return record is not None and self.panes.in_view(self.panes.egress) and self.is_active
        if action == "follow":
            return record is not None and parameters != (self.panes.stream.following,)
        return record is not None or action != "filter"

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
            self._show()

    def action_zoom(self) -> None:
        self.panes.zoomed = not self.panes.zoomed
        self._show()
        self.refresh_bindings()

    def action_filter(self) -> None:
        stream = self.panes.stream
        self.panes.enter(stream)
        self._filter.value = stream.filter
        self._filter.display = True
        self.set_focus(self._filter, scroll_visible=False)

    def action_follow(self, follow: bool) -> None:
        stream = self.panes.stream
        self.action_go(stream.id)
        stream.select(None if follow else len(stream.rows) - 1)

    def action_back(self) -> None:
        stream = self.panes.stream
        if self.focused is self._filter:
            stream.set_filter("")
            self.action_go(stream.id)
        elif not stream.following:
            stream.select(None)
        elif stream.filter:
            stream.set_filter("")
            self._show()
        elif self.panes.zoomed:
            self.action_zoom()
        else:
            self.action_pane(1)

    def action_new(self) -> None:
        self.post_message(NewSession())

    def action_attach(self) -> None:
        if self.record:
            self.post_message(AttachSession(self.record))

    def action_stop(self) -> None:
        if record := self.record:
            effect = "Everything in its box ends. Its log and conversation are kept."
            self._confirm("Stop", record, effect, partial(client.stop, record))

    def action_remove(self) -> None:
        if record := self.record:
            effect = "Its log, kept output and snapshots are deleted. Its conversation is kept."
            self._confirm("Remove", record, effect, partial(copies.remove, record, self._folders))

    def action_choose(self, name: str) -> None:
        egress, choice = self.panes.egress, Choice(name)
        target = egress.target
        if target is None:
            if self.focused is not egress.table or egress.table.following:
                self.action_pane(3)
                egress.select_last_denied()
        elif not egress.settled:
            self.notify("The host had just changed. Check it, and press the key again.")
        elif choice in target.choices:
            failure = f"Could not {'deny' if choice is Choice.DENY else 'allow'} {target.rule}"
            self._request(failure, partial(target.carry_out, choice, self._folders))

    def _confirm(self, verb: str, record: Record, effect: str, work: Callable[[], None]) -> None:
        """The dialog acts on the session that it names, wherever the cursor is by then."""

        def answered(yes: bool | None) -> None:
            self.panes.egress.unsettle()  # A second `y` for the dialog must not allow a host.
            if yes:
                self._request(f"Could not {verb.lower()} {record.name}", work)

        which = f"Session {record.id}" + (f" in {tilde(record.workspace)}" * bool(record.workspace))
        self.app.push_screen(
            Confirm(f"{verb} {record.name}?", which, "", effect, verb=verb), answered
        )

    def _request(self, failure: str, work: Callable[[], str | None]) -> None:
        async def request() -> None:
            try:
                if done := await asyncio.to_thread(work):
                    self.notify(plain(done), markup=False)
            except ClaudeBoxError as error:
                self.app.push_screen(Notice(failure, *error.lines))
            except OSError as error:
                self.app.push_screen(Notice(failure, str(error)))
            self.feed.look_now()

        self.run_worker(request())
