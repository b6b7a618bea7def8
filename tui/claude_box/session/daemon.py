"""Starts a supervisor that outlives its caller's terminal and, where the host allows, the logout.

The plan and the reply cross a pipe between two copies of this program, so they are pickled.
"""

import os
import pickle
import shutil
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path

from claude_box.errors import BoxError, ClaudeBoxError
from claude_box.folders import Folders
from claude_box.host import systemd
from claude_box.policy.mounts import untrusted_folders
from claude_box.policy.plan import Plan
from claude_box.store.sessions import Record

_ENDS_AT_LOGOUT = (
    "this session will end when you log out. To keep sessions running: loginctl enable-linger"
)


def launch(
    plan: Plan, folders: Folders, *, attached: bool = False
) -> tuple[Record, tuple[str, ...]]:
    """Returns the record and the launch's notes once the box is made, or raises what it raised.

    `attached` says that the user's terminal attaches at once, so a logout is not worth a note.
    """
    untrusted = untrusted_folders(plan.mounts)
    prefix = _scope_prefix(untrusted)
    done = _start(prefix, plan, folders)
    if prefix and done.returncode != 0 and not done.stdout:  # systemd made no scope.
        done = _start([], plan, folders)
    if not done.stdout:
        said = done.stderr.decode(errors="replace").splitlines()
        raise BoxError("the session's supervisor ended before the box was made", *said)
    reply: ClaudeBoxError | tuple[Record, tuple[str, ...]] = pickle.loads(done.stdout)
    if isinstance(reply, ClaudeBoxError):
        raise reply
    record, notes = reply
    return record, notes if attached else (*notes, *logout_notes(record))


def logout_notes(record: Record) -> tuple[str, ...]:
    """What to tell a user who leaves this session running."""
    untrusted = [Path(mount.host) for mount in record.mounts]
    ends = record.pid is not None and systemd.ends_at_logout(record.pid, untrusted)
    return (_ENDS_AT_LOGOUT,) if ends else ()


def _scope_prefix(untrusted: Sequence[Path]) -> list[str]:
    """Takes the supervisor out of its caller's cgroup, which may end with a terminal's window.

    It stays in a login that lasts: that keeps the user's manager running, and a scope does not.
    """
    if systemd.outlasts_scopes(os.getpid(), untrusted):
        return []
    manager = systemd.find_manager(untrusted)
    return manager.scope_command("claude-box supervisor") if manager else []


def _start(
    prefix: Sequence[str], plan: Plan, folders: Folders
) -> subprocess.CompletedProcess[bytes]:
    columns, lines = shutil.get_terminal_size()
    # With -P and no working directory, no module in a workspace can be imported.
    return subprocess.run(
        [*prefix, sys.executable, "-P", "-m", __name__],
        input=pickle.dumps((plan, folders)),
        capture_output=True,
        cwd="/",
        env={**os.environ, "COLUMNS": str(columns), "LINES": str(lines)},
        start_new_session=True,
        check=False,
    )


def _serve() -> None:
    from claude_box.launch.blueprint import prepare
    from claude_box.session import supervisor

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
