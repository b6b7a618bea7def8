"""Accepts connections on one socket, up to a limit, and gives each a task."""

import asyncio
import contextlib
import socket
from collections.abc import Awaitable, Callable

from claude_box.gateway.failures import Malformed, Refused
from claude_box.gateway.gate import Gate
from claude_box.gateway.wire import Wire

_BACKLOG = 1024
_BATCH = 64
_PAUSE = 0.1


class Listener:
    """The socket stays its maker's to close."""

    def __init__(
        self,
        sock: socket.socket,
        serve: Callable[[Wire], Awaitable[None]],
        limit: int,
        gate: Gate,
        via: str,
    ) -> None:
        self._socket = sock
        self._descriptor = sock.fileno()
        self._serve = serve
        self._limit = limit
        self._gate = gate
        self._via = via
        self._loop = asyncio.get_running_loop()
        self._tasks: dict[Wire, asyncio.Task[None]] = {}
        self._pause: asyncio.TimerHandle | None = None
        sock.setblocking(False)
        sock.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # Accepted sockets inherit it.
        sock.listen(_BACKLOG)
        self._listen()

    async def close(self) -> None:
        self._loop.remove_reader(self._descriptor)
        if self._pause:
            self._pause.cancel()
        for task in self._tasks.values():
            task.cancel()
        await asyncio.gather(*self._tasks.values(), return_exceptions=True)
        for wire in self._tasks:  # Their tasks were cancelled before they began.
            wire.abort()

    def _listen(self) -> None:
        self._loop.add_reader(self._descriptor, self._accept)

    def _accept(self) -> None:
        for _ in range(_BATCH):
            try:
                wire = Wire(self._socket.accept()[0])
            except BlockingIOError:
                return
            except OSError:  # Out of descriptors. The socket stays readable, so do not spin.
                self._loop.remove_reader(self._descriptor)
                self._pause = self._loop.call_later(_PAUSE, self._listen)
                return
            if len(self._tasks) < self._limit:
                wire.socket.setblocking(False)
                self._tasks[wire] = self._loop.create_task(self._run(wire))
            else:
                wire.abort()
                self._gate.drop(self._via, "too-many-connections", f"{self._limit} are open")

    async def _run(self, wire: Wire) -> None:
        try:
            # These are in the log already. The peer gets a reset.
            with contextlib.suppress(OSError, Refused, Malformed), wire:
                await self._serve(wire)
        finally:
            del self._tasks[wire]
