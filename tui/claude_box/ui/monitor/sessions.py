"""The pane that lists the sessions, with the selected one's particulars below."""

import os
import time
from collections.abc import Sequence
from itertools import zip_longest

from textual.app import ComposeResult
from textual.content import Content
from textual.widgets import Static

from claude_box.store.record import EndReason, Record, State
from claude_box.text import age, counted, plain, tilde
from claude_box.ui.chrome import Pane
from claude_box.ui.columns import Column
from claude_box.ui.monitor import words
from claude_box.ui.monitor.model.history import History
from claude_box.ui.monitor.model.session_list import SessionList
from claude_box.ui.table import Table
from claude_box.ui.theme import BAD, MUTED


class SessionTable(Table[Record]):
    COLUMNS = (
        Column("NAME", 8, share=1),
        Column("WORKSPACE", 9, share=1, needs=66),
        Column("STATE", 9),
        Column("AGE", 4, right=True),
        Column("DENIED", 6, right=True),
        Column("TAINT", 18, share=2),
    )
    _ages: Sequence[str] = ()

    def cells(self, row: Record) -> Sequence[Content]:
        return (
            words.text(row.name),
            words.text(os.path.basename(row.workspace)),
            words.state(row),
            words.text("" if row.problem else age(time.time() - row.started), MUTED),
            words.tally(row.denied, BAD),
            words.taint_badge(row.taint),
        )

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
        self.set_rows(records)
        if moved:
            self.reveal()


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

    def describe(self, record: Record | None, history: History | None, *, brief: bool) -> None:
        lines = _warnings(record, history) if record else []
        if record and not record.problem and not (brief and lines):
            facts = (record.id, record.command, f"profile {tilde(record.profile)}", record.engine)
            usual = [words.text(tilde(record.workspace)), words.text(" · ".join(facts), MUTED)]
            lines[:0] = [Content("  ").join(usual)] if brief else usual
        self._about.display = bool(lines)
        if (about := Content("\n").join(lines)) != self._about.content:
            self._about.update(about)


def _warnings(record: Record, history: History | None) -> list[Content]:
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


def state_counts(records: Sequence[Record]) -> Content:
    """How many sessions are in each state, and how many wait for the user."""
    counts = ((sum(record.state is state for record in records), state) for state in State)
    parts = [words.text(f"{count:,} {state}", MUTED) for count, state in counts if count]
    if waiting := sum(map(words.needs_you, records)):
        verb = "needs" if waiting == 1 else "need"
        parts.insert(0, words.text(f"{waiting} {verb} you", words.ATTENTION))
    return Content.styled(", ", MUTED).join(parts)
