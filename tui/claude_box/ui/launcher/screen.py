"""The launcher: turns keys into edits of the draft, and shows the preflight's reports on it."""

import asyncio
import contextlib
from collections.abc import Awaitable, Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import ClassVar, cast

from textual.app import ComposeResult
from textual.binding import BindingType
from textual.content import Content
from textual.events import DescendantFocus, ScreenResume
from textual.screen import Screen
from textual.worker import Worker

from claude_box.config.layers import current_folder
from claude_box.config.lookup import DEFAULT
from claude_box.config.project_files import Standing
from claude_box.errors import ClaudeBoxError
from claude_box.folders import Folders
from claude_box.policy.plan import WORKSPACE
from claude_box.policy.profile import Profile
from claude_box.policy.request import Request
from claude_box.text import plain
from claude_box.ui.base import BaseApp
from claude_box.ui.chrome import KeyBar, Masthead
from claude_box.ui.keys import hint
from claude_box.ui.launcher.draft import Draft, MountEntry
from claude_box.ui.launcher.keys import KEYS
from claude_box.ui.launcher.panes import Panes
from claude_box.ui.launcher.places import Place
from claude_box.ui.launcher.preflight import client
from claude_box.ui.launcher.preflight.report import Report, Stage
from claude_box.ui.launcher.settings import SETTINGS
from claude_box.ui.launcher.starting import (
    count_unoffered,
    first_draft,
    has_project,
    starting_at,
)
from claude_box.ui.monitor.model.session_list import SessionList
from claude_box.ui.monitor.words import state_counts

_TO_SESSIONS = Content("  ") + hint("escape", "sessions")


