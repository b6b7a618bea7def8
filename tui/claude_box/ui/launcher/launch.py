"""Starts the drafted session. What a launch lacks is offered, and made only on a yes."""

import asyncio
import os
import subprocess
import sys
from functools import partial
from typing import TYPE_CHECKING

from textual.app import ComposeResult
from textual.widgets import Static

from claude_box.claude.credentials import NoCredential
from claude_box.engines.choice import ImageMissing
from claude_box.errors import ClaudeBoxError
from claude_box.folders import Folders
from claude_box.policy.request import Request
from claude_box.session import daemon
from claude_box.session.login import trusted_path
from claude_box.session.planning import MountCollision, make_plan
from claude_box.session.store import Record
from claude_box.ui.dialogs import Confirm, Dialog
from claude_box.ui.launcher.draft import Draft
from claude_box.ui.launcher.report import Report

if TYPE_CHECKING:
    from claude_box.ui.app import ClaudeBoxApp


class Launching(Dialog[None]):
    """Takes the keys while the box is made, which cannot be called off."""

    def body(self) -> ComposeResult:
        yield Static("Making the box…")

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        return False

    def action_cancel(self) -> None:
        self.app.bell()


async def launch(app: "ClaudeBoxApp", draft: Draft, report: Report) -> None:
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
            fix = ["login"]
        except ImageMissing as error:
            cost = "Build it now? That downloads Debian's packages, and takes some minutes."
            offer = Confirm("No image yet", error.lines[0], "", cost, verb="Build")
            fix = ["build", "--engine", error.engine]
        except MountCollision as error:
            app.tell("Could not launch", *error.lines[:-1], "Select one, and press n to rename it.")
            return
        except ClaudeBoxError as error:
            app.tell("Could not launch", *error.lines)
            return
        if not await app.push_screen_wait(offer):
            return
        if not app.lend_terminal(partial(_run_command, draft, fix), f"Could not run {fix[0]}"):
            return
    app.open_monitor(record.id)
    if record.terminal and not draft.request.detach:
        app.attach(record, notes)


async def _start_behind_dialog(
    app: "ClaudeBoxApp", request: Request
) -> tuple[Record, tuple[str, ...]]:
    await app.push_screen(Launching("Launch"))
    try:
        return await asyncio.to_thread(_start, request, app.folders)
    finally:
        await app.pop_screen()


def _start(request: Request, folders: Folders) -> tuple[Record, tuple[str, ...]]:
    return daemon.launch(make_plan(request, folders, os.environ, terminal=True), folders)


def _run_command(draft: Draft, arguments: list[str]) -> bool:
    """One of claude-box's own, on the terminal. True if it worked."""
    mounted = [entry.mount.path.resolve() for entry in draft.entries]
    status = subprocess.call(
        [sys.executable, "-P", "-m", "claude_box", *arguments],
        cwd="/",
        env={**os.environ, "PATH": trusted_path(os.environ.get("PATH", ""), mounted)},
    )
    if status:
        print("Press enter to go back.", end=" ", flush=True)
        sys.stdin.readline()
    return status == 0
