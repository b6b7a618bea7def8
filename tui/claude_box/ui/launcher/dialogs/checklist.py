"""A dialog of things that are each on or off."""

from collections.abc import Sequence
from typing import ClassVar, NamedTuple

from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.content import Content
from textual.widgets import Static

from claude_box.text import plain
from claude_box.ui.columns import Column
from claude_box.ui.dialogs import Dialog, Page, as_text
from claude_box.ui.table import Table
from claude_box.ui.theme import MUTED, WARNING


class Check(NamedTuple):
    text: str
    on: bool
    details: tuple[str, ...] = ()
    """Said below the list while it is selected."""
    risky: bool = False


class Checks(Table[Check]):
    COLUMNS = (Column("", 3), Column("", 20, share=1))
    BINDING_GROUP_TITLE = "Launcher: checklists"
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("space", "open", "on/off", tooltip="Turn the selected line on or off"),
        Binding("enter", "screen.accept", "accept", tooltip="Accept the list as it stands"),
    ]

    def cells(self, row: Check) -> Sequence[Content]:
        style = MUTED if not row.on else WARNING if row.risky else ""
        return Content("on" if row.on else "off"), Content.styled(plain(row.text), style)

    def action_open(self) -> None:
        rows = enumerate(self.rows)
        self.set_rows([row._replace(on=row.on != (at == self.cursor)) for at, row in rows])


class Checklist(Dialog[tuple[bool, ...]]):
    """Dismisses with the state of each line."""

    AUTO_FOCUS = "#checks"

    def __init__(self, title: str, checks: Sequence[Check], remark: str) -> None:
        super().__init__(title)
        self._table = Checks(id="checks")
        self._checks, self._remark = checks, remark
        self._details = Static()

    def body(self) -> ComposeResult:
        yield Static(as_text([self._remark]))
        yield self._table
        with Page(can_focus=False, id="details"):
            yield self._details

    def on_mount(self) -> None:
        self._table.styles.height = len(self._checks) + 1
        self._table.set_rows(self._checks)
        self._table.select(0)

    def on_table_moved(self) -> None:
        if check := self._table.selected:
            self._details.update(as_text(check.details))

    def action_accept(self) -> None:
        self.dismiss(tuple(row.on for row in self._table.rows))
