"""Starts the login box, in which an agent logs in or refreshes its token.

A refresh replaces the refresh token, so only one login box runs at a time, under a lock. Its
supervisor is a process of its own, which finishes even if the session that needed it ends: a
refresh that is cut short can lose the login.
"""

import os
import subprocess
import sys
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, NoReturn

from claude_box.agents.interface import Login
from claude_box.agents.login_box import login_plan
from claude_box.agents.table import load_agent
from claude_box.errors import BoxError, ClaudeBoxError
from claude_box.folders import Folders
from claude_box.launch.blueprint import Blueprint, prepare
from claude_box.policy.mounts import untrusted_folders
from claude_box.policy.plan import Plan, Runs
from claude_box.session import supervisor
from claude_box.store.record import Record
from claude_box.store.sessions import Store
from claude_box.text import say

if TYPE_CHECKING:
    from claude_box.launch.child_process import Parent


def start_login_box(
    runs: Runs,
    like: Plan,
    folders: Folders,
    environ: Mapping[str, str],
    untrusted: Iterable[Path],
) -> subprocess.Popen[bytes]:
    """Start the login box. A login uses this process's terminal, and a refresh is silent."""
    from claude_box.launch import child_process  # Few sessions need a login box.

    child = child_process.start(
        _main,
        login_plan(like, runs, folders),
        folders,
        env={**environ, "PATH": trusted_path(environ.get("PATH", ""), untrusted)},
        shares_terminal=runs is Runs.LOGIN,
    )
    child.close()  # Its exit status is the result.
    return child.process


def start_refresh(blueprint: Blueprint) -> subprocess.Popen[bytes]:
    """Start the login box that refreshes the token of a running session."""
    plan = blueprint.plan
    untrusted = untrusted_folders(plan.mounts)
    return start_login_box(Runs.REFRESH, plan, blueprint.folders, blueprint.environ, untrusted)


def trusted_path(path: str, untrusted: Iterable[Path]) -> str:
    """Return PATH without the folders that are in `untrusted`, or that hold a symlink into it.

    The login box has no mounts, so nothing else keeps a program that another box planted from
    running on the host or beside the refresh token.
    """
    roots = tuple(untrusted)

    def is_trusted(entry: str) -> bool:
        try:
            links = [each.path for each in os.scandir(entry) if each.is_symlink()]
        except OSError:
            return False
        routes = (os.path.normpath(entry), *map(os.path.realpath, (entry, *links)))
        return not any(Path(route).is_relative_to(root) for route in routes for root in roots)

    return os.pathsep.join(filter(is_trusted, filter(os.path.isabs, path.split(os.pathsep))))


def _main(parent: "Parent", plan: Plan, folders: Folders) -> NoReturn:
    login = load_agent(plan.agent).login(folders)
    records: list[Record] = []

    def run_box() -> int:
        try:
            blueprint = prepare(plan, folders, os.environ)
            return supervisor.run(
                blueprint, lambda record, notes: records.append(record), start_refresh=start_refresh
            )
        finally:
            login.publish()

    try:
        if plan.runs is Runs.LOGIN:
            sys.exit(_log_in(login, run_box))
        if not _refresh(login, run_box):
            sys.exit(1)  # The box's record stays in `ls`, with the log.
        for record in records:
            Store(folders).remove(record)
        sys.exit(0)
    except ClaudeBoxError as error:
        say(*error.lines)
        sys.exit(error.exit_status)


def _log_in(login: Login, run_box: Callable[[], int]) -> int:
    try:
        with login.locked(wait=False):
            return run_box()
    except BlockingIOError:
        raise BoxError("another login, or a refresh, is under way", "Let it finish.") from None


def _refresh(login: Login, run_box: Callable[[], int]) -> bool:
    """Refresh the token if it is still due. False if that was tried and failed."""
    with login.locked():
        if (token := login.read()) is None or not token.is_due:  # Another session has done it.
            return True
        run_box()
        return (token := login.read()) is not None and not token.is_due
