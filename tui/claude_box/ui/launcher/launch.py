"""Starts the drafted session. What a launch lacks is offered, and made only on a yes."""

import asyncio
import os
import signal
import subprocess
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path

from claude_box.agents.errors import NoCredential
from claude_box.agents.table import agent_flags, load_agent
from claude_box.engines.choice import ImageMissing
from claude_box.errors import ClaudeBoxError
from claude_box.folders import Folders
from claude_box.launch import sharing
from claude_box.launch.last_launch import remember_launch
from claude_box.launch.planning import make_plan
from claude_box.launch.retry import with_offers
from claude_box.policy.plan import Plan, Runs
from claude_box.policy.profile import Snapshot
from claude_box.policy.request import Request
from claude_box.progress import in_words
from claude_box.session import daemon, unrecorded
from claude_box.session.login_box import start_login_box, trusted_path
from claude_box.session.unrecorded import NoSnapshot
from claude_box.terminal.signals import handling
from claude_box.text import plain
from claude_box.ui.base import BaseApp
from claude_box.ui.dialogs import Busy, Confirm
from claude_box.ui.launcher.draft import Draft
from claude_box.ui.launcher.preflight.advice import advice
from claude_box.ui.launcher.preflight.report import Report
from claude_box.ui.prompts import Choice, Choose, Menu


async def launch(app: BaseApp, draft: Draft, report: Report, started: Callable[[], None]) -> None:
    """`started` is called once the session runs, before the screen changes."""
    if report.failures:
        doubt = Confirm("The probed box differs from the plan", *report.failures, verb="Launch")
        if not await app.push_screen_wait(doubt):
            return
    try:
        chosen = await _beside_open_conversation(app, draft)
        if chosen is None or (chosen := await _beside_other_agents(app, chosen)) is None:
            return
        record, notes = await with_offers(
            partial(_start, app, chosen),
            build=partial(_offer_build, app, draft),
            log_in=partial(_offer_login, app, draft),
        )
    except (ImageMissing, NoCredential, NoSnapshot):  # The user has seen it, in the offer.
        return
    except ClaudeBoxError as error:
        app.tell("Could not launch", *advice(error))
        return
    started()
    app.open_monitor(record.id)
    if record.terminal and not draft.request.detach:
        app.attach(record, notes)
    elif unseen := [note for note in notes if note not in report.notes]:
        app.notify("\n".join(map(plain, unseen)), severity="warning", timeout=15, markup=False)


async def _offer_build(app: BaseApp, draft: Draft, error: ImageMissing) -> bool:
    cost = "Build it now? That downloads Debian's packages, and takes some minutes."
    offer = Confirm("No image yet", error.lines[0], "", cost, verb="Build")
    return await _offer(app, offer, partial(_build, draft, error.engine))


async def _offer_login(app: BaseApp, draft: Draft, error: NoCredential) -> bool:
    offer = Confirm(error.lines[0], *error.lines[1:], "", "Log in now?", verb="Log in")
    return await _offer(app, offer, partial(_log_in, draft, app.folders))


async def _offer(app: BaseApp, question: Confirm, work: Callable[[], int]) -> bool:
    if not await app.push_screen_wait(question):
        return False
    return bool(app.lend_terminal(partial(_attended, work), "Could not launch"))


async def _beside_open_conversation(app: BaseApp, draft: Draft) -> Draft | None:
    """Offer a fork if a running session has the conversation. None calls the launch off."""
    plan = await asyncio.to_thread(_plan, draft.request, app.folders)
    if (warning := await asyncio.to_thread(sharing.already_open, plan, app.folders)) is None:
        return draft
    choices = (
        Choice(draft.forking(), "Start from a copy of it", "the two go on separately"),
        Choice(draft, "Open it anyway", "both agents write to one conversation"),
    )
    can_fork = agent_flags(plan.agent).has("--fork-session")
    menu = Menu(choices if can_fork else choices[1:], [warning])
    return await app.push_screen_wait(Choose("That conversation is running", lambda: menu))


async def _beside_other_agents(app: BaseApp, draft: Draft) -> Draft | None:
    """Offer a copy if an agent is already working in place there. None calls the launch off."""
    plan = await asyncio.to_thread(_plan, draft.request, app.folders)
    remember_launch(draft.request, plan, app.folders)
    others = await asyncio.to_thread(sharing.agents_in_place, plan, app.folders)
    if not others:
        return draft
    choices = (
        Choice(draft.copying(True), "Give this one a copy", "you apply its work afterwards"),
        Choice(draft, "Share the folder", "their changes are mixed in diff and undo"),
    )
    menu = Menu(choices, [sharing.warning(plan, others)])
    return await app.push_screen_wait(Choose("Another agent is working here", lambda: menu))


async def _start(app: BaseApp, draft: Draft) -> daemon.Launched:
    try:
        return await _start_behind_dialog(app, draft.request)
    except NoSnapshot as error:
        question = Confirm("No snapshot", *error.lines, "", unrecorded.QUESTION, verb="Start")
        if not await app.push_screen_wait(question):
            raise
    return await _start_behind_dialog(app, draft.with_flags(snapshot=Snapshot.NEVER).request)


async def _start_behind_dialog(app: BaseApp, request: Request) -> daemon.Launched:
    busy, loop = Busy("Launch", "Making the box…"), asyncio.get_running_loop()

    def progress(doing: str, done: int, total: int | None) -> None:
        loop.call_soon_threadsafe(busy.say, f"Making the box… {in_words(doing, done, total)}")

    def start() -> daemon.Launched:
        return daemon.launch(_plan(request, app.folders), app.folders, progress=progress)

    await app.push_screen(busy)
    try:
        return await asyncio.to_thread(start)
    finally:
        await app.pop_screen()


def _plan(request: Request, folders: Folders) -> Plan:
    return make_plan(request, folders, os.environ, terminal=True)


def _log_in(draft: Draft, folders: Folders) -> int:
    """Log in, with the draft's engine and network settings."""
    like = _plan(draft.request, folders)
    with start_login_box(Runs.LOGIN, like, folders, os.environ, _projects(draft)) as process:
        status = process.wait()
    # An interrupted login ends with 0.
    return status or int(load_agent(like.agent).login(folders).read() is None)


def _build(draft: Draft, engine: str) -> int:
    return subprocess.call(
        [sys.executable, "-P", "-m", "claude_box", "build", "--engine", engine],
        cwd="/",
        env={**os.environ, "PATH": trusted_path(os.environ.get("PATH", ""), _projects(draft))},
    )


def _projects(draft: Draft) -> list[Path]:
    """Return the folders that a box may have written: the draft's, and the current one."""
    mounted = [Path(entry.folder) for entry in draft.entries]
    return mounted if Path.home().resolve().is_relative_to(draft.here) else [*mounted, draft.here]


def _attended(work: Callable[[], int]) -> bool:
    """Run `work` and return whether it succeeded. After a failure, wait for Enter."""
    with handling({signal.SIGINT: lambda *_: None}):  # The child gets it too, and clears up.
        status = work()
    if status:
        print("Press enter to go back.", end=" ", flush=True)
        sys.stdin.readline()
    return status == 0
