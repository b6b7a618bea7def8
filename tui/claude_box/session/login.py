"""The login box: Claude Code with its login and nothing else, to log in or to refresh.

A refresh replaces the refresh token, so only one login box runs at a time, under a lock. A
session runs this module as a process of its own, which finishes even if the session ends: a
refresh that is cut short can lose the login.
"""

import contextlib
import fcntl
import os
import pickle
import sys
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path

from claude_box.claude.binary import PROGRAM
from claude_box.claude.login import CREDENTIALS, access_folder, login_folder, read_login
from claude_box.errors import ClaudeBoxError
from claude_box.folders import Folders, private_folder, write_atomically
from claude_box.policy.hosts import HostRule
from claude_box.policy.plan import Network, Plan

LOGIN_HOSTS = ("api.anthropic.com", "platform.claude.com")
LOG_IN = (PROGRAM, "auth", "login", "--claudeai")
REFRESH = (PROGRAM, "auth", "status")
"""It makes no model request, and refreshes a token that is in its last five minutes."""
REFRESH_TIMEOUT = 60.0


def login_plan(like: Plan, command: tuple[str, ...], *, terminal: bool) -> Plan:
    """With the engine and the way out to the network of another plan, and none of its access."""
    allow = tuple(HostRule(host, 443, origin="login") for host in LOGIN_HOSTS)
    return Plan(
        home=like.home,
        mounts=(),
        profile=like.profile,
        network=Network(allow=allow, hosts=like.network.hosts, ca_file=like.network.ca_file),
        limits=replace(like.limits, timeout=REFRESH_TIMEOUT if command == REFRESH else None),
        engine=like.engine,
        image=like.image,
        selinux_label=like.selinux_label,
        find_toolchains=False,
        command=command,
        terminal=terminal,
    )


def trusted_path(path: str, untrusted: Iterable[Path]) -> str:
    """PATH without the folders that are in `untrusted`, or that hold a symlink into it.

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
def locked(folders: Folders) -> Iterator[None]:
    with (private_folder(folders.state) / "login.lock").open("a") as file:
        fcntl.flock(file, fcntl.LOCK_EX)
        yield


def run_login_box(plan: Plan, folders: Folders) -> int:
    """Call with the lock held."""
    from claude_box.session import blueprint, supervisor

    try:
        return supervisor.run(blueprint.prepare(plan, folders, os.environ))
    finally:
        with contextlib.suppress(FileNotFoundError):
            (login_folder(folders) / CREDENTIALS).chmod(0o600)
        if access_folder(folders).exists():
            share_access_token(folders)


def share_access_token(folders: Folders) -> None:
    """Update the copy that boxes read under `--auth inside`. Call with the lock held."""
    copy = private_folder(access_folder(folders)) / CREDENTIALS
    if login := read_login(folders):
        write_atomically(copy, login.access_only(), sync=False)
    else:
        copy.unlink(missing_ok=True)


def refresh(plan: Plan, folders: Folders) -> None:
    with locked(folders):
        login = read_login(folders)
        if login and login.is_due:  # If not, another session has just done it.
            run_login_box(plan, folders)


if __name__ == "__main__":
    try:
        refresh(*pickle.load(sys.stdin.buffer))
    except ClaudeBoxError as error:
        sys.exit(error.lines[0])
