"""Moves bytes both ways between a box's socket and one outside, until both have finished.

- Inward, bytes are spliced through a pipe and never enter this process. A `Burst` takes over
  while they come fast.
- Outward, they are always copied. A spliced page can still belong to the sender (`vmsplice`,
  `sendfile`), who could fill it with a secret after it has been cleared to leave.
- A copy peeks, sends, and then discards as much as was sent. What a slow reader has not taken
  stays in the kernel, where it holds the sender back, so a tunnel has no buffer of its own.
"""

import asyncio
import contextlib
import fcntl
import mmap
import os
import select
import socket
from collections.abc import Callable

from claude_box.gateway.burst import PIPE_SIZE, Burst, splice
from claude_box.gateway.filtering.flow import Flow
from claude_box.gateway.net.stream import CHUNK, Stream

OpeningCheck = Callable[[bytes], bytes | None]
"""Takes a tunnel's first outward bytes piece by piece, and returns all once they may go."""

_COPY_SIZE = 512 << 10
_BURST_SIZE = 256 << 10  # This much in one read shows that a download keeps the event loop busy.
_IN_BURST = 1 << 30  # Neither EPOLLIN nor EPOLLOUT, and not finished.
_PIPES = 4  # Pipe memory has a quota that all of a user's processes share.
DESCRIPTORS = 1 + 2 * _PIPES
"""What a relay holds besides its tunnels' sockets: its epoll and its pipes."""
_PEEK, _DISCARD = int(socket.MSG_PEEK), int(socket.MSG_TRUNC)


class Relay:
    """Runs all of a gateway's tunnels, on an epoll that costs a third of the event loop's."""

    def __init__(self) -> None:
        self.buffer = memoryview(mmap.mmap(-1, _COPY_SIZE, mmap.MAP_PRIVATE))
        self._epoll = select.epoll()
        self._watched: dict[int, tuple[int, _Tunnel]] = {}
        self._idle_pipes: list[tuple[int, int]] = []
        self._lent_pipes = 0
        self._loop = asyncio.get_running_loop()
        self._loop.add_reader(self._epoll.fileno(), self._dispatch)

    async def run(
        self,
        flow: Flow,
        box: Stream,
        outside: Stream,
        early: bytes = b"",
        check: OpeningCheck | None = None,
    ) -> None:
        """Relay until both sides end, starting with `early`, which was read from the box.

        If this raises, the caller resets both streams.
        """
        outward = _Outward(self, flow, box.socket, outside.socket, check)
        inward = _Inward(self, flow, outside.socket, box.socket)
        tunnel = _Tunnel(self, outward, inward, self._loop.create_future())
        try:
            if early:
                outward.take(early)
            tunnel.watch()
            await tunnel.finished
        finally:
            inward.stop_burst()
            tunnel.unwatch()
            inward.return_pipe()
            flow.sent += outward.moved
            flow.received += inward.moved

    def close(self) -> None:
        self._loop.remove_reader(self._epoll.fileno())
        self._epoll.close()
        while self._idle_pipes:
            for descriptor in self._idle_pipes.pop():
                os.close(descriptor)

    def watch(self, descriptor: int, events: int, tunnel: "_Tunnel") -> None:
        before = self._watched[descriptor][0] if descriptor in self._watched else 0
        if events == before:
            return
        if events:
            (self._epoll.modify if before else self._epoll.register)(descriptor, events)
            self._watched[descriptor] = events, tunnel
        else:
            self._epoll.unregister(descriptor)
            del self._watched[descriptor]

    def lend_pipe(self) -> tuple[int, int] | None:
        if not self._idle_pipes:
            if self._lent_pipes == _PIPES:
                return None
            self._idle_pipes.append(os.pipe2(os.O_NONBLOCK | os.O_CLOEXEC))
            with contextlib.suppress(PermissionError):  # Over the quota: a small pipe will do.
                fcntl.fcntl(self._idle_pipes[0][0], fcntl.F_SETPIPE_SZ, PIPE_SIZE)
        self._lent_pipes += 1
        return self._idle_pipes.pop()

    def take_back(self, pipe: tuple[int, int], empty: bool) -> None:
        self._lent_pipes -= 1
        if empty:
            self._idle_pipes.append(pipe)
        else:
            for descriptor in pipe:
                os.close(descriptor)

    def _dispatch(self) -> None:
        for descriptor, events in self._epoll.poll(0, 128):
            if descriptor in self._watched:
                self._watched[descriptor][1].on_ready(descriptor, events)


class _Direction:
    """One direction of a tunnel."""

    def __init__(
        self, relay: Relay, flow: Flow, source: socket.socket, sink: socket.socket
    ) -> None:
        self.relay = relay
        self.flow = flow
        self.source = source
        self.sink = sink
        self.moved = 0
        self.waits_for = select.EPOLLIN
        """EPOLLIN on the source, EPOLLOUT on the sink, _IN_BURST, or 0 once it has finished."""
        self.error: OSError | None = None
        """The sink takes no more. The other direction still delivers what it sent before."""

    def advance(self) -> None:
        raise NotImplementedError

    def before_write(self) -> None:
        """Runs between each read and its write."""

    def copy(self) -> None:
        buffer = self.relay.buffer
        self.waits_for = select.EPOLLIN
        try:
            size = self.source.recv_into(buffer, 0, _PEEK)
        except BlockingIOError:
            return
        self.before_write()
        if size == 0:
            self.finish()
        elif sent := self.write(size, lambda: self.sink.send(buffer[:size])):
            self.source.recv_into(buffer, sent, _DISCARD)

    def write(self, size: int, attempt: Callable[[], int]) -> int:
        try:
            sent = attempt()
        except BlockingIOError:
            sent = 0
        except OSError as error:
            self.error, self.waits_for = error, 0
            return 0
        self.moved += sent
        self.waits_for = select.EPOLLIN if sent == size else select.EPOLLOUT
        return sent

    def finish(self) -> None:
        self.waits_for = 0
        with contextlib.suppress(OSError):  # The other direction finds out if the sink has gone.
            self.sink.shutdown(socket.SHUT_WR)


