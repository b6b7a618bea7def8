"""The egress pane: the connections of one session or of all, and the selected row's host."""

import time
from collections.abc import Collection, Mapping, Sequence
from itertools import chain
from operator import attrgetter
from typing import ClassVar

from textual.app import ComposeResult
from textual.content import Content
from textual.widgets import Static

from claude_box.policy.verdict import Verdict
from claude_box.store.record import Record, State
from claude_box.ui.keys import pressable, pressing
from claude_box.ui.monitor import held, words
from claude_box.ui.monitor.connections import Connections, Hosts, Sessions
from claude_box.ui.monitor.model.history import EventHistory
from claude_box.ui.monitor.model.target import KEYS, Target
from claude_box.ui.monitor.model.traffic import HostTraffic, Run, Traffic
from claude_box.ui.tabs import TabbedPane, tab_label
from claude_box.ui.theme import BAD, MUTED


class EgressPane(TabbedPane):
    TABS: ClassVar[dict[str, str]] = {"all": "All", "denied": "Denied", "hosts": "By host"}

    def __init__(self, *, id: str) -> None:
        super().__init__(id=id)
        self.tables: dict[str, Connections | Hosts] = {
            "all": Connections(id="all"),
            "denied": Connections(id="denied"),
            "hosts": Hosts(id="hosts"),
        }
        self.bar = Static(id="target")
        self.shows_all = True
        """Whether it shows every session's connections, or the selected one's."""
        self._sessions = Sessions()
        self._scope: object = None

    def compose(self) -> ComposeResult:
        yield from self.tables.values()
        yield self.bar

    @property
    def table(self) -> Connections | Hosts:
        return self.tables[self.tab]

    @property
    def host(self) -> HostTraffic | None:
        """The selected row's, while its table has the focus."""
        row = self.table.selected if self.screen.focused is self.table else None
        return row.host if isinstance(row, Run) else row

    @property
    def target(self) -> Target | None:
        host = self.host
        record = self._sessions.records.get(host.session) if host else None
        return Target.selected(record, host) if record and host else None

    @property
    def wanted_height(self) -> int:
        """With the frame. Room for the bar is kept, so that a click moves no row."""
        return 2 + (len(self.table.rows) + 2 if self.table.rows else 1)

    def show(
        self,
        selected: Record | None,
        records: Mapping[str, Record],
        logs: Mapping[str, EventHistory],
    ) -> None:
        session = selected.id if selected else ""
        names = words.names(records.values())
        self._sessions = Sessions(records, names, session, self.shows_all)
        if (scope := self.shows_all or session) != self._scope:
            self._scope = scope
            for each in self.tables.values():
                each.cursor = None
        in_scope = [log.traffic for each, log in logs.items() if self.shows_all or each == session]
        table = self.table
        table.describe(self._sessions)
        nothing = "Nothing was denied." if self.tab == "denied" else "No connections."
        table.when_empty = words.no_rows(selected, logs.get(session), table, nothing)
        if not table.following:
            table.refresh()  # Rows of several sessions change places, so a pause holds them still.
        elif isinstance(table, Hosts):
            table.show([host for traffic in in_scope for host in traffic.hosts])
        else:
            table.show(_in_order([t.denials if self.tab == "denied" else t.runs for t in in_scope]))
        self._name_target()
        self.label(self._title(names.get(session)), self._status(in_scope))

    def select_last_denied(self) -> None:
        """The selected session's, or else the last row. It is a proposal: the next key acts."""
        rows = self.table.rows
        denied = (
            index
            for index in reversed(range(len(rows)))
            if _was_denied(rows[index], self._sessions.selected)
        )
        self.table.select(next(denied, len(rows) - 1))
        self.table.shifted = time.monotonic()

    def _name_target(self) -> None:
        said = Content()
        if target := self.target:
            name = Content.assemble(self._sessions.names[target.session], " → ")
            name += words.text(target.rule, "bold")
            if target.record.state is not State.RUNNING:
                name += words.text(" (the session has ended)", MUTED)
            said = held.side_by_side(name, held.offers(target, KEYS), self.app.size.width - 5)
        elif self.host:
            said = words.text("No host rule applies to this row.", MUTED)
        elif self.screen.focused is self.table:
            said = words.text("Select a row to allow or deny its host.", MUTED)
        else:
            said = pressable("Press 3 and select a row to allow or deny its host.", MUTED)
        self.bar.display = bool(self.table.rows)
        if said != self.bar.content:
            self.bar.update(said)

    def _title(self, name: str | None) -> Content:
        scopes = [tab_label("every session", current=self.shows_all)]
        if name:
            scopes.append(tab_label(name, current=not self.shows_all))
        scope = pressing("e", Content(" ").join(scopes))
        return Content.assemble("3 Egress: ", scope, "   ", self.tab_names())

    def _status(self, in_scope: Collection[Traffic]) -> Content:
        if not in_scope:
            return Content()
        allowed, denied = sum(t.allowed for t in in_scope), sum(t.denied for t in in_scope)
        return Content.assemble(
            words.stream_state(self.table.following, self.table.filter),
            f"; {allowed:,} allowed, ",
            words.text(f"{denied:,} denied", BAD if denied else ""),
        )


def _in_order(lists: Sequence[list[Run]]) -> list[Run]:
    """A run has the time of its last connection, so one that grows moves to the end."""
    return lists[0] if len(lists) == 1 else sorted(chain(*lists), key=attrgetter("time"))


def _was_denied(row: Run | HostTraffic, session: str) -> bool:
    if isinstance(row, Run):
        return row.verdict is Verdict.DENY and row.host.session == session
    return row.denied > 0 and row.session == session
