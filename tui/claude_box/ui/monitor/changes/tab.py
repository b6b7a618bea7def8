"""The Changes tab: the files, the selected one's diff, and the keys that act on them.

It reads only while it is in view: when the session's record or its undos and applies have changed,
and on a timer while the session may be writing.
"""

import math
import time
from functools import partial
from typing import ClassVar, cast

from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Vertical
from textual.content import Content
from textual.widgets import Static

from claude_box.changes.review import NoSnapshots
from claude_box.changes.selection import Selection
from claude_box.errors import ClaudeBoxError
from claude_box.folders import Folders
from claude_box.session.changes.branching import suggested_name
from claude_box.session.changes.copies import CopyState
from claude_box.store.record import Activity, Record, State
from claude_box.ui.base import BaseApp
from claude_box.ui.dialogs import Busy
from claude_box.ui.keys import pressable
from claude_box.ui.latest import Latest
from claude_box.ui.monitor import words
from claude_box.ui.monitor.changes import files, overview
from claude_box.ui.monitor.changes.asking import Operation, run_asking
from claude_box.ui.monitor.changes.diff import Diff, Patch
from claude_box.ui.monitor.changes.files import Files
from claude_box.ui.monitor.changes.operations import Operations
from claude_box.ui.monitor.changes.overview import Overview, Row
from claude_box.ui.monitor.model import copy_states
from claude_box.ui.prompts import Ask
from claude_box.ui.theme import BAD, MUTED

_PAUSES = {Activity.WORKING: (1, 10), None: (2, 200)}
"""The least seconds between two reads, and the same as a multiple of the last read's duration.

An agent that waits writes nothing. Whether a shell or a command is at work is not known.
"""


