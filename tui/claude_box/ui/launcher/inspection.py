"""Runs the inspector in a child process, so that no scan or probe holds up a key."""

import asyncio
import contextlib
import pickle
import sys
from collections.abc import AsyncGenerator
from subprocess import DEVNULL, PIPE

from claude_box.folders import Folders
from claude_box.policy.request import Request
from claude_box.ui.launcher.report import Report, Stage

_GRACE_SECONDS = 5


async def inspect(request: Request, folders: Folders) -> AsyncGenerator[Report, None]:
    """Reports on this request, and on each change on disk, until the generator is closed."""
    # -P and the root as its folder: nothing in a workspace can be imported in place of a module.
    child = await asyncio.create_subprocess_exec(
        *(sys.executable, "-P", "-m", "claude_box.ui.launcher.inspector"),
        stdin=PIPE,
        stdout=PIPE,
        stderr=DEVNULL,
        cwd="/",
        start_new_session=True,
    )
    assert child.stdin and child.stdout
    try:
        child.stdin.write(pickle.dumps((request, folders)))
        with contextlib.suppress(asyncio.IncompleteReadError):
            while True:
                size = int.from_bytes(await child.stdout.readexactly(4))
                yield pickle.loads(await child.stdout.readexactly(size))
        lines = (f"the checks ended with status {await child.wait()}", "Press R to run them again.")
        yield Report(Stage.DONE, problem=lines)
    finally:
        # The end of its input tells it to clear up and go, as it does if the TUI is killed.
        child.stdin.close()
        try:
            await asyncio.wait_for(child.stdout.read(), _GRACE_SECONDS)
        except TimeoutError:
            child.kill()
        await child.wait()
