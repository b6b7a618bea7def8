"""Standard streams for a box with no terminal, byte for byte.

Only an anonymous pipe is handed over as it is. Through /proc a box could reopen a file that it
was given for reading and write to it, or connect a socket anew from the host's network.
"""

import contextlib
import errno
import os
import select
import signal
import termios
import threading
import time
from collections.abc import Callable
from pathlib import Path

from claude_box.engines.interface import Stdio

KEPT_HEAD = 32 << 20
KEPT_TAIL = 1 << 20
_CHUNK = 1 << 16
_FOREGROUND_POLL = 0.1


class Streams:
    """Use `stdio` to start a command, then call `start`."""

    stdio: Stdio

    def __init__(self) -> None:
        self.failure: OSError | None = None
        """Why some of the output was lost."""
        self._theirs: list[int] = []
        self._inputs: list[threading.Thread] = []
        self._outputs: list[threading.Thread] = []

    @classmethod
    def passed_through(cls, *, with_input: bool = True) -> "Streams":
        """Connect the command to this process's own streams."""
        streams = cls()
        stdin = 0 if with_input and _is_pipe(0) else streams._input(0 if with_input else None)
        stdout = 1 if _is_pipe(1) else streams._output(lambda pipe: _show(pipe, 1))
        if os.path.sameopenfile(1, 2):  # One pipe keeps the two in order.
            stderr = stdout
        else:
            stderr = 2 if _is_pipe(2) else streams._output(lambda pipe: _show(pipe, 2))
        streams.stdio = Stdio(stdin, stdout, stderr)
        return streams

    @classmethod
    def kept_in(cls, path: Path) -> "Streams":
        """Give the command no input, and keep both of its outputs in one file."""
        streams = cls()
        file = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_APPEND, 0o600)
        output = streams._output(lambda pipe: _keep(pipe, file))
        streams.stdio = Stdio(streams._input(None), output, output)
        return streams

    def start(self) -> None:
        for thread in (*self._inputs, *self._outputs):
            thread.start()
        while self._theirs:
            os.close(self._theirs.pop())

    def is_delivered(self, seconds: float) -> bool:
        """Once the command has ended: wait a while for the last of its output."""
        for thread in self._outputs:
            thread.join(seconds)
        return not any(thread.is_alive() for thread in self._outputs)

    def _input(self, source: int | None) -> int:
        theirs, ours = os.pipe()
        self._theirs.append(theirs)
        if source is None:
            os.close(ours)
        else:
            self._inputs.append(_pump(lambda pipe: _forward_input(source, pipe), ours))
        return theirs

    def _output(self, drain: Callable[[int], None]) -> int:
        ours, theirs = os.pipe()
        self._theirs.append(theirs)

        def deliver(pipe: int) -> None:
            try:
                drain(pipe)
            except OSError as error:
                if not isinstance(error, ConnectionError):  # A reader may leave, as `head` does.
                    self.failure = error

        self._outputs.append(_pump(deliver, ours))
        return theirs


def _pump(work: Callable[[int], None], pipe: int) -> threading.Thread:
    def run() -> None:
        with contextlib.suppress(OSError):  # Closing the pipe tells the command, as outside.
            work(pipe)
        os.close(pipe)

    return threading.Thread(target=run, daemon=True)


def _is_pipe(descriptor: int) -> bool:
    return os.readlink(f"/proc/self/fd/{descriptor}").startswith("pipe:")


def _show(pipe: int, sink: int) -> None:
    """Copy output. For a terminal, drop the sequences that would make it act or reply."""
    if not os.isatty(sink):
        return _copy(pipe, sink)
    from claude_box.terminal.escape_filter import EscapeFilter, for_replay

    escape_filter = EscapeFilter()
    return _copy(pipe, sink, lambda chunk: for_replay(escape_filter.feed(chunk)).encode())


def _copy(source: int, sink: int, sift: Callable[[bytes], bytes] = bytes) -> None:
    while _wait_until_ready(source, select.POLLIN) and (chunk := os.read(source, _CHUNK)):
        write_output(sink, sift(chunk))


def _forward_input(source: int, pipe: int) -> None:
    """Copy input to the box, but read a terminal only while this job is in its foreground.

    What is typed meanwhile is meant for the shell, and reading it would stop the session even if
    its command wants no input.
    """
    # With SIGTTIN blocked, a read from the background fails with EIO and sends no signal.
    signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGTTIN])
    while True:
        try:
            return _copy(source, pipe)
        except OSError as error:
            if error.errno != errno.EIO or not _is_in_background(source):
                raise
        _wait_for_foreground(source)


def write_output(sink: int, data: bytes) -> None:
    """Write all of the data. It may block, so call it in a thread."""
    # Under `stty tostop` the kernel would send SIGTTOU again at each restart of the write, faster
    # than the loop can pause the box. So the signal is blocked here, and sent once.
    signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGTTOU])
    if _is_in_background(sink) and termios.tcgetattr(sink)[3] & termios.TOSTOP:
        os.killpg(0, signal.SIGTTOU)
        _wait_for_foreground(sink)
    while data:
        _wait_until_ready(sink, select.POLLOUT)
        with contextlib.suppress(BlockingIOError):
            data = data[os.write(sink, data) :]


def _wait_until_ready(descriptor: int, event: int) -> bool:
    """Wait for a descriptor, which the user's shell or editor may have left non-blocking."""
    poller = select.poll()
    poller.register(descriptor, event)
    return bool(poller.poll())


def _is_in_background(descriptor: int) -> bool:
    try:
        return os.tcgetpgrp(descriptor) != os.getpgrp()
    except OSError:  # It is not this process's terminal.
        return False


def _wait_for_foreground(terminal: int) -> None:
    """Poll until this job is in the foreground. `fg` sends no signal to a running job."""
    while _is_in_background(terminal):
        time.sleep(_FOREGROUND_POLL)


def _keep(pipe: int, descriptor: int) -> None:
    """Keep the start and the end of the output, so that an endless one cannot fill the disk."""
    total, tail = 0, bytearray()
    with open(descriptor, "wb", buffering=0) as file:
        while chunk := os.read(pipe, _CHUNK):
            room = max(KEPT_HEAD - total, 0)
            total += len(chunk)
            if room:
                file.write(chunk[:room])
            tail += chunk[room:]
            del tail[:-KEPT_TAIL]
        if (dropped := total - KEPT_HEAD - len(tail)) > 0:
            file.write(f"\n[claude-box did not keep {dropped:,} bytes here]\n".encode())
        file.write(tail)
