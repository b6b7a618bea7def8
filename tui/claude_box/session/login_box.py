"""The login box: Claude Code with its login and nothing else, to log in or to refresh.

A refresh replaces the refresh token, so only one login box runs at a time, under a lock. Its
supervisor is a process of its own, which finishes even if the session that
needed it ends: a refresh that is cut short can lose the login.
"""

import contextlib
import fcntl
import os
import subprocess
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping
from pathlib import Path
from typing import NoReturn

from claude_box.agents.claude.binary import PROGRAM
from claude_box.agents.claude.login import CREDENTIALS, access_folder, login_folder, read_login
from claude_box.errors import BoxError, ClaudeBoxError
from claude_box.folders import Folders, private_folder, write_atomically
from claude_box.launch import child_process
from claude_box.launch.blueprint import prepare
from claude_box.policy.hosts import HostRule
from claude_box.policy.plan import Network, Plan
from claude_box.session import supervisor
from claude_box.store.sessions import Record, Store
from claude_box.text import say

LOGIN_HOSTS = ("api.anthropic.com", "platform.claude.com")
LOG_IN = (PROGRAM, "auth", "login")
"""It prints a link and reads a line, so it needs no terminal of its own."""
REFRESH = (PROGRAM, "--no-session-persistence", "--print", "refresh")
"""Claude Code has no command for it, but refreshes a token that is due before any model request."""
_NO_MODEL = {"ANTHROPIC_BASE_URL": "http://127.0.0.1:9", "CLAUDE_CODE_MAX_RETRIES": "0"}
"""A closed port on the box's own loopback, so that the request itself goes nowhere."""
REFRESH_TIMEOUT = 60.0


def start_login_box(
    command: tuple[str, ...],
    like: Plan,
    folders: Folders,
    environ: Mapping[str, str],
    untrusted: Iterable[Path],
) -> subprocess.Popen[bytes]:
    """Start the login box. A login uses this process's terminal, and a refresh is silent."""
    child = child_process.start(
        _supervise,
        _login_plan(like, command),
        folders,
        env={**environ, "PATH": trusted_path(environ.get("PATH", ""), untrusted)},
        shares_terminal=command != REFRESH,
    )
    child.close()  # Its exit status is the result.
    return child.process


def _login_plan(like: Plan, command: tuple[str, ...]) -> Plan:
    """Return a plan with no mounts, and with the engine, hosts and CA file of `like`."""
    allow = tuple(HostRule(host, 443, origin="login") for host in LOGIN_HOSTS)
    return Plan(
        home=like.home,
        mounts=(),
        profile=like.profile,
        network=Network(allow=allow, hosts=like.network.hosts, ca_file=like.network.ca_file),
        limits=like.limits._replace(timeout=REFRESH_TIMEOUT if command == REFRESH else None),
        engine=like.engine,
        image=like.image,
        selinux_label=like.selinux_label,
        find_toolchains=False,
        env=_NO_MODEL if command == REFRESH else {},
        command=command,
    )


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


@contextlib.contextmanager
def locked(folders: Folders, *, wait: bool = True) -> Iterator[None]:
    """Hold the login lock. Without `wait`, raises BlockingIOError if another process has it."""
    with (private_folder(folders.state) / "login.lock").open("a") as file:
        fcntl.flock(file, fcntl.LOCK_EX | (0 if wait else fcntl.LOCK_NB))
        yield


def share_access_token(folders: Folders) -> None:
    """Update the copy that boxes read under `--auth inside`. Call with the lock held."""
    copy = private_folder(access_folder(folders)) / CREDENTIALS
    login = read_login(folders)
    if login is None:
        copy.unlink(missing_ok=True)
    elif not copy.exists() or copy.read_bytes() != login.access_only():
        write_atomically(copy, login.access_only(), sync=False)


def _refresh(plan: Plan, folders: Folders) -> int:
    with locked(folders):
        login = read_login(folders)
        if login is None or not login.is_due:  # Another session has just done it.
            return 0
        records: list[Record] = []
        _run(plan, folders, records.append)
        if (login := read_login(folders)) is None or login.is_due:
            return 1  # Its record stays in `ls`, with the log.
        Store(folders).remove(records[0])
        return 0


def _log_in(plan: Plan, folders: Folders) -> int:
    try:
        with locked(folders, wait=False):
            return _run(plan, folders, lambda record: None)
    except BlockingIOError:
        raise BoxError("another login, or a refresh, is under way", "Let it finish.") from None


def _run(plan: Plan, folders: Folders, started: Callable[[Record], None]) -> int:
    try:
        blueprint = prepare(plan, folders, os.environ)
        return supervisor.run(blueprint, lambda record, notes: started(record))
    finally:
        with contextlib.suppress(FileNotFoundError):
            (login_folder(folders) / CREDENTIALS).chmod(0o600)
        share_access_token(folders)


def _supervise(parent: child_process.Parent, plan: Plan, folders: Folders) -> NoReturn:
    try:
        sys.exit((_refresh if plan.command == REFRESH else _log_in)(plan, folders))
    except ClaudeBoxError as error:
        say(*error.lines)
        sys.exit(error.exit_status)
