"""The pane that lists the sessions, with the selected one's particulars below."""

import time
from collections.abc import Mapping, Sequence

from textual.app import ComposeResult
from textual.content import Content
from textual.geometry import Region, clamp
from textual.widgets import Static

from claude_box.session.changes.copies import CopyState
from claude_box.store.record import EndReason, Record, State
from claude_box.store.status import state_word
from claude_box.text import counted, plain, tilde
from claude_box.ui.chrome import Pane
from claude_box.ui.keys import pressable
from claude_box.ui.monitor import session_rows, words
from claude_box.ui.monitor.filter import Filtered
from claude_box.ui.monitor.model.history import EventHistory
from claude_box.ui.monitor.model.session_list import SessionList
from claude_box.ui.table import Table
from claude_box.ui.theme import BAD, MUTED, WARNING

_PROJECT_WIDTHS = (len("needs you"), len("out of memory"))


class SessionTable(Table[Record], Filtered):
    COLUMNS = ()
    HEADER = 0
    ROW_HEIGHT = 2
    copies: Mapping[str, CopyState] = {}
    _all: Sequence[Record] = ()
    _problem: str | None = None
    _project_width = 0
    _doings: Mapping[str, str] = {}

    def lines(self, row: Record, width: int) -> Sequence[Content]:
        return session_rows.lines(row, self.copies.get(row.id), self._project_width, width)

    def copied(self, row: Record) -> str:
        return row.id

    def tick(self) -> None:
        """Redraw only the lines in view whose time has changed."""
        top, now = self.scroll_offset.y, time.time()
        in_view = self.rows[top : top + self.page]
        doings = {row.id: session_rows.doing(row, now) for row in in_view}
        for place, row in enumerate(in_view):
            if doings[row.id] != self._doings.get(row.id):
                self.refresh(Region(0, place * self.ROW_HEIGHT + 1, self.size.width, 1))
        self._doings = doings

    def action_open(self) -> None:
        self.app.simulate_key("enter")

    def show(self, session_list: SessionList, select: str | None) -> None:
        self._all, self._problem = session_list.records, session_list.problem
        self._choose(select)

    def refilter(self) -> None:
        self._choose(self.selected.id if self.selected else None)
        self.post_message(self.Moved())

    def _choose(self, select: str | None) -> None:
        """The cursor goes to the session with this id, or else stays at its place."""
        rows = [each for each in self._all if not self.filter or self.matches(self._searched(each))]
        places = (index for index, record in enumerate(rows) if record.id == select)
        cursor = next(places, min(self.cursor or 0, len(rows) - 1)) if rows else None
        moved, self.cursor = cursor != self.cursor, cursor
        widths = (max(words.text(r.project).cell_length, len(state_word(r))) for r in rows)
        self._project_width = clamp(max(widths, default=0), *_PROJECT_WIDTHS)
        nothing = (
            self.no_match if self._all else pressable("No sessions yet. Press n to start one.")
        )
        self.when_empty = plain(self._problem) if self._problem else nothing
        self.set_rows(rows)
        if moved:
            self.reveal()

    def _searched(self, record: Record) -> str:
        shown = (record.project, record.label, record.topic, record.id, state_word(record))
        doing = session_rows.doing(record, time.time())
        return " ".join(filter(None, (*shown, doing, self.copies.get(record.id))))


class SessionsPane(Pane):
    def __init__(self, *, id: str) -> None:
        super().__init__(id=id)
        self.table = SessionTable(id="list")
        self._about = Static(id="about")

    def compose(self) -> ComposeResult:
        yield self.table
        yield self._about

    def describe(self, record: Record | None, history: EventHistory | None, *, brief: bool) -> None:
        lines = _warnings(record, history) if record else []
        if record and (state := self.table.copies.get(record.id)):
            lines.insert(0, _about_copy(state, record))
        if record and not record.problem and not (brief and lines):
            facts = (record.id, record.command, f"profile {tilde(record.profile)}", record.engine)
            usual = [words.text(tilde(record.workspace)), words.text(" · ".join(facts), MUTED)]
            lines[:0] = [Content("  ").join(usual)] if brief else usual
        if record and record.usage and record.usage.total and not brief:
            lines.insert(2, words.text(words.tokens(record), MUTED))
        self._about.display = bool(lines)
        self._about.set_class(brief, "-brief")
        if (about := Content("  " if brief else "\n").join(lines)) != self._about.content:
            self._about.update(about)


def _warnings(record: Record, history: EventHistory | None) -> list[Content]:
    if record.problem:
        return [pressable("Its record cannot be read. Press d to remove it.", BAD)]
    lines = []
    if record.state is State.LOST:
        lines.append(words.text("Its supervisor died, and the box with it.", BAD))
    if record.end_reason not in (None, EndReason.STOPPED):
        lines.append(words.text(f"It ended with status {record.exit_code}: {record.outcome}.", BAD))
    for kind, certain in dict.fromkeys((each.kind, each.certain) for each in record.taint):
        alike = [each for each in record.taint if (each.kind, each.certain) == (kind, certain)]
        sources = ", ".join(plain(each.source) for each in alike)
        said = f" from {sources}" if certain else f" {sources} may have been read"
        lines.append(words.taint_kind(alike[0]) + said)
    if history and history.alerts:
        last = history.alerts[-1]
        heading = counted(sum(alert.count for alert in history.alerts), "alert")
        lines.append(Content.assemble((heading, words.ALARM), ": ", plain(last.reason)))
    return lines


def _about_copy(state: CopyState, record: Record) -> Content:
    if state is CopyState.UNAPPLIED:
        return pressable("Its copy has unapplied work: press c.", WARNING)
    if state is CopyState.DISCARDED:
        return words.text("Its copy has been discarded.", MUTED)
    verb = "works" if record.state is State.RUNNING else "worked"
    return words.text(f"It {verb} on a copy of this folder.", MUTED)
