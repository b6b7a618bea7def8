"""Asks systemd for scopes, and tells whether a logout will end a process.

A scope is a cgroup that a service manager makes for processes that it did not start. Root's manager
is the system's. Any other user has one of their own, which stops at their last logout and ends its
scopes, unless the user lingers. A login's own scope lasts, unless logind is set to kill it.
"""

import contextlib
import json
import os
import pwd
import socket
import subprocess
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from claude_box.host.programs import find_program

ANSWER_SECONDS = 10

_RUN = Path("/run")
_LINGERING = Path("/var/lib/systemd/linger")
_SOCKET = "systemd/private"
_SYSTEMD = ("org.freedesktop.systemd1", "/org/freedesktop/systemd1")
_LOGIND = ("org.freedesktop.login1", "/org/freedesktop/login1")
# Without these, systemd may expand `$` in the command, and one process out of memory ends the rest.
_SINCE_SYSTEMD_254 = ("--expand-environment=no", "-p", "OOMPolicy=continue")


class Manager(NamedTuple):
    """A service manager that answers."""

    runtime: Path
    untrusted: tuple[Path, ...]

    def scope_command(self, description: str, properties: Sequence[str] = ()) -> list[str]:
        """Return the words that run a command in a new scope, or none if that cannot be done."""
        env, run = (find_program(name, self.untrusted) for name in ("env", "systemd-run"))
        if not (env and run):
            return []
        return [
            *(str(env), f"XDG_RUNTIME_DIR={self.runtime}", str(run), self._kind),
            *("--scope", "--quiet", "--collect"),
            # The default is the command line, and the journal would keep the prompt.
            f"--description={description}",
            *(_SINCE_SYSTEMD_254 if b"expand-environment" in run.read_bytes() else ()),
            *(word for each in properties for word in ("-p", each)),
        ]

    def attach(self, pid: int, scope: str) -> bool:
        """Have the manager move a process into a scope that has `Delegate`. Whether it did."""
        method = (*_SYSTEMD, f"{_SYSTEMD[0]}.Manager", "AttachProcessesToUnit")
        call = (self._kind, "call", *method, "ssau", scope, "", "1", str(pid))
        return _busctl(call, self.untrusted, {"XDG_RUNTIME_DIR": str(self.runtime)}) is not None

    @property
    def _kind(self) -> str:
        return "--system" if os.getuid() == 0 else "--user"


def find_manager(untrusted: Sequence[Path]) -> Manager | None:
    """The manager of this user's scopes, if there is one and it answers."""
    answering = (Manager(each, tuple(untrusted)) for each in _runtime_folders() if _answers(each))
    return next(answering, None)


def has_manager_socket() -> bool:
    """True also of a manager that has crashed or hangs."""
    return bool(_runtime_folders())


def is_manager_dead(untrusted: Sequence[Path]) -> bool:
    return has_manager_socket() and find_manager(untrusted) is None


def outlasts_scopes(pid: int, untrusted: Sequence[Path]) -> bool:
    """Whether a logout could end this process if it moved to a scope, and cannot where it is."""
    if _scopes_last() or f"/user@{os.getuid()}.service/" in _cgroups(pid):
        return False
    return not (_is_in_login(pid) and _kills_at_logout(untrusted))


def ends_at_logout(pid: int, untrusted: Sequence[Path]) -> bool:
    """Whether a logout ends this process, or the scopes that it has asked for."""
    if _is_in_login(pid):  # As long as it lasts, so does the user's manager.
        return _kills_at_logout(untrusted)
    return has_manager_socket() and not _scopes_last()


def _scopes_last() -> bool:
    return os.getuid() == 0 or (_LINGERING / _user()).exists()


def _runtime_folders() -> list[Path]:
    """Find the folders with a manager's socket. `sudo -u` and cron leave XDG_RUNTIME_DIR unset."""
    uid = os.getuid()
    named = Path(os.environ.get("XDG_RUNTIME_DIR", ""))
    folders = dict.fromkeys((named, _RUN / f"user/{uid}") if uid else (_RUN,))
    return [each for each in folders if each.is_absolute() and os.path.exists(each / _SOCKET)]


def _answers(runtime: Path) -> bool:
    """Opens a D-Bus handshake. A dead manager leaves its socket, and a hung one still accepts."""
    with socket.socket(socket.AF_UNIX) as connection, contextlib.suppress(OSError):
        connection.settimeout(ANSWER_SECONDS)
        connection.connect(str(runtime / _SOCKET))
        connection.sendall(b"\0AUTH\r\n")
        return bool(connection.recv(1))
    return False


def _cgroups(pid: int) -> str:
    try:
        return Path(f"/proc/{pid}/cgroup").read_text()
    except OSError:
        return ""


def _is_in_login(pid: int) -> bool:
    return f"/user-{os.getuid()}.slice/session-" in _cgroups(pid)


def _kills_at_logout(untrusted: Sequence[Path]) -> bool:
    """Follows the rules in logind.conf(5). If logind cannot be asked, the answer is no."""
    names = ("KillUserProcesses", "KillOnlyUsers", "KillExcludeUsers")
    call = ("--json=short", "get-property", *_LOGIND, f"{_LOGIND[0]}.Manager", *names)
    if not (said := _busctl(call, untrusted, {})):
        return False
    kills, only, excluded = (json.loads(line)["data"] for line in said.splitlines())
    user = _user()
    return user not in (excluded or ["root"]) and (user in only if only else bool(kills))


def _busctl(arguments: Sequence[str], untrusted: Sequence[Path], env: dict[str, str]) -> str | None:
    """Run busctl. Return its output, or None if it failed."""
    if program := find_program("busctl", untrusted):
        with contextlib.suppress(OSError, subprocess.SubprocessError):
            return subprocess.check_output(
                [program, *arguments],
                stdin=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                env=env,
                text=True,
                timeout=ANSWER_SECONDS,
            )
    return None


def _user() -> str:
    try:
        return pwd.getpwuid(os.getuid()).pw_name
    except KeyError:
        return str(os.getuid())
