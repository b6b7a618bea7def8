"""Real logins to the virtual machine that `.ci/vm` boots.

These tests reconfigure logind and kill the user's manager, so they are collected nowhere else.
"""

import contextlib
import os
import shlex
import subprocess
import time
from pathlib import Path

import pytest

from tests.support.engines import EngineMachine
from tests.support.machine import ORDINARY_USER

collect_ignore_glob = [] if os.environ.get("CLAUDE_BOX_TEST_VM") else ["test_*.py"]

LOGIND_SETTINGS = Path("/run/systemd/logind.conf.d/tests.conf")
PATIENCE = 300


def wait_until(condition):
    """Asks seldom: under emulation each question takes time from what it waits for."""
    deadline = time.monotonic() + PATIENCE
    while not condition():
        assert time.monotonic() < deadline, f"still false after {PATIENCE} s: {condition}"
        time.sleep(0.5)


def as_root(*command):
    return subprocess.run(command, capture_output=True, text=True, check=True).stdout.strip()


def is_stopped(unit):
    return as_root("systemctl", "show", "-P", "ActiveState", unit) in ("inactive", "failed")


class Login:
    """One ssh connection of the ordinary user, which is one logind session."""

    def __init__(self, machine, control):
        self._machine = machine
        # The tests have a network of their own, and sshd is in the guest's.
        self._ssh = ["nsenter", "--target=1", "--net", "ssh", f"{ORDINARY_USER}@localhost"]
        self._ssh += ["-S", control, "-oStrictHostKeyChecking=no", "-oLogLevel=error"]
        self._connection = subprocess.Popen([*self._ssh, "-MN"], stdin=subprocess.DEVNULL)
        wait_until(control.exists)
        self.id = self._finish("echo $XDG_SESSION_ID").stdout.strip()
        assert self.id

    def run(self, *args, through=()):
        """Run claude-box, with the login's own variables and the machine's scratch home."""
        machine = self._machine
        variables = [f"{name}={value}" for name, value in machine.env.items()]
        command = ["env", *variables, *through, *machine.program, *machine.arguments(*args)]
        return self._finish(shlex.join(command))

    def log_out(self):
        self._connection.terminate()
        self._connection.wait()

    def _finish(self, script):
        return subprocess.run(
            [*self._ssh, script],
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            timeout=PATIENCE,
        )


class Host:
    """The guest, as its administrator sees it."""

    def __init__(self, machine, folder):
        self.machine, self._folder, self._logins = machine, folder, []
        self._manager = f"user@{machine.uid}.service"

    def log_in(self):
        self._logins.append(Login(self.machine, self._folder / str(len(self._logins))))
        return self._logins[-1]

    def configure(self, *, linger=False, kill=False):
        # With no delay, all that a logout ends is ended at once.
        settings = f"[Login]\nUserStopDelaySec=0\nKillUserProcesses={kill}\n"
        LOGIND_SETTINGS.parent.mkdir(exist_ok=True)
        LOGIND_SETTINGS.write_text(settings)
        as_root("systemctl", "reload", "systemd-logind")
        if linger:
            as_root("loginctl", "enable-linger", ORDINARY_USER)

    def crash_manager(self):
        as_root("systemctl", "kill", "--signal=KILL", self._manager)
        self.wait_until_manager_stops()

    def wait_until_manager_stops(self):
        wait_until(lambda: is_stopped(self._manager))

    def wait_until_ended(self, login):
        """Until every process of the login is gone."""
        wait_until(lambda: is_stopped(f"session-{login.id}.scope"))

    def wait_until_abandoned(self, login):
        """Until logind has dealt with the logout, and left the login's processes running."""
        state = ("systemctl", "show", "-P", "SubState", f"session-{login.id}.scope")
        wait_until(lambda: as_root(*state) == "abandoned")

    def reset(self):
        """Leaves the user logged out, with no process."""
        for login in self._logins:
            login.log_out()
        as_root("loginctl", "disable-linger", ORDINARY_USER)
        uid = self.machine.uid
        as_root("systemctl", "stop", f"user-{uid}.slice", f"user-runtime-dir@{uid}.service")
        known = ("loginctl", "list-users", "--no-legend")
        wait_until(lambda: ORDINARY_USER not in as_root(*known))
        as_root("systemctl", "reset-failed")


@pytest.fixture(params=["bubblewrap-user", "podman-rootless"])
def host(request, tmp_path_factory):
    """Narrow it with `@pytest.mark.parametrize("host", [...], indirect=True)`."""
    # Not `machine_for`, whose trial would start podman for a user who is not logged in.
    with contextlib.closing(EngineMachine(request.param)) as machine:
        host = Host(machine, tmp_path_factory.mktemp("ssh"))
        host.configure()
        yield host
        host.reset()
