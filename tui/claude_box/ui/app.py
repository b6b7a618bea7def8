"""The TUI: moves between the launcher and the monitor, and lends the terminal to a session."""

import os
import signal
import sys
from collections.abc import Iterable
from functools import partial
from typing import ClassVar

from textual.app import App, SystemCommand
from textual.binding import Binding, BindingType
from textual.screen import ModalScreen, Screen

from claude_box.folders import Folders
from claude_box.policy.request import Request
from claude_box.store.record import Record
from claude_box.text import say
from claude_box.ui import theme
from claude_box.ui.base import BaseApp
from claude_box.ui.help import Help
from claude_box.ui.keys import spelled
from claude_box.ui.monitor.messages import AttachSession
from claude_box.ui.monitor.model.session_list import SessionList


class ClaudeBoxApp(BaseApp):
    """Opens on the launcher, or on the monitor if `session` names one to select.

    `view` is the id of the monitor's widget that then has the focus.
    """

    TITLE = "claude-box"
    CSS_PATH: ClassVar = ["app.tcss", "launcher/launcher.tcss"]
    BINDING_GROUP_TITLE = "Everywhere"
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("question_mark", "help", "help", tooltip="Show the keys"),
        Binding(
            "ctrl+p",
            "command_palette",
            "commands",
            tooltip="Search the commands and themes",
            priority=True,
        ),
        Binding("q,ctrl+c", "quit", show=False, tooltip="Quit; sessions keep running"),
        Binding("ctrl+q", "quit", show=False, priority=True),
    ]

    def __init__(
        self,
        request: Request | None,
        folders: Folders,
        session: str | None = None,
        view: str = "list",
    ) -> None:
        colorless = "NO_COLOR" in os.environ
        # Without native ANSI colours, Textual answers NO_COLOR with shades of grey.
        super().__init__(ansi_color=colorless or None)
        self.folders = folders
        self._request = request
        self._session, self._view = session, view
        self.animation_level = "none"
        initial = theme.COLORLESS if colorless else theme.DEFAULT
        self.register_theme(initial)
        # Assigning it would parse and apply every stylesheet a second time.
        self.set_reactive(App.theme, initial.name)
        self.stylesheet.set_variables(self.get_css_variables())
        if not colorless and (chosen := theme.chosen_theme(folders)) in self.available_themes:
            self.theme = chosen

    def on_mount(self) -> None:
        self.watch(self, "theme", partial(theme.remember_theme, self.folders), init=False)
        # A screen that is pushed while the app mounts is drawn twice before it shows.
        if self._session:
            self.call_later(self.open_monitor, self._session, self._view)
        else:
            self.call_later(self.open_launcher)

    def open_launcher(self) -> None:
        """It keeps what was filled in while the monitor is open."""
        from claude_box.ui.launcher.screen import LauncherScreen

        if not self.is_screen_installed("launcher"):
            self.install_screen(LauncherScreen(self._request, self.folders), "launcher")
        self._show(self.get_screen("launcher"))

    def open_monitor(self, session_id: str | None = None, view: str = "list") -> None:
        from claude_box.ui.monitor.screen import MonitorScreen

        self._show(MonitorScreen(self.folders, session_id, view))

    def on_new_session(self) -> None:
        self.open_launcher()

    def on_attach_session(self, message: AttachSession) -> None:
        self.attach(message.record)

    def action_help(self) -> None:
        self.push_screen(Help(self.screen))

    def action_command_palette(self) -> None:
        if not isinstance(self.screen, ModalScreen):
            super().action_command_palette()

    def get_system_commands(self, screen: Screen[object]) -> Iterable[SystemCommand]:
        """Every explained key that works now, and the themes."""
        seen = {"command_palette"}
        for node, binding, enabled, _ in screen.active_bindings.values():
            ours = type(node).__module__.startswith("claude_box.")
            if ours and enabled and binding.tooltip and binding.action not in seen:
                seen.add(binding.action)
                run = partial(self.run_action, binding.action, node)
                yield SystemCommand(f"{binding.tooltip}  ({spelled(binding.key)})", "", run)
        if not self.no_color:
            yield SystemCommand("Change the theme", "", self.action_change_theme)

    def _show(self, screen: Screen[None]) -> None:
        while isinstance(self.screen, ModalScreen):
            self.pop_screen()
        if len(self.screen_stack) == 1:
            self.push_screen(screen)
        else:
            self.switch_screen(screen)


def run_ui(request: Request | None) -> int:
    """With no request, it opens on the monitor if any session is running."""
    exit_on_signals()
    folders = Folders.of_user()
    running = _running(folders) if request is None else []
    app = ClaudeBoxApp(request, folders, running[0].id if running else None)
    app.run()
    _recall_running(app.folders)
    return app.return_code or 0


def exit_on_signals() -> None:
    """By default they end the process at once, and leave the terminal as the TUI has set it."""
    for number in (signal.SIGHUP, signal.SIGTERM):
        signal.signal(number, lambda number, _: sys.exit(128 + number))


def _running(folders: Folders) -> list[Record]:
    session_list = SessionList(folders)
    session_list.refresh()
    return session_list.running


def _recall_running(folders: Folders) -> None:
    if names := [record.name for record in _running(folders)]:
        say(f"still running: {', '.join(names)}", "To go back, run claude-box.")
