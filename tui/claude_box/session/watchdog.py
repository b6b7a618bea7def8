"""A second process that pauses the box while the supervisor cannot guard it.

A process cannot catch SIGSTOP, and cannot notice that its own event loop hangs. The watchdog is a
fork of the supervisor that notices both.

    state      event                                          action          next state
    watching   the supervisor is stopped, or its beat ceases  pause the box   paused
    watching   STANDBY: the supervisor pauses the box itself                  standby
    standby    the next beat                                                  watching
    paused     RESUME: the guards are right again             resume the box  watching
    any        the supervisor has died                        delete files    (exits)
"""

import asyncio
import contextlib
import os
import select
import signal
import socket
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NoReturn

from claude_box.engines.interface import Box
from claude_box.errors import BoxError
from claude_box.guards.guard_set import GuardSet
from claude_box.store.folder_lock import delete_folder

CHECK_SECONDS = 0.1
"""How often the watchdog looks whether the supervisor is stopped."""
BEAT_SECONDS = 1.0
HANG_SECONDS = 3.0
"""With no beat for this long, the supervisor's event loop counts as hung."""

_BEAT, _STANDBY, _RESUME = b"b", b"s", b"r"
_STOPPED, _HUNG = b"T", b"H"
_CAUSES = {_STOPPED: "was stopped by a signal", _HUNG: "did not respond"}
_RESUME_SECONDS = 30.0
_SHARED = ("pipe:", "socket:", "/dev/", "anon_inode:inotify", "anon_inode:[eventpoll]")


class Watchdog:
    """The supervisor's end. Create it before the supervisor starts any thread."""

    def __init__(
        self,
        box: Box,
        temporary: Sequence[Path],
        guard_set: GuardSet,
        alert: Callable[[str, str], None],
    ) -> None:
        """The `temporary` folders are deleted if the supervisor is killed."""
        self._guard_set, self._alert = guard_set, alert
        self._retry: asyncio.TimerHandle | None = None
        self._reported: set[bytes] = set()
        self._socket, theirs = socket.socketpair()
        supervisor = os.getpid()
        with theirs:
            self._pid = os.fork()
            if self._pid == 0:
                _run(box, supervisor, theirs, temporary)
        self._loop = asyncio.get_running_loop()
        self._loop.add_reader(self._socket, self._on_pause)
        self._last_beat = time.monotonic()
        guard_set.on_progress = self._beat_if_due
        self._timer = self._loop.call_later(BEAT_SECONDS, self._beat_regularly)

    def stand_by(self) -> None:
        """Say that the box is paused already, until the next `beat`."""
        self._send(_STANDBY)

    def beat(self) -> None:
        self._last_beat = time.monotonic()
        self._send(_BEAT)

    def close(self) -> None:
        for timer in filter(None, (self._timer, self._retry)):
            timer.cancel()
        self._loop.remove_reader(self._socket)
        os.kill(self._pid, signal.SIGKILL)
        self._socket.close()

    def reap(self) -> None:
        """Call it after `close`, and late: a fork of the supervisor takes a while to go."""
        os.waitpid(self._pid, 0)

    def _beat_if_due(self) -> None:
        if time.monotonic() - self._last_beat > BEAT_SECONDS:
            self.beat()

    def _beat_regularly(self) -> None:
        self.beat()
        self._timer = self._loop.call_later(BEAT_SECONDS, self._beat_regularly)

    def _on_pause(self) -> None:
        self._resume_when_guarded(self._receive())

    def _resume_when_guarded(self, cause: bytes) -> None:
        # A pause that the guards make now has no effect of its own, so the watchdog's has to last.
        self._guard_set.drain()
        if not self._guard_set.is_settled:
            self._retry = self._loop.call_later(CHECK_SECONDS, self._resume_when_guarded, cause)
            return
        self._send(_RESUME)
        self._receive()  # For the same reason, nothing else runs until the watchdog has let go.
        if cause not in self._reported:
            self._reported.add(cause)
            reason = f"the box was paused while its supervisor {_CAUSES[cause]}, and runs again"
            self._alert("box-paused", reason)

    def _send(self, message: bytes) -> None:
        with contextlib.suppress(OSError):  # `_receive` finds out that the watchdog is gone.
            self._socket.send(message, socket.MSG_DONTWAIT)

    def _receive(self) -> bytes:
        with contextlib.suppress(OSError, EOFError):
            if _is_readable(self._socket, _RESUME_SECONDS):
                return _read(self._socket)
        self._loop.remove_reader(self._socket)
        raise BoxError("the supervisor's watchdog process has ended")


def _run(box: Box, supervisor: int, link: socket.socket, temporary: Sequence[Path]) -> NoReturn:
    try:
        os.setsid()  # What the terminal or the shell sends to the job does not reach it.
        signal.set_wakeup_fd(-1)
        for number in (signal.SIGHUP, signal.SIGINT, signal.SIGTERM, signal.SIGTSTP):
            signal.signal(number, signal.SIG_IGN)
        _drop_shared_descriptors(keep=link.fileno())
        with contextlib.suppress(ConnectionError, EOFError, FileNotFoundError, ProcessLookupError):
            _watch(box, supervisor, link)
        with contextlib.suppress(BoxError, OSError):
            box.kill()  # A paused box may be unable to end by itself.
        for folder in temporary:
            delete_folder(folder)
    finally:
        os._exit(0)


def _watch(box: Box, supervisor: int, link: socket.socket) -> NoReturn:
    """Raises an error once the supervisor has gone."""
    stat = os.open(f"/proc/{supervisor}/stat", os.O_RDONLY)
    silence = 0.0  # Counted and not timed, because this process may have been held up as well.
    while True:
        is_stopped = os.pread(stat, 256, 0).rpartition(b") ")[2][:1] in (b"T", b"t")
        is_hung = silence > HANG_SECONDS
        # The socket is read after the state, because STANDBY is sent just before a stop.
        if _is_readable(link, 0 if is_stopped or is_hung else CHECK_SECONDS):
            if _read(link) == _STANDBY:
                _read(link)
            silence = 0.0
        elif is_stopped or is_hung:
            box.pause()
            link.send(_STOPPED if is_stopped else _HUNG)
            while _read(link) != _RESUME:
                pass
            box.resume()
            link.send(_RESUME)
            silence = 0.0
        else:
            silence += CHECK_SECONDS


def _read(link: socket.socket) -> bytes:
    if message := link.recv(1):
        return message
    raise EOFError


def _is_readable(link: socket.socket, seconds: float) -> bool:
    poller = select.poll()
    poller.register(link, select.POLLIN)
    return bool(poller.poll(seconds * 1000))


def _drop_shared_descriptors(keep: int) -> None:
    """Let go of pipes, sockets and locks, so that others see them close with the supervisor.

    Each is replaced with /dev/null and not closed, because Python objects still refer to it.
    """
    null = os.open(os.devnull, os.O_RDWR)
    for descriptor in map(int, os.listdir("/proc/self/fd")):
        with contextlib.suppress(FileNotFoundError):
            target = os.readlink(f"/proc/self/fd/{descriptor}")
            is_shared = descriptor <= 2 or target.startswith(_SHARED) or target.endswith("lock")
            if is_shared and descriptor not in (keep, null):
                os.dup2(null, descriptor, inheritable=descriptor <= 2)
