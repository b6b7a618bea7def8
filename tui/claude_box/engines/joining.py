"""Runs one more command in a bubblewrap box, under the confinement of the first."""

import ctypes
import fcntl
import os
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
        reader, writer = os.pipe()
        if (pid := os.fork()) == 0:
            try:
                reset_signals()
                os.setsid()
                if not self.limiter.enter_cgroups():
                    os.write(stdio.stderr, _UNLIMITED)
                self._confine()
                os._exit(self._fork_command(command, stdio, writer))
            except OSError as error:
                os.write(writer, str(error).encode())
            finally:
                os._exit(EXIT_NO_BOX)
        os.close(writer)
        parent = ChildHandle(pid)
        with open(reader) as pipe:
            reply = pipe.read()
        if not reply.isdigit():
            parent.reap()
            raise BoxError(f"cannot enter the box: {reply}")
        try:
            return Joined(parent, Handle(int(reply)))
        except ProcessLookupError:
            return Joined(parent, None)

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

    def _fork_command(self, command: tuple[str, ...], stdio: Stdio, report: int) -> int:
        wanted = (stdio.stdin, stdio.stdout, stdio.stderr)
        for at, copy in enumerate([fcntl.fcntl(fd, fcntl.F_DUPFD, 3) for fd in wanted]):
            os.dup2(copy, at)
        os.closerange(3, report)
        os.closerange(report + 1, os.sysconf("SC_OPEN_MAX"))
        if (pid := os.fork()) == 0:
            os.close(report)
            os.setsid()
            if stdio.terminal:
                fcntl.ioctl(0, termios.TIOCSCTTY, 0)
            # The first program comes from the read-only system, never from a file of the box's.
            os.execve("/bin/sh", ["sh", "-c", 'exec "$@"', "claude-box", *command], self.env)
        os.write(report, str(pid).encode())
        os.closerange(0, report + 1)
        return shell_status(os.waitpid(pid, 0)[1])


def _prctl(option: int, first: int, second: int = 0) -> None:
    checked(libc.prctl(option, *map(ctypes.c_ulong, (first, second, 0, 0))))
