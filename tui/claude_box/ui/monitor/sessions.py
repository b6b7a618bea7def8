"""The pane that lists the sessions, with the selected one's particulars below."""

import os
import time
from collections.abc import Iterable, Mapping, Sequence
from itertools import zip_longest

from textual.app import ComposeResult
from textual.content import Content
from textual.geometry import clamp
from textual.widgets import Static

from claude_box.session.changes.copies import CopyState
from claude_box.store.record import Activity, EndReason, Record, State
from claude_box.text import age, counted, plain, tilde
from claude_box.ui.chrome import Pane
from claude_box.ui.columns import Column, needing_room
from claude_box.ui.monitor import words
from claude_box.ui.monitor.model.history import EventHistory
from claude_box.ui.monitor.model.session_list import SessionList
from claude_box.ui.table import Table
from claude_box.ui.theme import BAD, MUTED, WARNING

_MOST_IMPORTANT_FIRST = ("COPY", "TAINT", "DENIED", "AGE", "WORKSPACE")
_NAME_WIDTHS = (8, 10)
"""The range of the room that is kept for names. A wide table gives them more."""


class SessionTable(Table[Record]):
    """A column is as wide as its words, and gives way to more important ones."""

    COLUMNS = ()
    copies: Mapping[str, CopyState] = {}
    _ages: Sequence[str] = ()

    def cells(self, row: Record) -> Sequence[Content]:
        cells = {
            "NAME": words.text(row.name),
            "WORKSPACE": words.text(os.path.basename(row.workspace)),
            "STATE": words.state(row),
            "COPY": _copy_state(self.copies.get(row.id), row),
            "AGE": words.text("" if row.problem else age(time.time() - row.started), MUTED),
            "DENIED": words.tally(row.denied, BAD),
            "TAINT": words.taint_badge(row.taint),
        }
        return [cells[column.title] for column in self.columns]

    def tick(self) -> None:
        """Redraw only the rows in view whose age has changed."""
        top, now = self.scroll_offset.y, time.time()
        ages = [age(now - row.started) for row in self.rows[top : top + self.page]]
        for place, (shown, before) in enumerate(zip_longest(ages, self._ages)):
            if shown != before:
                self.refresh_line(top + place + 1)
        self._ages = ages

    def action_open(self) -> None:
        self.app.simulate_key("enter")

    def show(self, records: Sequence[Record], select: str | None) -> None:
        """The cursor goes to the session with this id, or else stays at its place."""
        places = (index for index, record in enumerate(records) if record.id == select)
        cursor = next(places, min(self.cursor or 0, len(records) - 1)) if records else None
        moved, self.cursor = cursor != self.cursor, cursor
        self.columns = self._columns(records)
        self.set_rows(records)
        if moved:
            self.reveal()

    def _columns(self, records: Sequence[Record]) -> list[Column]:
        def widest(cells: Iterable[Content]) -> int:
            return max((cell.cell_length for cell in cells), default=0)

        longest = widest(words.text(each.name) for each in records)
        name = clamp(longest, *_NAME_WIDTHS)
        copy = widest(_copy_state(self.copies.get(each.id), each) for each in records)
        kinds = widest(words.taint_kind(taint) for each in records for taint in each.taint)
        columns = (
            Column("NAME", name, share=int(longest > name)),
            Column("WORKSPACE", 9, share=1, needs=66),
            Column("STATE", max(len("needs you"), widest(map(words.state, records)))),
            Column("COPY", copy),
            Column("AGE", 4, right=True),
            Column("DENIED", 6, right=True),
            Column("TAINT", kinds + 1 if kinds else len("TAINT"), share=2 * bool(kinds)),
        )
        return needing_room([each for each in columns if each.width], _MOST_IMPORTANT_FIRST)


class SessionsPane(Pane):
    def __init__(self, *, id: str) -> None:
        super().__init__(id=id)
        self.table = SessionTable(id="list")
        self._about = Static(id="about")

    def compose(self) -> ComposeResult:
        yield self.table
        yield self._about

    def show(self, session_list: SessionList, select: str | None) -> None:
        self.table.when_empty = plain(
            session_list.problem or "No sessions yet. Press n to start one."
        )
        self.table.show(session_list.records, select)

    def describe(self, record: Record | None, history: EventHistory | None, *, brief: bool) -> None:
        lines = _warnings(record, history) if record else []
        if record and (state := self.table.copies.get(record.id)):
            lines.insert(0, _about_copy(state, record))
        if record and not record.problem and not (brief and lines):
            facts = (record.id, record.command, f"profile {tilde(record.profile)}", record.engine)
            usual = [words.text(tilde(record.workspace)), words.text(" · ".join(facts), MUTED)]
            lines[:0] = [Content("  ").join(usual)] if brief else usual
        self._about.display = bool(lines)
        if (about := Content("\n").join(lines)) != self._about.content:
            self._about.update(about)


def _warnings(record: Record, history: EventHistory | None) -> list[Content]:
    if record.problem:
        return [words.text("Its record cannot be read. Press d to remove it.", BAD)]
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


def _copy_state(state: CopyState | None, record: Record) -> Content:
    """Is empty for a session that works in place."""
    is_between_checkpoints = record.state is State.RUNNING and record.activity is not Activity.IDLE
    if state is CopyState.APPLIED and is_between_checkpoints:
        return words.text("in use", MUTED)
    if state is CopyState.APPLIED and not (record.changes and record.changes.files):
        return words.text("unchanged", MUTED)
    return words.text(state or "", WARNING if state is CopyState.UNAPPLIED else MUTED)


def _about_copy(state: CopyState, record: Record) -> Content:
    if state is CopyState.UNAPPLIED:
        return words.text("Its copy has unapplied work: press c.", WARNING)
    if state is CopyState.DISCARDED:
        return words.text("Its copy has been discarded.", MUTED)
    verb = "works" if record.state is State.RUNNING else "worked"
    return words.text(f"It {verb} on a copy of this folder.", MUTED)
