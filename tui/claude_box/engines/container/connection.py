"""The supervisor's end of the connection to the entry point, which describes the protocol.

What comes from the container is untrusted, so it is as little as can be: a number, an integer
and at most one descriptor, in reply to a request. Anything else ends the connection.
"""

import asyncio
import contextlib
import errno
import itertools
import json
import os
import socket
import struct
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

_LENGTH = struct.Struct("I")
_REPLY = struct.Struct("Ii")
_CREDENTIALS = struct.Struct("3i")
_ANSWER_SECONDS = 30


@dataclass
class PendingCall:
    number: int
    value: int | None = None
    """None if the connection ended first."""
    descriptor: int | None = None
    done: asyncio.Event = field(default_factory=asyncio.Event)


class InitConnection:
    def __init__(self, address: Path) -> None:
        self._socket = socket.socket(socket.AF_UNIX)
        self._socket.settimeout(_ANSWER_SECONDS)
        self._numbers = itertools.count(1)
        self._waiting: dict[int, PendingCall] = {}
        self._loop: asyncio.AbstractEventLoop | None = None
        # Through a descriptor, since the address of a socket holds only 107 bytes.
        place = os.open(address, os.O_PATH | os.O_NOFOLLOW)
        try:
            self._socket.connect(f"/proc/self/fd/{place}")
        finally:
            os.close(place)
        peer = self._socket.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, _CREDENTIALS.size)
        self.pid: int = _CREDENTIALS.unpack(peer)[0]
        """The entry point's on the host, from the kernel."""

    def call(
        self, action: str, descriptors: Sequence[int] = (), **arguments: object
    ) -> PendingCall:
        call = PendingCall(next(self._numbers))
        self._waiting[call.number] = call
        self._send({"do": action, "number": call.number, **arguments}, descriptors)
        return call

    def tell(self, action: str, **arguments: object) -> None:
        """A request that has no reply."""
        self._send({"do": action, **arguments}, ())

    def block_on(self, call: PendingCall) -> PendingCall:
        while not call.done.is_set():
            self._receive()
        return call

    async def finish(self, call: PendingCall) -> PendingCall:
        if not call.done.is_set() and self._loop is not asyncio.get_running_loop():
            self._loop = asyncio.get_running_loop()
            self._loop.add_reader(self._socket, self._receive)
        await call.done.wait()
        return call

    def close(self) -> None:
        if self._loop and not self._loop.is_closed():
            self._loop.remove_reader(self._socket)
        self._loop = None
        self._socket.close()
        while self._waiting:
            self._waiting.popitem()[1].done.set()

    def _send(self, request: dict[str, object], descriptors: Sequence[int]) -> None:
        body = json.dumps(request).encode()
        try:
            socket.send_fds(self._socket, [_LENGTH.pack(len(body))], descriptors)
            self._socket.sendall(body)
        except ConnectionError:
            pass  # Replies may still be unread. The end of the connection comes after them.
        except OSError:
            self.close()

    def _receive(self) -> None:
        reply, descriptors, flags = b"", list[int](), 0
        with contextlib.suppress(OSError):
            reply, descriptors, flags, _ = socket.recv_fds(self._socket, _REPLY.size, 1)
        number, value = _REPLY.unpack(reply) if len(reply) == _REPLY.size else (0, 0)
        if call := self._waiting.pop(number, None):
            # The kernel drops a descriptor that does not fit in this process's table.
            is_dropped = flags & socket.MSG_CTRUNC and not descriptors
            call.value = errno.EMFILE if is_dropped else value
            if descriptors:
                call.descriptor = descriptors.pop()
                os.set_inheritable(call.descriptor, False)
            call.done.set()
        else:
            self.close()
        for unwanted in descriptors:
            os.close(unwanted)
