"""Starts a supervisor that outlives its caller's terminal and, where the host allows, a logout."""

import os
import shutil
from collections.abc import Sequence
from pathlib import Path

from claude_box.errors import BoxError
from claude_box.folders import Folders
from claude_box.host import systemd
from claude_box.launch import child_process
from claude_box.launch.blueprint import prepare
from claude_box.policy.mounts import untrusted_folders
from claude_box.policy.plan import Plan
from claude_box.progress import Progress, silent
from claude_box.session import supervisor
from claude_box.session.login_box import start_refresh
from claude_box.session.logout import logout_notes
from claude_box.store.record import Record

Launched = tuple[Record, tuple[str, ...]]
"""A new session's record, and the notes on its launch."""


def launch(
    plan: Plan,
    folders: Folders,
    *,
    attached: bool = False,
    progress: Progress = silent,
) -> Launched:
    """Start a session in a new process, and return once its box is made. Raises ClaudeBoxError.

    `attached` says that the user's terminal attaches at once, so a logout is not worth a note.
    """
    prefix = _scope_prefix(untrusted_folders(plan.mounts))
    record, notes = _start(prefix, plan, folders, progress)
    return record, notes if attached else (*notes, *logout_notes(record))


def _scope_prefix(untrusted: Sequence[Path]) -> list[str]:
    """Return a command that starts the supervisor in a systemd scope of its own, if that helps.

    The caller's cgroup may end when its terminal window closes. But if the caller is in a login
    session that survives a logout, the supervisor is safer there: a login session keeps the
    user's systemd manager running, and a scope does not.
    """
    if systemd.outlasts_scopes(os.getpid(), untrusted):
        return []
    manager = systemd.find_manager(untrusted)
    return manager.scope_command("claude-box supervisor") if manager else []


def _start(prefix: Sequence[str], plan: Plan, folders: Folders, progress: Progress) -> Launched:
    columns, lines = shutil.get_terminal_size()
    env = {**os.environ, "COLUMNS": str(columns), "LINES": str(lines)}
    try:
        with child_process.start(_supervise, plan, folders, prefix=prefix, env=env) as child:
            return child.result(lambda report: progress(*report))
    except child_process.NoResult as error:
        if prefix and child.process.returncode != 0:  # systemd made no scope.
            return _start([], plan, folders, progress)
        problem = "the session's supervisor ended before the box was made"
        raise BoxError(problem, *error.lines[1:]) from None


def _supervise(parent: child_process.Parent, plan: Plan, folders: Folders) -> Launched:
    """Run the session in the child process. The parent gets its result when the box is made."""
    if os.fork():  # The parent waits for the first process, which must not last for the session.
        os._exit(0)

    def started(record: Record, notes: Sequence[str]) -> None:
        parent.reply((record, tuple(notes)))  # Raises if the parent is gone, so nothing runs.
        log = os.open(record.faults, os.O_WRONLY | os.O_CREAT | os.O_APPEND, 0o600)
        for descriptor in (1, 2):
            os.dup2(log, descriptor)
        os.close(log)

    blueprint = prepare(plan, folders, os.environ)
    raise SystemExit(
        supervisor.run(
            blueprint,
            started,
            start_refresh=start_refresh,
            detached=True,
            progress=lambda *report: parent.progress(report),
        )
    )
