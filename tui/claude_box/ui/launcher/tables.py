"""The launcher's three tables: mounts, secret-shaped files and settings."""

from collections.abc import Hashable, Sequence
from typing import ClassVar

from textual.binding import Binding, BindingType
from textual.content import Content

from claude_box.frozen import Frozen
from claude_box.policy.layout import is_within
from claude_box.policy.plan import WORKSPACE
from claude_box.text import plain, tilde
from claude_box.ui.columns import Column
from claude_box.ui.keys import hint
from claude_box.ui.launcher.draft import Draft, MountEntry
from claude_box.ui.launcher.preflight.report import Report, Secret, Stage
from claude_box.ui.launcher.settings import SETTINGS
from claude_box.ui.table import Table
from claude_box.ui.theme import BAD, GOOD, MUTED, WARNING

_NOTHING = Content.styled("-", MUTED)


class Row(Frozen):
    subject: Hashable
    """The cursor stays on it when the rows change."""
    cells: tuple[Content, ...]


class Rows(Table[Row]):
    def cells(self, row: Row) -> Sequence[Content]:
        return row.cells

    def action_open(self) -> None:
        self.app.simulate_key("space")

    def fill(self, rows: Sequence[Row]) -> None:
        before = self.selected.subject if self.selected else None
        self.set_rows(rows)
        self.go_to(before)

    def go_to(self, subject: Hashable) -> None:
        found = (index for index, row in enumerate(self.rows) if row.subject == subject)
        self.select(next(found, self.cursor or 0))


class MountTable(Rows):
    COLUMNS = (
        Column("HOST", 14, share=3, keeps_end=True),
        Column("IN THE BOX", 14, share=1),
        Column("MODE", 4),
        Column("PROBED", 14, share=1),
        Column("SECRETS", 7, right=True),
    )
    BINDING_GROUP_TITLE = "Launcher: mounts"
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("space", "screen.flip", "ro/rw", tooltip="Make the mount read-only or writable"),
        Binding("d", "screen.remove", "remove", tooltip="Remove the mount"),
        Binding("n", "screen.rename", "rename", tooltip="Rename the mount under /mnt"),
    ]

    def show(self, draft: Draft, report: Report) -> None:
        entries = draft.entries
        self.fill([Row(_identity(each), _mount(each, entries, draft, report)) for each in entries])

    def point_at(self, entry: MountEntry) -> None:
        self.go_to(_identity(entry))


def _identity(entry: MountEntry) -> Hashable:
    return entry.mount.path, entry.target


def _mount(
    entry: MountEntry, entries: Sequence[MountEntry], draft: Draft, report: Report
) -> tuple[Content, ...]:
    writable = entry.mount.writable and not draft.profile.read_only
    target, probed, secrets = Content(plain(entry.target)), _pending(report), _NOTHING
    if sum(each.target == entry.target for each in entries) > 1:
        target, probed = target.stylize(BAD), Content.styled("! name taken", BAD)
    elif report.stage is Stage.DONE:
        for probe in (each for each in report.probes if each.target == entry.target):
            probed = _outcome("writable" if probe.writable else "not writable", probe.as_planned)
    if report.stage is Stage.SCANNING:
        secrets = Content.styled("…", MUTED)
    elif report.scanned:
        count = sum(is_within(s.path, entry.target) for s in report.secrets if s.is_finding)
        secrets = Content.styled(f"{count:,}", "" if count else MUTED)
    mode = Content.styled("rw", WARNING) if writable else Content.styled("ro", GOOD)
    if writable and draft.copies and entry.target == WORKSPACE:
        mode = Content.styled("copy", GOOD)
    return Content(tilde(entry.mount.path)), target, mode, probed, secrets


def _pending(report: Report) -> Content:
    return Content.styled("not probed" if report.stage is Stage.DONE else "probing…", MUTED)


def _outcome(words: str, as_planned: bool) -> Content:
    return Content(words) if as_planned else Content.styled(f"! {words}", f"bold {BAD}")


class SecretTable(Table[Secret]):
    COLUMNS = (
        Column("PATH", 14, share=1, keeps_end=True),
        Column("KIND", 12, needs=64),
        Column("STATE", 8),
        Column("PROBED", 10),
    )
    BINDING_GROUP_TITLE = "Launcher: secret-shaped files"
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("space", "screen.cycle", "hide/mask/show", tooltip="Hide, show, watch or mask it"),
    ]
    _draft: Draft
    _report: Report

    def show(self, draft: Draft, report: Report) -> None:
        before = self.selected.path if self.selected else None
        self._draft, self._report = draft, report
        if report.stage is Stage.SCANNING:
            self.when_empty = "Scanning…"
        elif not report.scanned:
            self.when_empty = "Not scanned: see the problem below."
        else:
            self.when_empty = "None in what could be read." if report.unreadable else "None found."
        self.set_rows(report.secrets)
        found = (index for index, secret in enumerate(report.secrets) if secret.path == before)
        self.select(next(found, self.cursor or 0))

    def action_open(self) -> None:
        self.app.simulate_key("space")

    def cells(self, row: Secret) -> Sequence[Content]:
        path, kind = Content(plain(row.path)), Content(plain(row.kind))
        if self._report.stage is Stage.SCANNING:
            asked = Content(self._draft.treatment(row.path) or "…")
            return [cell.stylize(MUTED) for cell in (path, kind, asked, _pending(self._report))]
        style = GOOD if row.is_guarded else WARNING if row.is_finding else ""
        state = Content.styled(row.treatment, style)
        probed = _pending(self._report) if row.is_finding else _NOTHING
        if row.treatment == "masked" and row.readable is False:
            probed = _outcome("masked" if row.as_planned else "differs", row.as_planned)
        elif row.readable is not None:
            probed = _outcome("readable" if row.readable else "unreadable", row.as_planned)
        return path, kind, state, probed


class SettingTable(Rows):
    COLUMNS = (Column("KEY", 3), Column("SETTING", 11), Column("VALUE", 8, share=1))
    BINDING_GROUP_TITLE = "Launcher: settings"
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("enter,space", "open", "change", tooltip="Change the selected setting"),
    ]

    def show(self, draft: Draft) -> None:
        rows = []
        for setting in SETTINGS:
            value = setting.value(draft)
            shown = (
                Content(plain(value.replace("\n", " ↵ ")))
                if value
                else Content.styled(setting.unset, MUTED)
            )
            rows.append(Row(setting.key, (hint(setting.key), Content(setting.name), shown)))
        self.fill(rows)

    def action_open(self) -> None:
        self.app.simulate_key(SETTINGS[self.cursor or 0].key)