class ChangesTab(Vertical):
    BINDING_GROUP_TITLE = "Monitor: changes"
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("enter", "read", "diff", tooltip="Go to the diff, or back to the files"),
        Binding("a", "apply(False)", "apply", tooltip="Apply the copy's changes to your folder"),
        Binding("b", "branch", "branch", tooltip="Bring the copy's commits over as a branch"),
        Binding("d", "discard", "discard", tooltip="Discard the copy"),
        Binding("U", "undo(False)", "undo all", tooltip="Undo the session, or its last apply"),
        Binding("U", "undo_turn", "undo turn", tooltip="Go back to before the turn that is shown"),
        Binding("r", "redo", "redo", tooltip="Take back the last undo"),
        Binding("t", "turn(-1)", "turns", tooltip="Show one turn, from the last to the first"),
        Binding("u", "undo(True)", "undo file", tooltip="Undo the selected file"),
        Binding("T", "turn(1)", show=False, tooltip="Show the turn after this one"),
        Binding("p", "apply(True)", "apply file", tooltip="Apply only the selected file"),
        Binding("J", "scroll_diff(1)", show=False, tooltip="Scroll the diff down"),
        Binding("K", "scroll_diff(-1)", show=False, tooltip="Scroll the diff up"),
        Binding("R", "reload", show=False, tooltip="Look at the files again now"),
    ]

    def __init__(self, folders: Folders, *, id: str) -> None:
        super().__init__(id=id)
        self.files, self.diff = Files(id="files"), Diff(id="diff")
        self.overview: Overview | None = None
        self._no_files = Static(id="no-files")
        self._folders = folders
        self._record: Record | None = None
        self._in_view = False
        self._turn: int | None = None
        self._stamp: object = None
        self._due = math.inf
        self._read_since = 0.0
        self._diffed: Row | None = None
        self._overviews = Latest[Overview](self, self._show)
        self._patches = Latest[Patch](self, self._show_patch)

    def compose(self) -> ComposeResult:
        yield from (self._no_files, self.files, self.diff)

    def watch_session(self, record: Record | None, *, in_view: bool) -> None:
        is_other = (record and record.id) != (self._record and self._record.id)
        self._record, self._in_view = record, in_view
        if is_other:
            self._overviews.forget()
            self._turn = self._stamp = None
            self._show(None)
        if not in_view:
            self._stamp = None
        self.tick()

    def tick(self) -> None:
        if (record := self._record) and self._in_view:
            stamp = (record.activity, copy_states.stamp(record, self._folders))
            if stamp != self._stamp or time.monotonic() >= self._due:
                self._stamp = stamp
                self.action_reload()

    def on_table_moved(self) -> None:
        self._follow_selection()

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        shown, row = self.overview, self.files.selected
        if action == "reload" or shown is None:
            return action == "reload"
        if parameters == (True,) and action != "turn" and not (row and row.path):
            return False
        if action in ("apply", "branch", "discard"):
            return shown.copy not in (None, CopyState.DISCARDED)
        if action == "undo":
            return parameters == (True,) or shown.turn is None
        return {
            "undo_turn": shown.turn is not None,
            "redo": bool(shown.history.undos),
            "turn": shown.turns > 1,
        }.get(action, row is not None)

    def action_reload(self) -> None:
        if self._record:
            self._due, self._read_since = math.inf, time.monotonic()
            self._overviews.request(
                partial(overview.read, self._record, self._folders, self._turn, self.overview)
            )

    def action_read(self) -> None:
        self.diff.focus(scroll_visible=False)

    def action_scroll_diff(self, halves: int) -> None:
        self.diff.scroll_relative(y=halves * max(1, self.diff.size.height // 2), animate=False)

    def action_turn(self, step: int) -> None:
        if self.overview:
            self._turn = ((self._turn or 0) + step) % (self.overview.turns + 1) or None
            self.action_reload()

    def action_undo(self, one: bool) -> None:
        if self.overview:
            undo = partial(self._operations.undo, self._selection(one), self.overview.turn)
            self._start("Undo", undo)

    def action_undo_turn(self) -> None:
        self.action_undo(False)

    def action_redo(self) -> None:
        self._start("Redo", self._operations.redo)

    def action_apply(self, one: bool) -> None:
        self._start("Apply", partial(self._operations.apply, self._selection(one)))

    def action_branch(self) -> None:
        operations = self._operations

        def named(name: str | None) -> None:
            if name:
                self._start("Branch", partial(operations.branch, name))

        hint = "The copy's commits, and its uncommitted work as a last one. Your checkout stays."
        title, name = f"Branch from {operations.record.name}", suggested_name(operations.record)
        self.app.push_screen(Ask(title, [hint], str, name, suggested=True), named)

    def action_discard(self) -> None:
        self._start("Discard", self._operations.discard)

    @property
    def _operations(self) -> Operations:
        assert self._record is not None
        return Operations(self._record, self._folders)

    def _selection(self, one: bool) -> Selection:
        row = self.files.selected
        return Selection((row.path,) if one and row and row.path else ())

    def _start(self, verb: str, operation: Operation) -> None:
        self.app.push_screen(busy := Busy(verb, "Looking at the files…"))
        app = cast(BaseApp, self.app)
        self.run_worker(run_asking(app, busy, f"Could not {verb.lower()}", operation))

    def _show(self, found: Overview | ClaudeBoxError | None) -> None:
        self._due = self._next_read() if found else math.inf
        if found and found is self.overview:
            return
        before = self.files.selected
        self.overview = found if isinstance(found, Overview) else None
        self.files.show(self.overview, before and before.name)
        is_empty = not (self.overview and self.overview.rows)
        self._no_files.display = is_empty
        self._no_files.update(Content("\n").join(_why_no_files(self._record, found)))
        self.diff.set_class(is_empty, "-empty")
        self._follow_selection()
        self.refresh_bindings()

    def _next_read(self) -> float:
        record, now = self._record, time.monotonic()
        if not record or record.state is not State.RUNNING or record.paused:
            return math.inf
        least, factor = _PAUSES.get(record.activity, (math.inf, 0))
        return now + max(least, factor * (now - self._read_since))

    def _follow_selection(self) -> None:
        row, before = self.files.selected, self._diffed
        if row == before:
            return
        self._diffed = row
        self._patches.forget()
        if not (row and before and row.name == before.name and row.change):
            self.diff.scroll_to(0, 0, animate=False, force=True)
            self._show_patch(Patch())
        if row and row.change and self._record and self.overview:
            read = partial(
                overview.patch, self._record, self._folders, self.overview.timeline, row.change
            )
            self._patches.request(lambda: Patch.parse(read()))

    def _show_patch(self, found: Patch | ClaudeBoxError) -> None:
        remarks = files.remarks(self._diffed) if self._diffed else []
        if isinstance(found, ClaudeBoxError):
            remarks += (words.text(line, BAD) for line in found.lines)
        self.diff.show_patch(remarks, found if isinstance(found, Patch) else Patch())


def _why_no_files(record: Record | None, found: Overview | ClaudeBoxError | None) -> list[Content]:
    """Not recorded, unread, unreadable and unchanged are different things."""
    if record is None:
        return [pressable("No session is selected. Press n to start one.", MUTED)]
    if found is None:
        return [words.text("Reading the changes…", MUTED)]
    if isinstance(found, NoSnapshots):
        said = ("Not recorded, so nothing can be shown or undone.", *found.lines[1:])
        return [*map(words.text, said), pressable("Press n to start a new session.", MUTED)]
    if isinstance(found, ClaudeBoxError):
        said = ("The changes cannot be read:", *found.lines)
        return [*(words.text(line, BAD) for line in said), pressable("Press R to try again.")]
    if found.turn:
        first = f"{files.which_turn(found)} changed no file. Press t for the turn before."
    elif record.state is State.RUNNING:
        first = "No changes yet. They appear here as they are made. Press R to look now."
    else:
        first = "The session changed no file. Press ] for the next tab."
    return [pressable(first), *(words.text(note, MUTED) for note in found.notes)]
