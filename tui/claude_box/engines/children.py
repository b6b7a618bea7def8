"""Starting and following the host processes that a box is made of."""

import asyncio
import contextlib
import fcntl
import os
import select
import signal
from collections.abc import Callable, Sequence

_CATCHABLE = set(range(1, signal.SIGSYS + 1)) - {signal.SIGKILL, signal.SIGSTOP}


def start(command: Sequence[str], descriptors: Sequence[int]) -> int:
    """Run with no environment, in a new session, with just these descriptors as 0, 1, 2, ...

    The empty environment matters: bwrap stays as the box's pid 1, where /proc shows it.
    """
    for name in os.listdir("/proc/self/fd"):
        if int(name) > 2:  # Such as one that the user's shell left open.
            with contextlib.suppress(OSError):
                os.set_inheritable(int(name), False)
    copies = [fcntl.fcntl(fd, fcntl.F_DUPFD_CLOEXEC, len(descriptors)) for fd in descriptors]
    try:
        return os.posix_spawn(
            command[0],
            list(command),
            {},
            file_actions=[(os.POSIX_SPAWN_DUP2, fd, at) for at, fd in enumerate(copies)],
            setsid=True,
            setsigdef=_CATCHABLE,
            setsigmask=(),
        )
    finally:
        for copy in copies:
            os.close(copy)


def capture(
    command: Sequence[str], meanwhile: Callable[[], object] = lambda: None
) -> tuple[int, str]:
    """The exit status and all output of a short command."""
    reader, writer = os.pipe()
    with open(reader, errors="replace") as output, open(os.devnull) as nothing:
        try:
            pid = start(command, (nothing.fileno(), writer, writer))
        finally:
            os.close(writer)
        try:
            meanwhile()
        finally:
            text, status = output.read(), os.waitpid(pid, 0)[1]
    return shell_status(status), text.strip()


def reset_signals() -> None:
    """Restore the default handlers in a fork, where the supervisor's would wake its loop."""
    signal.set_wakeup_fd(-1)
    for number in _CATCHABLE:
        signal.signal(number, signal.SIG_DFL)


def shell_status(wait_status: int) -> int:
    code = os.waitstatus_to_exitcode(wait_status)
    return code if code >= 0 else 128 - code


class Handle:
    """Refers to a process by a pidfd, which unlike a process id is never reused."""

    def __init__(self, pid: int) -> None:
        self.pid = pid
        self._descriptor = os.pidfd_open(pid)

    def __del__(self) -> None:
        with contextlib.suppress(AttributeError):  # The process was already gone.
            os.close(self._descriptor)

    def fileno(self) -> int:
        """Readable once the process has ended."""
        return self._descriptor

    def has_ended(self) -> bool:
        poller = select.poll()
        poller.register(self, select.POLLIN)
        return bool(poller.poll(0))

    def signal(self, number: int) -> None:
        with contextlib.suppress(ProcessLookupError):
            signal.pidfd_send_signal(self._descriptor, number)


class ChildHandle(Handle):
    _status: int | None = None

    async def wait(self) -> int:
        loop, ended = asyncio.get_running_loop(), asyncio.Event()
        own = os.dup(self.fileno())
        loop.add_reader(own, ended.set)
        try:
            await ended.wait()
        finally:
            loop.remove_reader(own)
            os.close(own)
        return self.reap()

    def reap(self) -> int:
        if self._status is None:
            self._status = shell_status(os.waitpid(self.pid, 0)[1])
        return self._status
