"""The TUI: moves between the launcher and the monitor, and lends the terminal to a session."""

import os
import signal
from collections.abc import Iterable
from functools import partial
from typing import TYPE_CHECKING, ClassVar

from textual.app import App, SystemCommand
from textual.binding import Binding, BindingType
from textual.events import Click, Event, Key
from textual.screen import ModalScreen, Screen

from claude_box.folders import Folders
from claude_box.policy.request import Request
from claude_box.store.record import Record
from claude_box.store.status import needs_you
from claude_box.text import say
from claude_box.ui import theme
from claude_box.ui.base import BaseApp
from claude_box.ui.help import Help
from claude_box.ui.keys import clicked_key, spelled
from claude_box.ui.monitor.announcements import Announcer
from claude_box.ui.monitor.held import PREFIX, Held
from claude_box.ui.monitor.model.feed import Feed
from claude_box.ui.monitor.model.session_list import SessionList
from claude_box.ui.running import run_app

if TYPE_CHECKING:
    from claude_box.ui.monitor.screen import MonitorScreen


class ClaudeBoxApp(BaseApp):
    """Opens on the launcher, or on the monitor if `session` names one to select.

    With `tour`, the monitor has the demo's caption.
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
        Binding(
            "exclamation_mark",
            "next_in_need",
            show=False,
            tooltip="Go to the next session that needs you",
        ),
        Binding(
            PREFIX, "answer", show=False, tooltip="Answer the held connection: then y, a, A or x"
        ),
        Binding("q,ctrl+c", "quit", show=False, tooltip="Quit; sessions keep running"),
        Binding("ctrl+q", "quit", show=False, priority=True),
    ]

    def __init__(
        self,
        request: Request | None,
        folders: Folders,
        session: str | None = None,
        *,
        tour: bool = False,
        theme_name: str = "",
    ) -> None:
        colorless = "NO_COLOR" in os.environ
        # Without native ANSI colours, Textual answers NO_COLOR with shades of grey.
        super().__init__(ansi_color=colorless or None)
        self.folders = folders
        self._request = request
        self._session, self._tour = session, tour
        self._monitor: MonitorScreen | None = None
        self.feed = Feed(folders)
        self.held = Held(self, self.feed.session_list)
        self._announcer = Announcer(self, self._write)
        self.animation_level = "none"
        for ours in (theme.COLORLESS,) if colorless else (theme.DEFAULT, theme.LIGHT):
            self.register_theme(ours)
        chosen = theme_name or theme.chosen_theme(folders)
        initial = theme.COLORLESS if colorless else theme.DEFAULT
        # Assigning it would parse and apply every stylesheet a second time.
        self.set_reactive(App.theme, initial.name)
        self.stylesheet.set_variables(self.get_css_variables())
        if not colorless and chosen in self.available_themes:
            self.theme = chosen

    def on_mount(self) -> None:
        self.watch(self, "theme", partial(theme.remember_theme, self.folders), init=False)
        # A screen that is pushed while the app mounts is drawn twice before it shows.
        if self._session:
            self.call_later(self.open_monitor, self._session)
        else:
            self.call_later(self.open_launcher)
        self.feed.listeners.append(self._looked)
        self.screen_change_signal.subscribe(self, self._changed_screen)
        self.app_resume_signal.subscribe(self, self._came_back, immediate=True)
        self.call_later(self.run_worker, self.feed.run)

    async def on_event(self, event: Event) -> None:
        if not (isinstance(event, Key) and not event.is_forwarded and self.held.takes(event.key)):
            await super().on_event(event)

    def on_click(self, event: Click) -> None:
        if key := clicked_key(event):
            self.simulate_key(key)

    def open_launcher(self) -> None:
        """It keeps what was filled in while the monitor is open."""
        from claude_box.ui.launcher.screen import LauncherScreen

        if not self.is_screen_installed("launcher"):
            self.install_screen(LauncherScreen(self._request, self.folders), "launcher")
        self._monitor = None  # It holds the events of the sessions that it showed.
        self._show(self.get_screen("launcher"))

    def open_monitor(self, session_id: str | None = None) -> None:
        from claude_box.ui.monitor.screen import MonitorScreen

        self._monitor = MonitorScreen(
            self.folders, self.feed, self.held, session_id, tour=self._tour
        )
        self._show(self._monitor)

    def on_new_session(self) -> None:
        self.open_launcher()

    def action_next_in_need(self) -> None:
        waiting = [each.id for each in self.feed.session_list.records if needs_you(each)]
        if not waiting:
            self.notify("No session needs you.")
        elif (monitor := self._monitor) is not None and monitor is self.screen:
            here = monitor.record.id if monitor.record else None
            monitor.select(
                waiting[(waiting.index(here) + 1) % len(waiting) if here in waiting else 0]
            )
        else:
            self.open_monitor(waiting[0])

    def action_answer(self) -> None:
        """`on_event` takes the key itself while a connection is held."""
        if not self.held.takes(PREFIX):
            self.notify("No connection is held.")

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
        switch = "on" if self._announcer.is_quiet else "off"
        toggle = partial(self.carry_out, "Could not save that", self._announcer.toggle)
        yield SystemCommand(f"Turn the bell and desktop notifications {switch}", "", toggle)

    def _looked(self, has_changed: bool) -> None:
        self._announcer.update(self.feed.session_list.by_id)
        if has_changed or self.held.target:
            self.held.update()

    def _changed_screen(self, _: object) -> None:
        self.held.unsettle()  # A second `y` for a dialog must not allow a host.
        self.call_after_refresh(self.held.update)

    def _came_back(self, _: object) -> None:
        """The attached terminal has told the user what happened meanwhile."""
        self.held.unsettle()
        self._announcer.forget()
        self.feed.look()

    def _write(self, text: str) -> None:
        if self._driver and not self.is_headless:
            self._driver.write(text)

    def _show(self, screen: Screen[None]) -> None:
        while isinstance(self.screen, ModalScreen):
            self.pop_screen()
        if len(self.screen_stack) == 1:
            self.push_screen(screen)
        else:
            self.switch_screen(screen)


def run_ui(request: Request | None) -> int:
    """With no request, it opens on the monitor if any session is running."""
    folders = Folders.of_user()
    running = _running(folders) if request is None else []
    app = ClaudeBoxApp(
        request, folders, running[0].id if running else None, theme_name=theme.first_theme(folders)
    )
    status = run_app(app)
    if status != 128 + signal.SIGHUP:  # The terminal has gone.
        _recall_running(app.folders)
    return status


def _running(folders: Folders) -> list[Record]:
    session_list = SessionList(folders)
    session_list.refresh()
    return session_list.running


def _recall_running(folders: Folders) -> None:
    if names := [record.name for record in _running(folders)]:
        say(f"still running: {', '.join(names)}", "To go back, run claude-box.")
