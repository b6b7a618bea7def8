"""The egress pane's tables: connections in order, and totals by host."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

from textual.content import Content

from claude_box.policy.verdict import Verdict
from claude_box.store.record import Record, State
from claude_box.text import counted
from claude_box.ui.chrome import NARROW
from claude_box.ui.columns import Column
from claude_box.ui.monitor import words
from claude_box.ui.monitor.model.target import has_user_allowed
from claude_box.ui.monitor.model.traffic import PERIODS, HostTraffic, Run
from claude_box.ui.monitor.stream import GrowingTable
from claude_box.ui.table import Row
from claude_box.ui.theme import BAD, GOOD, MUTED, WARNING

_NONE = Content.styled("-", MUTED)
_SESSION = Column("SESSION", 8)
_WIDE = 100
_LIFTED_BY_A_RULE = ("not-allowed", "user-deny", "private-address")


class Sessions(NamedTuple):
    """What the tables need to know of the sessions. The mappings are by id."""

    records: Mapping[str, Record] = {}
    names: Mapping[str, str] = {}
    selected: str = ""
    are_mixed: bool = False


class TrafficTable(GrowingTable[Row]):
    sessions = Sessions()

    def describe(self, sessions: Sessions) -> None:
        self.sessions = sessions
        longest = max((Content(name).cell_length for name in sessions.names.values()), default=0)
        is_narrow = self.app.size.width < NARROW
        changed = {
            "SESSION": replace(
                _SESSION,
                width=_SESSION.width if is_narrow else max(_SESSION.width, longest),
                needs=0 if sessions.are_mixed else 1 << 30,
            ),
            "TIME": Column("TIME", 5 if is_narrow else 8),
        }
        self.columns = [changed.get(column.title, column) for column in self.COLUMNS]

    def is_live(self, host: HostTraffic) -> bool:
        """A lost session's log ends with tunnels that only look open."""
        record = self.sessions.records.get(host.session)
        return record is not None and record.state is State.RUNNING

    def session_name(self, host: HostTraffic) -> Content:
        style = "bold" if host.session == self.sessions.selected else MUTED
        return Content.styled(self.sessions.names.get(host.session, host.session), style)


class Connections(TrafficTable[Run]):
    COLUMNS = (
        Column("TIME", 8),
        _SESSION,
        Column("VERDICT", words.VERDICT_WIDTH),
        Column("DESTINATION", 22, share=2, keeps_end=True),
        Column("SENT", 6, right=True),
        Column("RECV", 6, right=True, needs=_WIDE),
        Column("WHY", 11, share=3),
    )

    def cells(self, row: Run) -> Sequence[Content]:
        sent = received = _NONE
        is_open = self.is_live(row.host) and row.open > 0
        if row.verdict is Verdict.ASK and is_open:
            sent = words.text("held", words.ATTENTION)
        elif row.verdict is Verdict.ALLOW and row.open < row.count:
            sent, received = Content(words.size(row.sent)), Content(words.size(row.received))
            received = words.text("open", GOOD) if is_open else received
        elif row.verdict is Verdict.ALLOW and is_open:
            sent = words.text("open", GOOD)
        clock, name = words.clock(row.time)[: self.columns[0].width], self.session_name(row.host)
        return (
            clock,
            name,
            self._verdict(row),
            _destination(row.host),
            sent,
            received,
            self._why(row),
        )

    def searched(self, row: Run) -> str:
        outcome = "failed" if row.failed == row.count else row.verdict
        name = self.sessions.names.get(row.host.session)
        return f"{name} {outcome} {row.host.destination} {row.request} {row.reason} {row.ending}"

    def copied(self, row: Run) -> str:
        return row.host.destination

    def details(self, row: Run) -> tuple[str, ...]:
        times = f" ×{row.count:,}" if row.count > 1 else ""
        lines = [
            f"{self.session_name(row.host).plain} → {row.host.destination}",
            f"{words.date(row.time)}  {row.verdict}{times}: {row.reason}",
            row.request,
            self._since(row).plain,
        ]
        if row.verdict is Verdict.ALLOW:
            lines.append(_volume(row.sent, row.received, row.open * self.is_live(row.host)))
        return "Connection", *filter(None, (*lines, _ending(row)))

    def _verdict(self, row: Run) -> Content:
        if row.failed == row.count:
            return words.failed(row.count)
        if row.verdict is Verdict.ASK and not (row.open and self.is_live(row.host)):
            return words.text("asked" + words.times(row.count), MUTED)
        return words.verdict(row.verdict, row.count)

    def _why(self, row: Run) -> Content:
        if row.ending:
            return words.text(row.ending if row.failed == row.count else _ending(row), WARNING)
        said = self._since(row) or words.text(row.reason, MUTED)
        return Content("  ").join(filter(None, (words.text(row.request), said)))

    def _since(self, row: Run) -> Content:
        """Says so if the user has let through what this row refused."""
        record = self.sessions.records.get(row.host.session)
        is_refusal = row.verdict is Verdict.DENY or (row.verdict is Verdict.ASK and not row.open)
        # Taint closes a host again although its rule stays, so only a later connection tells.
        is_lifted = row.rule in _LIFTED_BY_A_RULE or row.host.last_allowed > row.time
        is_lifted |= row.rule == "ask-timeout" and not (record and record.taint)
        if is_refusal and is_lifted and record and has_user_allowed(record, row.host):
            return words.text("since allowed", GOOD)
        return Content()


class Hosts(TrafficTable[HostTraffic]):
    COLUMNS = (
        _SESSION,
        Column("DESTINATION", 22, share=1, keeps_end=True),
        Column("ALLOWED", 7, right=True),
        Column("FAILED", 6, right=True),
        Column("DENIED", 6, right=True),
        Column("OPEN", 4, right=True, needs=_WIDE),
        Column("SENT", 6, right=True),
        Column("RECV", 6, right=True),
        Column("TRAFFIC", PERIODS, share=1, needs=_WIDE),
    )

    def cells(self, row: HostTraffic) -> Sequence[Content]:
        traffic = words.sparkline([row.by_period.get(period, 0) for period in range(PERIODS)])
        return (
            self.session_name(row),
            _destination(row),
            words.tally(row.allowed),
            words.tally(row.failed, WARNING),
            words.tally(row.denied, BAD),
            words.tally(row.open * self.is_live(row), GOOD),
            Content(words.size(row.sent)) if row.by_period else _NONE,
            Content(words.size(row.received)) if row.by_period else _NONE,
            traffic if row.by_period else Content(),
        )

    def searched(self, row: HostTraffic) -> str:
        return f"{self.sessions.names.get(row.session)} {row.destination}"

    def copied(self, row: HostTraffic) -> str:
        return row.destination

    def details(self, row: HostTraffic) -> tuple[str, ...]:
        return (
            "Host",
            f"{self.session_name(row).plain} → {row.destination}",
            f"{row.allowed:,} allowed, of which {row.failed:,} failed; {row.denied:,} denied",
            _volume(row.sent, row.received, row.open * self.is_live(row)),
        )


def _destination(host: HostTraffic) -> Content:
    return words.text(host.destination) if host.name else _NONE


def _ending(row: Run) -> str:
    return f"{row.failed:,} failed: {row.ending}" if row.failed else row.ending


def _volume(sent: int, received: int, still_open: int) -> str:
    volume = f"{words.size(sent)} sent, {words.size(received)} received"
    return f"{volume}, besides {counted(still_open, 'open connection')}" if still_open else volume
