"""Accepts connections on one socket, up to a quota, and gives each a task.

Whatever a client sends, no exception goes on to the event loop, where it would end the session.
An unexpected one resets that connection and is logged as an alert.
"""

import asyncio
import contextlib
import socket
from collections.abc import Awaitable, Callable
from functools import partial

from claude_box.gateway.descriptors import Quota
from claude_box.gateway.failures import Malformed, Refused
from claude_box.gateway.filtering.access_log import AccessLog
from claude_box.gateway.net.stream import Stream

Serve = Callable[[Stream], Awaitable[None]]

_BACKLOG = 1024
_BATCH = 64
_PAUSE = 0.1


class Listener:
    """The caller keeps the listening socket, and closes it after `close`."""

    def __init__(
        self,
        sock: socket.socket,
        serve: Serve,
        quota: Quota,
        log: AccessLog,
        via: str,
        on_refusal: Callable[[], None] = lambda: None,
    ) -> None:
        self._socket = sock
        self._descriptor = sock.fileno()
        self._serve = serve
        self._quota = quota
        self._log = log
        self._via = via
        self._on_refusal = on_refusal
        self._loop = asyncio.get_running_loop()
        self._tasks: set[asyncio.Task[None]] = set()
        self._pause: asyncio.TimerHandle | None = None
        sock.setblocking(False)
        sock.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # Accepted sockets inherit it.
        sock.listen(_BACKLOG)
        self._listen()

    def stop(self) -> None:
        """Stop accepting, and tell every connection's task to end."""
        self._loop.remove_reader(self._descriptor)
        if self._pause:
            self._pause.cancel()
        for task in self._tasks:
            task.cancel()

    async def close(self) -> None:
        """Stop, and wait until every connection has ended."""
        self.stop()
        await asyncio.gather(*self._tasks, return_exceptions=True)

    def _listen(self) -> None:
        self._loop.add_reader(self._descriptor, self._accept)

    def _accept(self) -> None:
        for _ in range(_BATCH):
            try:
                stream = Stream(self._socket.accept()[0])
            except (BlockingIOError, ConnectionAbortedError):
                return
            except OSError:  # The system is out of files. The socket stays readable: do not spin.
                self._loop.remove_reader(self._descriptor)
                self._pause = self._loop.call_later(_PAUSE, self._listen)
                return
            if reason := self._quota.take():
                self._refuse(stream, reason)
            else:
                stream.socket.setblocking(False)
                task = self._loop.create_task(self._run(stream))
                task.add_done_callback(partial(self._finish, stream))
                self._tasks.add(task)

    def _refuse(self, stream: Stream, reason: str) -> None:
        stream.abort()
        self._log.dropped(self._via, "too-many-connections", reason)
        try:
            self._on_refusal()
        except Exception as error:
            self._log.fault(self._via, error)

    async def _run(self, stream: Stream) -> None:
        # These are in the log already. The client gets a reset.
        with contextlib.suppress(OSError, Refused, Malformed), stream:
            await self._serve(stream)

    def _finish(self, stream: Stream, task: asyncio.Task[None]) -> None:
        self._tasks.remove(task)
        self._quota.give_back()
        if task.cancelled():
            stream.abort()  # The task may never have begun.
        elif error := task.exception():
            self._log.fault(self._via, error)
