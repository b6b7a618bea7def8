"""Runs the preflight in a child process, so that no scan or probe holds up a key."""

import asyncio
import contextlib
import pickle
import sys
from collections.abc import AsyncGenerator
from subprocess import DEVNULL, PIPE, Popen, TimeoutExpired

from claude_box.folders import Folders
from claude_box.policy.request import Request
from claude_box.ui.launcher.preflight.report import Report, Stage

_GRACE_SECONDS = 5
_ENDED = ("the scan and the probes ended unexpectedly", "Press R to run them again.")


async def reports(request: Request, folders: Folders) -> AsyncGenerator[Report, None]:
    """Yields reports on this request, and on each change on disk, until the generator is closed."""
    loop, reader = asyncio.get_running_loop(), asyncio.StreamReader()
    # With -P and the root as its folder, nothing in a workspace can be imported as a module.
    child = Popen(
        (sys.executable, "-P", "-m", "claude_box.ui.launcher.preflight.worker"),
        stdin=PIPE,
        stdout=PIPE,
        stderr=DEVNULL,
        cwd="/",
        start_new_session=True,
    )
    with contextlib.ExitStack() as cleanup:
        cleanup.callback(loop.run_in_executor, None, _reap, child)
        # The end of its input tells it to clear up and go, as it does if the TUI is killed.
        writer, _ = await loop.connect_write_pipe(asyncio.Protocol, child.stdin)
        cleanup.callback(writer.close)
        pipe, _ = await loop.connect_read_pipe(
            lambda: asyncio.StreamReaderProtocol(reader), child.stdout
        )
        cleanup.callback(pipe.close)
        writer.write(pickle.dumps((request, folders)))
        with contextlib.suppress(asyncio.IncompleteReadError):
            while True:
                size = int.from_bytes(await reader.readexactly(4))
                yield pickle.loads(await reader.readexactly(size))
        yield Report(Stage.DONE, problem=_ENDED)


def _reap(child: Popen[bytes]) -> None:
    try:
        child.wait(_GRACE_SECONDS)
    except TimeoutExpired:
        child.kill()
        child.wait()
