"""Starts a supervisor that outlives its caller's terminal.

The plan and the reply cross a pipe between two copies of this program, so they are pickled.
"""

import os
import pickle
import sys
from collections.abc import Sequence

from claude_box.errors import BoxError, ClaudeBoxError
from claude_box.folders import Folders
from claude_box.policy.plan import Plan
from claude_box.session.store import Record


def launch(plan: Plan, folders: Folders) -> tuple[Record, tuple[str, ...]]:
    """Returns the record and the launch's notes once the box is made, or raises what it raised."""
    import shutil
    import subprocess

    columns, lines = shutil.get_terminal_size()
    # With -P and no working directory, no module in a workspace can be imported.
    done = subprocess.run(
        [sys.executable, "-P", "-m", __name__],
        input=pickle.dumps((plan, folders)),
        capture_output=True,
        cwd="/",
        env={**os.environ, "COLUMNS": str(columns), "LINES": str(lines)},
        start_new_session=True,
        check=False,
    )
    if not done.stdout:
        said = done.stderr.decode(errors="replace").splitlines()
        raise BoxError("the session's supervisor ended before the box was made", *said)
    reply: ClaudeBoxError | tuple[Record, tuple[str, ...]] = pickle.loads(done.stdout)
    if isinstance(reply, ClaudeBoxError):
        raise reply
    return reply


def _serve() -> None:
    from claude_box.session import supervisor
    from claude_box.session.blueprint import prepare

    plan, folders = pickle.load(sys.stdin.buffer)
    if os.fork():  # The caller is left no child to wait for.
        os._exit(0)

    def reply(value: object) -> None:
        sys.stdout.buffer.write(pickle.dumps(value))
        sys.stdout.buffer.flush()

    def started(record: Record, notes: Sequence[str]) -> None:
        reply((record, tuple(notes)))  # Fails if the caller is gone, and then nothing runs.
        flags = os.O_WRONLY | os.O_CREAT | os.O_APPEND
        log = os.open(record.faults, flags, 0o600)
        for descriptor in (1, 2):
            os.dup2(log, descriptor)
        os.close(log)

    try:
        supervisor.run(prepare(plan, folders, os.environ), started, detached=True)
    except ClaudeBoxError as error:
        reply(error)


if __name__ == "__main__":
    _serve()
