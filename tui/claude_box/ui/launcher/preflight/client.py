"""Runs the preflight in a child process, so that no scan or probe holds up a key."""

import asyncio
from collections.abc import AsyncGenerator
from subprocess import Popen, TimeoutExpired

from claude_box.folders import Folders
from claude_box.launch import child_process
from claude_box.policy.request import Request
from claude_box.ui.launcher.preflight.report import RECHECK, Report, Stage

_GRACE_SECONDS = 5
_ENDED = ("the scan and the probes ended unexpectedly", RECHECK)


async def reports(request: Request, folders: Folders) -> AsyncGenerator[Report, None]:
    """Yields reports on this request, and on each change on disk, until the generator is closed."""
    loop = asyncio.get_running_loop()
    child = child_process.start(_preflight, request, folders)
    try:
        async for report in child.progress():
            yield report
    except child_process.NoResult:
        yield Report(Stage.DONE, problem=_ENDED)
    finally:
        child.close()  # This tells it to clear up and go, as it does if the TUI is killed.
        loop.run_in_executor(None, _reap, child.process)


def _preflight(parent: child_process.Parent, request: Request, folders: Folders) -> None:
    """Runs in the child, which alone imports the guards and engines."""
    from claude_box.ui.launcher.preflight.worker import run_preflight

    run_preflight(parent, request, folders)


def _reap(child: Popen[bytes]) -> None:
    try:
        child.wait(_GRACE_SECONDS)
    except TimeoutExpired:
        child.kill()
        child.wait()
