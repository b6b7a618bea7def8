"""The launcher's four panes: which are in view, and what their borders say."""

from textual.app import ComposeResult
from textual.containers import Horizontal, Vertical
from textual.content import Content
from textual.widget import Widget

from claude_box.text import counted
from claude_box.ui.chrome import NARROW, Pane
from claude_box.ui.keys import hint
from claude_box.ui.launcher.draft import Draft
from claude_box.ui.launcher.preflight.report import Report, Stage
from claude_box.ui.launcher.summary import Lines, Summary, verdict
from claude_box.ui.launcher.tables import MountTable, SecretTable, SettingTable
from claude_box.ui.tabs import tab_name
from claude_box.ui.theme import MUTED, WARNING

_LOW = 32


class Panes(Vertical):
    def __init__(self) -> None:
        super().__init__()
        self.mounts = MountTable(id="mounts")
        self.secrets = SecretTable(id="secrets")
        self.settings = SettingTable(id="settings")
        self.summary = Summary(id="summary")
        self.views: tuple[Widget, ...] = (self.mounts, self.secrets, self.settings, self.summary)
        self.current: Widget = self.mounts
        self.zoomed = False
        self._command = Lines(2, id="command")
        self._frames = {view: Pane(view, id=f"{view.id}-pane") for view in self.views}
        self._middle = Horizontal(id="middle")
        self._tab: Widget = self.secrets
        """The one of the middle two that a narrow screen shows."""
        self._report = Report()

    def compose(self) -> ComposeResult:
        yield self._frames[self.mounts]
        with self._middle:
            yield from (self._frames[self.secrets], self._frames[self.settings])
        with self._frames[self.summary]:
            yield self._command

    def show(self, draft: Draft, report: Report) -> None:
        self._report = report
        self.mounts.show(draft, report)
        self.secrets.show(draft, report)
        self.settings.show(draft)
        self.summary.show(draft, report)
        self._command.show([(Content.styled("$", MUTED), Content(draft.command(discreet=True)))])
        self.arrange_panes()

    def enter(self, view: Widget) -> None:
        self.current = view
        if view in (self.secrets, self.settings):
            self._tab = view
        self.arrange_panes()

    def arrange_panes(self) -> None:
        narrow = self.app.size.width < NARROW
        for view, frame in self._frames.items():
            behind = narrow and view in (self.secrets, self.settings) and view is not self._tab
            frame.display = view is self.current if self.zoomed else not behind
        self._middle.display = not self.zoomed or self.current is self._tab
        self.set_class(self.zoomed, "-zoomed")
        # On a low screen the settings get their full height only while they have the focus.
        self.set_class(self.app.size.height < _LOW and self.current is not self.settings, "-low")
        rows = min(len(self.mounts.rows), self.app.size.height // 7)
        self._frames[self.mounts].styles.height = "1fr" if self.zoomed else rows + 3
        self._label(narrow)

    def _label(self, narrow: bool) -> None:
        report = self._report
        current = report.scanned and report.stage is not Stage.SCANNING
        name = "Secret-shaped files" + (f": {len(report.secrets):,}" if current else "")
        secrets, settings = Content(f"2 {name}"), Content("3 Settings")
        if narrow:
            secrets = settings = Content.assemble(
                "2 ",
                tab_name(name, "secrets", current=self._tab is self.secrets),
                "  3 ",
                tab_name("Settings", "settings", current=self._tab is self.settings),
            )
        self._frames[self.mounts].label(
            "1 Mounts", hint("w", "workspace") + "  " + hint("a", "add")
        )
        self._frames[self.secrets].label(secrets, _progress(report))
        self._frames[self.settings].label(settings)
        self._frames[self.summary].label("4 What this session can do", verdict(report))


def _progress(report: Report) -> Content:
    files = counted(report.files, "file")
    if report.stage is Stage.SCANNING:
        return Content(f"scanning… {files}" if report.files else "scanning…")
    if not report.scanned:
        return Content()
    seconds = report.recheck_seconds
    unread = f"incomplete, {report.unreadable:,} unreadable; " if report.unreadable else ""
    return Content.assemble(
        (unread, WARNING), files, f"; rescans every {seconds} s" if seconds else "; live"
    )
