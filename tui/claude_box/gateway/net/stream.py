"""A connected socket, read and written from a task.

It has no buffer and no transport, so the relay can take the socket over at any point, and a
read that is cancelled loses nothing.
"""

import asyncio
import contextlib
import socket
import struct
import time

CHUNK = 64 << 10
_LINGER_TIME = 2
_NON_BLOCKING = socket.SOCK_STREAM | socket.SOCK_NONBLOCK


class Stream:
    def __init__(self, sock: socket.socket) -> None:
        self.socket = sock

    async def receive(self, deadline: float | None = None) -> bytes:
        """Read some bytes; none at the end. Raises TimeoutError at the monotonic deadline."""
        return await self._receive(CHUNK, deadline)

    async def _receive(self, most: int, deadline: float | None) -> bytes:
        while True:
            try:
                return self.socket.recv(most)
            except BlockingIOError:
                await ready(self.socket, deadline)

    async def send(self, data: bytes) -> None:
        rest = memoryview(data)
        while rest:
            try:
                rest = rest[self.socket.send(rest) :]
            except BlockingIOError:
                await ready(self.socket, None, writing=True)

    async def send_final(self, data: bytes = b"") -> None:
        """Send, then read on for a moment: closing with bytes unread would reset the peer."""
        with contextlib.suppress(OSError):
            async with asyncio.timeout(_LINGER_TIME):
                await self.send(data)
                self.socket.shutdown(socket.SHUT_WR)
                while await self.receive():
                    await asyncio.sleep(0)

    def is_quiet(self) -> bool:
        """Tell whether the peer has neither sent anything that is still unread nor closed."""
        try:
            self.socket.recv(1, socket.MSG_PEEK)
        except OSError as error:
            return isinstance(error, BlockingIOError)
        return False

    def give_up_after(self, seconds: float | None) -> None:
        """Fail with TimeoutError if what is sent is not acknowledged in this time."""
        milliseconds = round(1000 * (seconds or 0))
        self.socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_USER_TIMEOUT, milliseconds)

    def close(self) -> None:
        self.socket.close()

    def abort(self) -> None:
        """Close with a reset: the peer sees an error, and what is still queued is thrown away."""
        with contextlib.suppress(OSError):
            self.socket.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
        self.close()

    def __enter__(self) -> "Stream":
        return self

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        if kind is None:
            self.close()
        else:
            self.abort()


async def ready(sock: socket.socket, deadline: float | None, *, writing: bool = False) -> None:
    """Wait until the socket can be read or written. Raises TimeoutError at the deadline."""
    loop, descriptor = asyncio.get_running_loop(), sock.fileno()
    outcome: asyncio.Future[bool] = loop.create_future()
    (loop.add_writer if writing else loop.add_reader)(descriptor, _settle, outcome, True)
    timer = loop.call_at(deadline, _settle, outcome, False) if deadline else None
    try:
        if not await outcome:
            raise TimeoutError
    finally:
        (loop.remove_writer if writing else loop.remove_reader)(descriptor)
        if timer:
            timer.cancel()


def _settle(outcome: asyncio.Future[bool], is_ready: bool) -> None:
    if not outcome.done():
        outcome.set_result(is_ready)


def new_socket(address: str) -> socket.socket:
    return socket.socket(socket.AF_INET6 if ":" in address else socket.AF_INET, _NON_BLOCKING)


async def connect(sock: socket.socket, address: str, port: int, seconds: float) -> Stream:
    """Connect to an IP address. The socket is closed if that fails."""
    try:
        if sock.getblocking():
            sock.setblocking(False)
        sock.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        sock.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)
        with contextlib.suppress(BlockingIOError):
            sock.connect((address, port))
        try:
            sock.getpeername()  # On loopback the handshake is over already.
        except OSError:
            await ready(sock, time.monotonic() + seconds, writing=True)
            if code := sock.getsockopt(socket.SOL_SOCKET, socket.SO_ERROR):
                raise OSError(code, "cannot connect") from None
    except BaseException:
        sock.close()
        raise
    return Stream(sock)
