"""The egress pane's tables: connections in order, and totals by host."""

from collections.abc import Sequence

from textual.content import Content

from claude_box.policy.verdict import Verdict
from claude_box.text import counted
from claude_box.ui.columns import Column
from claude_box.ui.monitor import words
from claude_box.ui.monitor.model.traffic import PERIODS, HostTraffic, Run
from claude_box.ui.monitor.stream import GrowingTable
from claude_box.ui.theme import BAD, GOOD, MUTED, WARNING

_NONE = Content.styled("-", MUTED)


class Connections(GrowingTable[Run]):
    COLUMNS = (
        Column("TIME", 8),
        Column("VERDICT", 10),
        Column("DESTINATION", 25, share=1, keeps_end=True),
        Column("SENT", 6, right=True, needs=90),
        Column("RECV", 6, right=True),
        Column("WHY", 18, share=2),
    )

    live = False
    """The session is running. A lost one's log ends with tunnels that only look open."""

    def cells(self, row: Run) -> Sequence[Content]:
        sent = received = _NONE
        verdict = words.verdict(row.verdict, row.count)
        why = words.text(row.ending, WARNING) if row.ending else words.text(row.reason, MUTED)
        is_open = self.live and row.open > 0
        if row.verdict is Verdict.ASK:
            if is_open:
                received = words.text("held", words.ATTENTION)
            else:
                verdict = words.text("asked" + words.times(row.count), MUTED)
        elif row.verdict is Verdict.ALLOW:
            if row.open < row.count:
                sent, received = Content(words.size(row.sent)), Content(words.size(row.received))
            if is_open:
                received = words.text("open", GOOD)
        return words.clock(row.time), verdict, _destination(row.host), sent, received, why

    def searched(self, row: Run) -> str:
        return f"{row.verdict} {row.host.destination} {row.reason}"

    def details(self, row: Run) -> tuple[str, ...]:
        lines = [
            row.host.destination,
            f"{words.date(row.time)}  {row.verdict}{words.times(row.count)}: {row.reason}",
        ]
        if row.verdict is Verdict.ALLOW:
            lines.append(_volume(row.sent, row.received, row.open * self.live))
        return "Connection", *filter(None, (*lines, row.ending))


class Hosts(GrowingTable[HostTraffic]):
    COLUMNS = (
        Column("DESTINATION", 21, share=1, keeps_end=True),
        Column("ALLOWED", 7, right=True),
        Column("DENIED", 6, right=True),
        Column("OPEN", 4, right=True, needs=90),
        Column("SENT", 6, right=True),
        Column("RECV", 6, right=True),
        Column("TRAFFIC", PERIODS, share=1),
    )

    live = False

    def cells(self, row: HostTraffic) -> Sequence[Content]:
        traffic = words.sparkline([row.by_period.get(period, 0) for period in range(PERIODS)])
        return (
            _destination(row),
            words.tally(row.allowed),
            words.tally(row.denied, BAD),
            words.tally(row.open * self.live, GOOD),
            Content(words.size(row.sent)) if row.by_period else _NONE,
            Content(words.size(row.received)) if row.by_period else _NONE,
            traffic if row.by_period else Content(),
        )

    def searched(self, row: HostTraffic) -> str:
        return row.destination

    def details(self, row: HostTraffic) -> tuple[str, ...]:
        return (
            "Host",
            row.destination,
            f"{row.allowed:,} allowed, {row.denied:,} denied",
            _volume(row.sent, row.received, row.open * self.live),
        )


def _destination(host: HostTraffic) -> Content:
    return words.text(host.destination) if host.name else _NONE


def _volume(sent: int, received: int, still_open: int) -> str:
    volume = f"{words.size(sent)} sent, {words.size(received)} received"
    return f"{volume}, besides {counted(still_open, 'open connection')}" if still_open else volume