class _Outward(_Direction):
    def __init__(
        self,
        relay: Relay,
        flow: Flow,
        source: socket.socket,
        sink: socket.socket,
        check: OpeningCheck | None,
    ) -> None:
        super().__init__(relay, flow, source, sink)
        self._check = check
        self._backlog = b""

    def before_write(self) -> None:
        self.flow.check_before_send()

    def advance(self) -> None:
        if self._backlog:
            self._send_backlog()
        elif self._check is None:
            self.copy()
        else:
            with contextlib.suppress(BlockingIOError):
                self.take(self.source.recv(CHUNK))

    def take(self, data: bytes) -> None:
        self.before_write()
        if not data:
            self.finish()  # What the check still holds could not be judged, and is dropped.
        elif released := (self._check(data) if self._check else data):
            self._check, self._backlog = None, released
            self._send_backlog()

    def _send_backlog(self) -> None:
        backlog = self._backlog
        self._backlog = backlog[self.write(len(backlog), lambda: self.sink.send(backlog)) :]


class _Inward(_Direction):
    _pipe: tuple[int, int] | None = None
    _in_pipe = 0
    _burst: Burst | None = None
    is_fast = False

    def advance(self) -> None:
        pipe = self._pipe = self._pipe or self.relay.lend_pipe()
        if pipe and not self._in_pipe:
            with contextlib.suppress(BlockingIOError):
                self._in_pipe = splice(self.source.fileno(), pipe[1], PIPE_SIZE)
                self.is_fast = self._in_pipe >= _BURST_SIZE
        if pipe and (size := self._in_pipe):
            self._in_pipe -= self.write(size, lambda: splice(pipe[0], self.sink.fileno(), size))
        else:
            self.copy()  # No pipe is free, or this is the end, or urgent data stops the splice.
        if not self._in_pipe:
            self.return_pipe()

    def return_pipe(self) -> None:
        if self._pipe:
            self.relay.take_back(self._pipe, empty=not self._in_pipe)
            self._pipe = None

    def start_burst(self, on_end: Callable[[], object]) -> None:
        self.is_fast = False
        if not self.waits_for:
            return
        if pipe := self._pipe or self.relay.lend_pipe():
            burst = Burst(self.flow, self.source.fileno(), pipe, self.sink.fileno(), on_end)
            self._pipe, burst.in_pipe = pipe, self._in_pipe
            with contextlib.suppress(RuntimeError):  # At the limit on processes, the loop goes on.
                burst.start()
                self._burst, self.waits_for = burst, _IN_BURST

    def stop_burst(self) -> OSError | None:
        """Take the work back from the thread, and return the error that it met."""
        burst, self._burst = self._burst, None
        if not burst:
            return None
        burst.stop()
        self._in_pipe = burst.in_pipe
        self.moved += burst.moved
        return burst.error

    def resume(self) -> None:
        error = self.stop_burst()
        if not self._in_pipe:
            self.waits_for = select.EPOLLIN
            self.return_pipe()
            if error:
                raise error
        else:
            self.error, self.waits_for = error, 0 if error else select.EPOLLOUT


class _Tunnel:
    def __init__(
        self, relay: Relay, outward: _Direction, inward: _Inward, finished: asyncio.Future[None]
    ) -> None:
        self._relay = relay
        self._outward = outward
        self._inward = inward
        self._box = outward.source.fileno()
        self._outside = inward.source.fileno()
        self.finished = finished

    def on_ready(self, descriptor: int, events: int) -> None:
        if self.finished.done():  # Cut, and its task has yet to run.
            return
        reader: _Direction = self._outward
        writer: _Direction = self._inward
        if descriptor != self._box:
            reader, writer = writer, reader
        try:
            # A hang-up or an error wakes both, and each learns of it from its next call.
            if reader.waits_for == select.EPOLLIN and events != select.EPOLLOUT:
                reader.advance()
            if writer.waits_for == select.EPOLLOUT and events != select.EPOLLIN:
                writer.advance()
            if self._inward.is_fast:
                loop = self.finished.get_loop()
                self._inward.start_burst(lambda: loop.call_soon_threadsafe(self._resume))
            self.watch()
        except Exception as error:
            if not self.finished.done():
                self.finished.set_exception(error)

    def _resume(self) -> None:
        if not self.finished.done():
            try:
                self._inward.resume()
                self.watch()
            except Exception as error:
                self.finished.set_exception(error)

    def watch(self) -> None:
        out, back = self._outward.waits_for, self._inward.waits_for
        self._relay.watch(self._box, out & select.EPOLLIN | back & select.EPOLLOUT, self)
        self._relay.watch(self._outside, back & select.EPOLLIN | out & select.EPOLLOUT, self)
        if not out and not back:
            if error := self._outward.error or self._inward.error:
                raise error
            self.finished.set_result(None)

    def unwatch(self) -> None:
        self._relay.watch(self._box, 0, self)
        self._relay.watch(self._outside, 0, self)
