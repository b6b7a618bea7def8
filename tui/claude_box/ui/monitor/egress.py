"""The egress pane: a session's connections, and a bar that names the host the keys act on."""

import math
import time
from typing import ClassVar

from textual.app import ComposeResult
from textual.content import Content
from textual.widgets import Static

from claude_box.policy.verdict import Verdict
from claude_box.store.record import Record, State
from claude_box.text import plain
from claude_box.ui.monitor import words
from claude_box.ui.monitor.connections import Connections, Hosts
from claude_box.ui.monitor.model.history import EventHistory
from claude_box.ui.monitor.model.target import Choice, Target
from claude_box.ui.monitor.model.traffic import HostTraffic, Run
from claude_box.ui.tabs import TabbedPane, clickable
from claude_box.ui.theme import BAD, KEY, MUTED

SETTLE_SECONDS = 0.5
"""A key that comes sooner after the target changed by itself was meant for the one before."""

_OFFERS = {
    Choice.ONCE: ("y", "allow once"),
    Choice.SESSION: ("a", "session"),
    Choice.PROFILE: ("A", "profile"),
    Choice.DENY: ("x", "deny"),
}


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
        self.target: Target | None = None
        """What the bar names: the selected row while its table has the focus, else what is held."""
        self._held: Target | None = None
        self._held_since = -math.inf

    def compose(self) -> ComposeResult:
        yield from self.tables.values()
        yield self.bar

    @property
    def table(self) -> Connections | Hosts:
        return self.tables[self.tab]

    @property
    def settled(self) -> bool:
        """The target has been in view for long enough to have been read."""
        since = self._held_since if self._selected_host() is None else self.table.shifted
        return time.monotonic() - since >= SETTLE_SECONDS

    def show(self, record: Record | None, history: EventHistory | None) -> None:
        table = self.table
        table.live = record is not None and record.state is State.RUNNING
        nothing = "Nothing was denied." if self.tab == "denied" else "No connections."
        table.when_empty = words.no_rows(record, history, table.filter, nothing)
        if history is None:
            table.show(())
        elif isinstance(table, Hosts):
            table.show(history.traffic.hosts)
        else:
            table.show(history.traffic.denials if self.tab == "denied" else history.traffic.runs)
        self.aim(record)
        name = f": {plain(record.name)}" if record else ""
        self.label(Content(f"3 Egress{name}  ") + self.tab_names(), self._status(history))

    def aim(self, record: Record | None) -> None:
        held = Target.held(record) if record else None
        if held != self._held:
            self._held_since = time.monotonic()
        self._held = self.target = held
        host = self._selected_host()
        lines = []
        if held and host and held.rule != host.destination:
            lines.append(_naming(held) + words.text("  esc to answer", MUTED))
        if record and host:
            self.target = Target.selected(record, host)
        if self.target:
            name, offers = _naming(self.target), _offers(self.target, self._taken_keys())
            fits = name.cell_length + offers.cell_length + 5 <= self.screen.size.width - 2
            lines.append(name + ("  " if fits else "\n") + offers)
        elif host:
            lines.append(words.text("No host rule applies to this row.", MUTED))
        elif self.table.rows:
            how = "Select" if self.screen.focused is self.table else "Press 3 and select"
            lines.append(words.text(f"{how} a row to allow or deny its host.", MUTED))
        self.bar.set_class(held is not None, "-held")
        if (content := Content("\n").join(lines)) != self.bar.content:
            self.bar.update(content)

    def select_last_denied(self) -> None:
        """Or else the last row. It is a proposal: the next key acts on it."""
        rows = self.table.rows
        denied = (index for index in reversed(range(len(rows))) if _was_denied(rows[index]))
        self.table.select(next(denied, len(rows) - 1))
        self.unsettle()

    def unsettle(self) -> None:
        self._held_since = self.table.shifted = time.monotonic()

    def _taken_keys(self) -> set[str]:
        """The keys to which the focused widget gives a meaning of its own."""
        bindings = self.screen.active_bindings
        return {key for key in bindings if bindings[key].node is not self.screen}

    def _selected_host(self) -> HostTraffic | None:
        row = self.table.selected if self.screen.focused is self.table else None
        return row.host if isinstance(row, Run) else row

    def _status(self, history: EventHistory | None) -> Content:
        if history is None:
            return Content()
        traffic = history.traffic
        denied = words.text(f"{traffic.denied:,} denied", BAD if traffic.denied else "")
        return words.stream_state(self.table.following, self.table.filter) + Content.assemble(
            f"; {traffic.allowed:,} allowed, ", denied
        )


def _was_denied(row: Run | HostTraffic) -> bool:
    return row.verdict is Verdict.DENY if isinstance(row, Run) else row.denied > 0


def _naming(target: Target) -> Content:
    """The host is never cut short."""
    host = words.text(target.rule, "bold")
    if target.record.state is not State.RUNNING:
        return host + words.text(" (the session has ended)", MUTED)
    if target.question is None:
        return host
    left = max(0, target.question.deadline - time.time())
    others = len({(each.host, each.port) for each in target.record.questions}) - 1
    remark = f" {left:.0f}s" + (f", {others} more" if others else "")
    return Content.assemble(("HELD ", words.ATTENTION), host, (remark, MUTED))


def _offers(target: Target, taken_keys: set[str]) -> Content:
    offers = []
    for choice in target.choices:
        key, meaning = _OFFERS[choice]
        offer = Content.assemble((key, KEY), " ", meaning)
        if key not in taken_keys:
            offers.append(clickable(offer, f"screen.choose('{choice}')"))
    return Content("  ").join(offers)
