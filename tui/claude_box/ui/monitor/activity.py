"""The timeline: tool calls, connections, taint and alerts in the order that they happened."""

from collections.abc import Sequence

from textual.content import Content

from claude_box.policy.events import Kind
from claude_box.policy.verdict import Verdict
from claude_box.ui.columns import Column
from claude_box.ui.monitor import words
from claude_box.ui.monitor.model.history import MODEL, TimelineEntry
from claude_box.ui.monitor.stream import GrowingTable
from claude_box.ui.theme import MUTED

_WHY_NEEDS = 90
_REFUSALS = (Verdict.ASK, Verdict.DENY)


class ActivityTable(GrowingTable[TimelineEntry]):
    COLUMNS = (
        Column("TIME", 8),
        Column("VERDICT", words.VERDICT_WIDTH),
        Column("WHAT", 20, share=3),
        Column("WHY", 20, share=2, needs=_WHY_NEEDS),
    )

    shows_model = False
    """Whether the requests to the model API that went well are shown. One comes with every step."""

    def show_model(self, wanted: bool) -> None:
        self.shows_model = wanted
        self.refilter()

    def chosen(self, rows: Sequence[TimelineEntry]) -> Sequence[TimelineEntry]:
        return super().chosen([row for row in rows if self.shows_model or not _is_routine(row)])

    def copied(self, row: TimelineEntry) -> str:
        return row.subject

    def cells(self, row: TimelineEntry) -> Sequence[Content]:
        what = words.text(row.what, "bold" if row.kind is Kind.TOOL else MUTED)
        if row.kind is Kind.ALERT:
            what = words.text(row.reason)
        elif row.subject:
            what += words.text(f" {row.subject}")
        why = words.text("" if row.kind is Kind.ALERT else row.reason, MUTED)
        is_narrow = self.scrollable_content_region.width - 3 < _WHY_NEEDS
        if is_narrow and row.kind is Kind.TAINT and row.reason:
            what = words.text(row.reason)  # It says whether the source was read, or may have been.
        elif is_narrow and (row.verdict in _REFUSALS or row.kind in (Kind.EXIT, Kind.EGRESS_END)):
            what += "  " + why
        cells = words.clock(row.time), _outcome(row), what, why
        return [cell.stylize(MUTED) for cell in cells] if _is_routine(row) else cells

    def searched(self, row: TimelineEntry) -> str:
        return f"{_outcome(row).plain} {row.what} {row.subject} {row.reason}"

    def details(self, row: TimelineEntry) -> tuple[str, ...]:
        outcome = f"{words.date(row.time)}  {_outcome(row).plain}"
        return row.what, *filter(None, (row.subject, outcome, row.reason))


def _is_routine(row: TimelineEntry) -> bool:
    return row.what == MODEL and row.kind is Kind.EGRESS and row.verdict is Verdict.ALLOW


def _outcome(row: TimelineEntry) -> Content:
    if row.kind is Kind.EGRESS_END:
        return words.failed(row.count)
    if row.verdict:
        return words.verdict(row.verdict, row.count)
    if row.kind is Kind.TAINT:
        return words.text("TAINT", words.taint_style(row.what))
    if row.kind is Kind.ALERT:
        return words.text("ALERT" + words.times(row.count), words.ALARM)
    return Content()
