"""The list of changed files, with the turn and the totals above it."""

from textual.content import Content

from claude_box.changes import display
from claude_box.changes.listing import ChangedFile, Status
from claude_box.session.changes.copies import CopyState
from claude_box.text import counted
from claude_box.ui.columns import GAP, Column
from claude_box.ui.monitor import words
from claude_box.ui.monitor.changes.overview import APPLIED, Overview, Row
from claude_box.ui.monitor.filter import Filtered
from claude_box.ui.table import Table
from claude_box.ui.theme import BAD, GOOD, MUTED, WARNING

_STYLES = {Status.ADDED: GOOD, Status.MODIFIED: "$text-secondary", Status.DELETED: BAD}
_NAME = Column("FILE", 0, keeps_end=True)
_LEAST_NAME = 16


class Files(Table[Row], Filtered):
    COLUMNS = (_NAME,)
    _heading = Content()
    _overview: Overview | None = None

    def refilter(self) -> None:
        self.show(self._overview, self.selected and self.selected.name)
        self.post_message(self.Moved())

    def copied(self, row: Row) -> str:
        return row.name

    def show(self, overview: Overview | None, selected: str | None) -> None:
        """The cursor goes to the row with this name, or else stays at its place."""
        self._overview = overview
        self.when_empty = self.no_match if overview and overview.rows else ""
        rows = [row for row in overview.rows if self.matches(row.name)] if overview else []
        self._heading = _heading(overview) if overview else Content()
        places = (index for index, row in enumerate(rows) if row.name == selected)
        self.cursor = next(places, min(self.cursor or 0, len(rows) - 1)) if rows else None
        self.set_rows(rows)
        self.call_after_refresh(self.reveal)

    def heading(self, width: int) -> Content:
        return self._heading.truncate(width, ellipsis=True)

    def line(self, row: Row, width: int) -> Content:
        """Only a row that has remarks gives up room for them."""
        start = _marks(row.file)
        end = Content(GAP).join(filter(None, (_tags(row), _counts(row.file))))
        end = (GAP + end).truncate(max(0, width - len(start) - _LEAST_NAME), ellipsis=True)
        name = Content.styled(row.name, "" if row.path else MUTED)
        return start + _NAME.fit(name, max(1, width - len(start) - end.cell_length)) + end

    def action_open(self) -> None:
        self.app.simulate_key("enter")


def remarks(row: Row) -> list[Content]:
    """Says in full what the row may have had to cut short."""
    status = words.text(row.file.status if row.file else "", MUTED)
    facts = Content(", ").join(filter(None, (status, _tags(row))))
    return [words.text(row.name, "bold") + GAP + facts, *map(words.text, row.remarks)]


def _tags(row: Row) -> Content:
    parts = [words.text(row.tag, GOOD if row.tag == APPLIED else MUTED)] * bool(row.tag)
    if row.file and row.file.runs_outside:
        parts.append(words.text(display.RUNS_OUTSIDE, WARNING))
    return Content(", ").join(parts)


def _counts(file: ChangedFile | None) -> Content:
    styles = {"+": GOOD, "−": BAD}
    parts = display.counts(file).split() if file else ()
    return Content(" ").join(words.text(part, styles.get(part[0], MUTED)) for part in parts)


def _marks(file: ChangedFile | None) -> Content:
    if file is None:
        return Content("   ")
    mark = "! " if file.runs_outside else "  "
    letter = display.LETTERS[file.status]
    return Content.assemble((letter, _STYLES[file.status]), (mark, words.ATTENTION))


def which_turn(overview: Overview) -> str:
    if overview.turn:
        return f"Turn {overview.turn} of {overview.turns}"
    return f"All {counted(overview.turns, 'turn')}" if overview.turns > 1 else "The session"


def _heading(overview: Overview) -> Content:
    where = {None: "", CopyState.DISCARDED: " in its discarded copy"}.get(
        overview.copy, " in its copy"
    )
    return Content.assemble((which_turn(overview), "bold"), " ", (overview.summary + where, MUTED))
