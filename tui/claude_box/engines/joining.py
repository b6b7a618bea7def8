"""Runs one more command in a bubblewrap box, under the confinement of the first.

A fork of the supervisor enters the box's namespaces, forks the command and waits for it. That
parent stays out of the box's cgroups: it looks large, so the kernel would kill it first when the
box runs out of memory. The command waits at a gate until the supervisor has moved it into them.
"""

import ctypes
import fcntl
import itertools
import os
import signal
import termios
from collections.abc import Mapping
from dataclasses import dataclass

from claude_box.engines import seccomp
from claude_box.engines.cgroups import Limiter
from claude_box.engines.children import ChildHandle, Handle, reset_signals, shell_status
from claude_box.engines.interface import Stdio
from claude_box.engines.namespaces import Namespaces, checked, libc
from claude_box.errors import EXIT_NO_BOX, BoxError

_SET_DUMPABLE, _SET_SECCOMP, _DROP_BOUNDING, _SET_NO_NEW_PRIVILEGES = 4, 22, 24, 38
_SECCOMP_FILTER = 2
_UNLIMITED = b"claude-box: no memory or pids limit on this command: it may not enter the cgroup\n"


class _Filter(ctypes.Structure):
    _fields_ = (("length", ctypes.c_ushort), ("instructions", ctypes.c_char_p))


@dataclass(frozen=True)
class Joined:
    """The command, and the parent that waits for it outside the box."""

    parent: ChildHandle
    command: Handle | None

    async def wait(self) -> int:
        return await self.parent.wait()

    def signal(self, number: int) -> None:
        if self.command:
            self.command.signal(number)


@dataclass(frozen=True)
class Joiner:
    namespaces: Namespaces
    limiter: Limiter
    env: Mapping[str, str]
    workdir: str

    def run(self, command: tuple[str, ...], stdio: Stdio) -> Joined:
        (reader, report), (gate, opener) = os.pipe(), os.pipe()
        with open(reader) as replies, open(opener, "wb", 0) as release:
            try:
                parent = self._fork_parent(command, stdio, report, gate)
            finally:
                os.close(report)
                os.close(gate)
            reply = replies.read()
            if not reply.isdigit():
                parent.reap()
                raise BoxError(f"cannot enter the box: {reply}")
            try:
                held = Handle(int(reply))
            except ProcessLookupError:
                return Joined(parent, None)
            try:
                if not self.limiter.move_in(held.pid):
                    os.write(stdio.stderr, _UNLIMITED)
                release.write(b"\n")
            except OSError as error:
                held.signal(signal.SIGKILL)
                parent.reap()
                raise BoxError(f"cannot enter the box: {error}") from None
        return Joined(parent, held)

    def _fork_parent(
        self, command: tuple[str, ...], stdio: Stdio, report: int, gate: int
    ) -> ChildHandle:
        """The parent writes the command's process id to `report`, or else what went wrong."""
        if (pid := os.fork()) == 0:
            try:
                reset_signals()
                os.setsid()
                self._confine()
                os._exit(self._fork_command(command, stdio, report, gate))
            except OSError as error:
                os.write(report, str(error).encode())
            finally:
                os._exit(EXIT_NO_BOX)
        return ChildHandle(pid)

    def _confine(self) -> None:
        self.namespaces.join("owner", "net", "ipc", "uts", "pid", "mnt", "user")
        # Until it runs the command, the child has a copy of the supervisor's memory.
        _prctl(_SET_DUMPABLE, 0)
        with open("/proc/sys/kernel/cap_last_cap", "rb") as last:
            for capability in range(int(last.read()) + 1):
                _prctl(_DROP_BOUNDING, capability)
        _prctl(_SET_NO_NEW_PRIVILEGES, 1)
        if program := seccomp.program():
            rules = _Filter(len(program) // seccomp.INSTRUCTION.size, program)
            _prctl(_SET_SECCOMP, _SECCOMP_FILTER, ctypes.addressof(rules))
        self.limiter.limit_processes(0)
        os.chdir(self.workdir)

    def _fork_command(self, command: tuple[str, ...], stdio: Stdio, report: int, gate: int) -> int:
        wanted = (stdio.stdin, stdio.stdout, stdio.stderr)
        for at, copy in enumerate([fcntl.fcntl(fd, fcntl.F_DUPFD, 3) for fd in wanted]):
            os.dup2(copy, at)
        kept = sorted((report, gate))
        for below, above in itertools.pairwise((2, *kept, os.sysconf("SC_OPEN_MAX"))):
            os.closerange(below + 1, above)
        if (pid := os.fork()) == 0:
            os.close(report)
            os.setsid()
            if stdio.terminal:
                fcntl.ioctl(0, termios.TIOCSCTTY, 0)
            if not os.read(gate, 1):  # The supervisor has gone.
                return EXIT_NO_BOX
            # The first program comes from the read-only system, never from a file of the box's.
            os.execve("/bin/sh", ["sh", "-c", 'exec "$@"', "claude-box", *command], self.env)
        os.write(report, str(pid).encode())
        os.closerange(0, kept[-1] + 1)
        return shell_status(os.waitpid(pid, 0)[1])


def _prctl(option: int, first: int, second: int = 0) -> None:
    checked(libc.prctl(option, *map(ctypes.c_ulong, (first, second, 0, 0))))
