"""A scratch account on small disks of its own, and the checks that every round ends with."""

import contextlib
import ctypes
import os
import signal
import subprocess
import time
from pathlib import Path

from tests.bench.processes import family
from tests.support.machine import Machine

_CLONE_NEWNS, _PR_SET_CHILD_SUBREAPER = 0x20000, 36
_ROOMY = "size=512m,nr_inodes=200k"
_PATIENCE = 60


class Fault(Exception):
    """claude-box has broken an invariant."""


def require(condition, problem):
    if not condition:
        raise Fault(problem)


def enter_own_mounts():
    """What this process mounts from now on goes with it. Only root has any small disks."""
    if os.getuid() != 0:
        return
    if ctypes.CDLL(None, use_errno=True).unshare(_CLONE_NEWNS):
        raise OSError(ctypes.get_errno(), "cannot make a mount namespace")
    subprocess.run(["mount", "--make-rprivate", "/"], check=True)


def descendants():
    """Every process that this one has started, at any remove, and that has not ended."""
    with contextlib.suppress(OSError):
        return [pid for pid in family(os.getpid())[1:] if state_of(pid) not in "ZX"]
    return descendants()  # One ended while it was being read.


def state_of(pid):
    return _read(pid, "stat").rpartition(") ")[2][:1] or "X"


def command_of(pid):
    return _read(pid, "cmdline").replace("\0", " ")


def has_loaded(pid, library):
    return library in _read(pid, "maps")


def _read(pid, name):
    try:
        return Path(f"/proc/{pid}/{name}").read_text(errors="replace")
    except (FileNotFoundError, ProcessLookupError, PermissionError):
        return ""


class Disk:
    def __init__(self, folder, machine):
        self.folder = folder
        options = f"{_ROOMY},uid={machine.uid},gid={machine.gid},mode=700"
        subprocess.run(["mount", "-t", "tmpfs", "-o", options, "small", folder], check=True)

    def leave_bytes(self, count):
        disk = os.statvfs(self.folder)
        self._remount(f"size={(disk.f_blocks - disk.f_bfree) * disk.f_frsize + count}")

    def leave_files(self, count):
        disk = os.statvfs(self.folder)
        self._remount(f"nr_inodes={disk.f_files - disk.f_ffree + count}")

    def make_room(self):
        self._remount(_ROOMY)

    def close(self):
        subprocess.run(["umount", "--lazy", self.folder], check=True)

    def _remount(self, options):
        subprocess.run(["mount", "-o", f"remount,{options}", self.folder], check=True)


class Host:
    """One process has one at a time, since all of the process's descendants count as its own."""

    def __init__(self, user):
        ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)  # Orphans stay in sight.
        self.machine = machine = Machine(user)
        self.project = machine.folder("work/shop")
        self.disks = {}
        if os.getuid() == 0:
            self.project.rmdir()
            folders = {"state": machine.folder(machine.state), "workspace": self.project.parent}
            self.disks = {name: Disk(folder, machine) for name, folder in folders.items()}
            machine.folder(self.project)
        machine.write(".gitconfig", "[user]\nname=Ada\nemail=ada@example.org\n[gc]\nauto=0\n")

    def start(self, *arguments):
        return self.machine.spawn(*arguments, cwd=self.project, stdin=subprocess.DEVNULL)

    def finish(self, command):
        """Wait for the command and for all that it has started. Returns what it said."""
        try:
            said = command.communicate(timeout=_PATIENCE)[1]
        except subprocess.TimeoutExpired:
            raise Fault(f"the command hangs: {self._running()}") from None
        deadline = time.monotonic() + _PATIENCE
        while descendants():
            require(time.monotonic() < deadline, f"processes are left: {self._running()}")
            time.sleep(0.005)
        self._reap()
        logs = self.machine.state.glob("sessions/*/supervisor.log")
        for text in (said, *map(Path.read_text, logs)):
            require("Traceback" not in text, f"a traceback:\n{text}")
        return said

    def run(self, *arguments):
        """Run a command that has to succeed."""
        command = self.start(*arguments)
        said = self.finish(command)
        require(command.returncode == 0, f"`{' '.join(arguments[:3])}` fails afterwards: {said}")
        return said

    def git(self, script):
        done = self.machine.shell(script, check=False, cwd=self.project)
        require(done.returncode == 0, f"`{script}` fails: {done.stderr}")
        return done.stdout

    def close(self):
        for pid in descendants():
            with contextlib.suppress(ProcessLookupError):
                os.kill(pid, signal.SIGKILL)
        for disk in self.disks.values():
            disk.close()
        self.machine.close()
        self._reap()

    def _running(self):
        return [f"{state_of(pid)} {command_of(pid)[-120:]}" for pid in descendants()]

    def _reap(self):
        with contextlib.suppress(ChildProcessError):
            while os.waitpid(-1, os.WNOHANG)[0]:
                pass