class LauncherScreen(Screen[None]):
    AUTO_FOCUS = "#mounts"
    BINDING_GROUP_TITLE = "Launcher"
    BINDINGS: ClassVar[list[BindingType]] = KEYS

    def __init__(self, request: Request | None, folders: Folders) -> None:
        super().__init__()
        self.folders = folders
        here = current_folder() or Path.home()
        self._is_bare, self._has_asked = request is None, False
        self.draft, origin = (
            (Draft.of(request, folders, here), "") if request else first_draft(folders, here)
        )
        self.report = Report()
        self.panes = Panes()
        self.panes.summary.origin = origin
        self._masthead = Masthead("new session")
        self._awake = False
        self._preflight: Worker[None] | None = None
        self._launch: Worker[None] | None = None

    @property
    def tui(self) -> BaseApp:
        return cast(BaseApp, self.app)

    @property
    def entry(self) -> MountEntry:
        return self.draft.entries[self.panes.mounts.cursor or 0]

    def compose(self) -> ComposeResult:
        yield from (self._masthead, self.panes, KeyBar())

    def on_mount(self) -> None:
        self._masthead.show(_TO_SESSIONS)
        self._show(self.report)

    def on_screen_resume(self, event: ScreenResume) -> None:
        if not self.size:  # It has just been styled, and Textual would do it again.
            event.refresh_styles = False
        if self._is_bare and not self._has_asked and not has_project(self.draft):
            self._has_asked = True
            self.app.run_worker(self._find_first())
        else:
            self.call_after_refresh(self._wake)

    def on_screen_suspend(self) -> None:
        """Behind the monitor nothing looks at the disk, so what was seen there is forgotten."""
        if self not in self.app.screen_stack:
            self.workers.cancel_node(self)
            self._awake = self._has_asked = False
            self._show(Report())

    def on_resize(self) -> None:
        self.panes.arrange_panes()

    def on_descendant_focus(self, event: DescendantFocus) -> None:
        if event.widget is self.focused:
            self.panes.enter(event.widget)

    def change(self, draft: Draft | None) -> None:
        if draft is not None and draft != self.draft:
            self.draft, self.panes.summary.origin = draft, ""
            self.action_recheck()

    def action_recheck(self) -> None:
        # The old findings stay in view, marked as stale, so that the cursor keeps its place.
        self._show(Report(secrets=self.report.secrets))
        if self._preflight:
            self._preflight.cancel()
        self._preflight = self.run_worker(partial(self._run_preflight, self.draft))

    def action_launch(self) -> None:
        # Imported late, as the dialogs are: the first frame needs no engine, YAML or text field.
        from claude_box.ui.launcher.launch import launch

        if self._launch is None or self._launch.is_finished:
            work = partial(launch, self.tui, self.draft, self.report, self._forget_launched)
            self._launch = self.app.run_worker(work)

    async def action_workspace(self) -> None:
        await self._pick("Workspace", lambda path: self.draft.with_workspace(path))

    async def action_add(self) -> None:
        await self._pick("Add a mount, read-only", lambda path: self.draft.adding(path))

    def action_flip(self) -> None:
        self._edit(partial(self.draft.toggling, self.entry))

    def action_use_copy(self, wanted: bool) -> None:
        self._edit(partial(self.draft.copying, wanted))

    def action_remove(self) -> None:
        self.change(self.draft.removing(self.entry))

    async def action_rename(self) -> None:
        from claude_box.ui.launcher.dialogs.editors import rename

        await self.app.push_screen(rename(self.draft, self.entry), self.change)

    def action_cycle(self) -> None:
        if secret := self.panes.secrets.selected:
            self._edit(partial(self.draft.cycling, secret))

    async def action_set(self, index: int) -> None:
        from claude_box.ui.launcher.dialogs.editors import EDITORS

        editor = EDITORS[SETTINGS[index].name](self.draft, self.folders)
        await self.app.push_screen(editor, self.change)

    async def action_save(self) -> None:
        from claude_box.ui.launcher.dialogs.saving import Saving

        await Saving(self.tui, self.draft, self.change).ask()

    async def action_profile(self) -> None:
        from claude_box.ui.launcher.dialogs.profiles import ProfileChooser

        def changed(old: str, new: str | None) -> None:
            is_renamed = self.draft.given.profile == old != new
            draft = self.draft.with_request(profile=new or DEFAULT) if is_renamed else self.draft
            self.change(draft.reloaded())

        chooser = ProfileChooser(self.folders, self.draft.given.profile, changed)
        await self.app.push_screen(
            chooser, lambda name: self.change(self.draft.with_profile(name) if name else None)
        )

    def action_leave_out(self) -> None:
        from claude_box.ui.launcher.dialogs.leaving_out import leave_out

        self._converse(partial(leave_out, self.tui, self.draft))

    def action_save_project(self) -> None:
        from claude_box.ui.launcher.dialogs.saving_project import save_for_project

        self._converse(partial(save_for_project, self.tui, self.draft))

    def action_trust(self) -> None:
        from claude_box.ui.launcher.dialogs.trusting import review_trust

        self._converse(partial(review_trust, self.tui, self.draft))

    def action_setup(self) -> None:
        from claude_box.ui.launcher.dialogs.setup import choose_setup

        self.panes.summary.open_choices = 0
        self._converse(partial(choose_setup, self.tui, self.draft))

    async def action_find(self) -> None:
        await self.app.push_screen(_finder(self.draft), self._found)

    def action_start_afresh(self) -> None:
        request = Request(overrides=Profile(workspace=self.draft.workspace))
        self.change(Draft.of(request, self.folders, self.draft.here))

    def action_fold(self) -> None:
        self.panes.summary.is_folded = not self.panes.summary.is_folded
        self._show(self.report)

    def action_copy(self) -> None:
        self.app.copy_to_clipboard(self.draft.command())
        self.notify("Sent the command line to the terminal's clipboard.")

    def action_go(self, view: str) -> None:
        self.panes.enter(self.query_one(f"#{view}"))
        self.set_focus(self.panes.current)

    def action_turn(self, step: int) -> None:
        views = self.panes.views
        self.action_go(str(views[(views.index(self.panes.current) + step) % len(views)].id))

    def action_zoom(self) -> None:
        self.panes.zoomed = not self.panes.zoomed
        self.panes.arrange_panes()

    def action_back(self) -> None:
        if self.panes.zoomed:
            self.action_zoom()
        else:
            self.tui.open_monitor()

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        if action in ("remove", "rename"):
            return self.entry.target != WORKSPACE
        if action == "trust":
            return self.draft.layers.standing is not Standing.ABSENT
        if action == "use_copy":
            return parameters != (self.draft.copies,)
        return action != "cycle" or self.panes.secrets.selected is not None

    def on_table_moved(self) -> None:
        self.refresh_bindings()

    def _wake(self) -> None:
        if not self._awake and self in self.app.screen_stack:
            self._awake = True
            self.action_recheck()
            self.run_worker(self._count_sessions())
            self.run_worker(self._offer_setup())

    def _forget_launched(self) -> None:
        self.draft = self.draft.launched()

    def _converse(self, dialogs: Callable[[], Awaitable[Draft | None]]) -> None:
        """Runs dialogs that end in a new draft, or in None if the user leaves them."""

        async def run() -> None:
            try:
                self.change(await dialogs())
            except ClaudeBoxError as error:
                self.tui.tell("Nothing was changed", *error.lines)

        self.run_worker(run())

    async def _find_first(self) -> None:
        """Outside any project the list comes first, and leaving it leads to the sessions."""

        def found(place: Place | None) -> None:
            if place is None:
                self.call_later(self.tui.open_monitor)
            self._found(place)

        await self.app.push_screen(_finder(self.draft), found)

    def _found(self, place: Place | None) -> None:
        if place is not None:
            draft, origin = starting_at(place, self.draft)
            self.change(draft)
            self.panes.summary.origin = origin
            if not has_project(draft):  # A profile, which now needs a folder.
                self.app.push_screen(_finder(draft, folders_only=True), self._found_folder)

    def _found_folder(self, place: Place | None) -> None:
        if place and place.folder:
            self.change(self.draft.with_flags(workspace=place.folder).reloaded())

    async def _offer_setup(self) -> None:
        if count := await asyncio.to_thread(count_unoffered, self.folders):
            self.panes.summary.open_choices = count
            self._show(self.report)

    def _edit(self, edit: Callable[[], Draft]) -> None:
        try:
            self.change(edit())
        except ClaudeBoxError as error:
            self.notify("\n".join(map(plain, error.lines)), severity="warning", markup=False)

    async def _pick(self, title: str, edit: Callable[[Path], Draft]) -> None:
        from claude_box.ui.launcher.dialogs.picker import FolderPicker

        def picked(path: Path | None) -> None:
            if path is not None:
                before = self.draft.entries
                self._edit(partial(edit, path))
                for entry in set(self.draft.entries) - set(before):
                    self.panes.mounts.point_at(entry)
                self.action_go("mounts")

        mounted = [entry.mount.path for entry in self.draft.entries]
        await self.app.push_screen(FolderPicker(title, self.folders, mounted), picked)

    def _show(self, report: Report) -> None:
        self.report = report
        self.panes.show(self.draft, report)

    async def _run_preflight(self, draft: Draft) -> None:
        await asyncio.sleep(0.05)  # A key that repeats does not start a process each time.
        async with contextlib.aclosing(client.reports(draft.request, self.folders)) as reports:
            async for report in reports:
                self.draft = self.draft.on(report.layers) if report.layers else self.draft
                if self.draft.request != draft.request:
                    self.action_recheck()  # An edit of the profile's file has changed the request.
                    return
                stale = report.stage is Stage.SCANNING
                self._show(replace(report, secrets=self.report.secrets) if stale else report)

    async def _count_sessions(self) -> None:
        session_list = SessionList(self.folders)
        self._masthead.show(_TO_SESSIONS)
        while True:
            if await asyncio.to_thread(session_list.refresh):
                self._masthead.show(state_counts(session_list.records) + _TO_SESSIONS)
            await asyncio.sleep(2)


def _finder(draft: Draft, *, folders_only: bool = False) -> Screen[Place | None]:
    from claude_box.ui.launcher.dialogs.finder import Finder

    title = f"The project for {draft.given.profile}" if folders_only else "Start a session"
    return Finder(title, draft.folders, draft.here, profiles=not folders_only)
