"""Starts the drafted session. What a launch lacks is offered, and made only on a yes."""

import asyncio
import os
import signal
import subprocess
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path

from textual.app import ComposeResult
from textual.widgets import Static

from claude_box.agents.claude.credentials import NoCredential
from claude_box.agents.claude.login import read_login
from claude_box.engines.choice import ImageMissing
from claude_box.errors import ClaudeBoxError
from claude_box.folders import Folders
from claude_box.launch.planning import make_plan
from claude_box.policy.plan import Plan
from claude_box.policy.request import Request
from claude_box.session import daemon
from claude_box.session.login_box import LOG_IN, start_login_box, trusted_path
from claude_box.store.sessions import Record
from claude_box.text import plain
from claude_box.ui.base import BaseApp
from claude_box.ui.dialogs import Confirm, Dialog
from claude_box.ui.launcher.advice import advice
from claude_box.ui.launcher.draft import Draft
from claude_box.ui.launcher.preflight.report import Report


class Launching(Dialog[None]):
    """Takes the keys while the box is made, which cannot be called off."""

    def body(self) -> ComposeResult:
        yield Static("Making the box…")

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        return False

    def action_cancel(self) -> None:
        self.app.bell()


async def launch(app: BaseApp, draft: Draft, report: Report) -> None:
    if report.failures:
        doubt = Confirm("The probed box differs from the plan", *report.failures, verb="Launch")
        if not await app.push_screen_wait(doubt):
            return
    while True:
        try:
            record, notes = await _start_behind_dialog(app, draft.request)
            break
        except NoCredential as error:
            offer = Confirm(error.lines[0], *error.lines[1:], "", "Log in now?", verb="Log in")
            fix = partial(_log_in, draft, app.folders)
        except ImageMissing as error:
            cost = "Build it now? That downloads Debian's packages, and takes some minutes."
            offer = Confirm("No image yet", error.lines[0], "", cost, verb="Build")
            fix = partial(_build, draft, error.engine)
        except ClaudeBoxError as error:
            app.tell("Could not launch", *advice(error))
            return
        if not await app.push_screen_wait(offer):
            return
        if not app.lend_terminal(partial(_attended, fix), "Could not launch"):
            return
    app.open_monitor(record.id)
    if record.terminal and not draft.request.detach:
        app.attach(record, notes)
    elif unseen := [note for note in notes if note not in report.notes]:
        app.notify("\n".join(map(plain, unseen)), severity="warning", timeout=15, markup=False)


async def _start_behind_dialog(app: BaseApp, request: Request) -> tuple[Record, tuple[str, ...]]:
    await app.push_screen(Launching("Launch"))
    try:
        return await asyncio.to_thread(_start, request, app.folders)
    finally:
        await app.pop_screen()


def _start(request: Request, folders: Folders) -> tuple[Record, tuple[str, ...]]:
    return daemon.launch(_plan(request, folders), folders)


def _plan(request: Request, folders: Folders) -> Plan:
    return make_plan(request, folders, os.environ, terminal=True)


def _log_in(draft: Draft, folders: Folders) -> int:
    """On the draft's engine, and by its way out to the network."""
    like = _plan(draft.request, folders)
    with start_login_box(LOG_IN, like, folders, os.environ, _projects(draft)) as process:
        status = process.wait()
    return status or int(read_login(folders) is None)  # An interrupted login ends with 0.


def _build(draft: Draft, engine: str) -> int:
    return subprocess.call(
        [sys.executable, "-P", "-m", "claude_box", "build", "--engine", engine],
        cwd="/",
        env={**os.environ, "PATH": trusted_path(os.environ.get("PATH", ""), _projects(draft))},
    )


def _projects(draft: Draft) -> list[Path]:
    """Folders that a box may have written: the draft's, and the one that the user is in."""
    mounted = [Path(entry.folder) for entry in draft.entries]
    return mounted if Path.home().resolve().is_relative_to(draft.here) else [*mounted, draft.here]


def _attended(work: Callable[[], int]) -> bool:
    """True if it worked. If not, what it printed stays until the user has read it."""
    usual = signal.signal(signal.SIGINT, lambda *_: None)  # The child gets it too, and clears up.
    try:
        status = work()
    finally:
        signal.signal(signal.SIGINT, usual)
    if status:
        print("Press enter to go back.", end=" ", flush=True)
        sys.stdin.readline()
    return status == 0
