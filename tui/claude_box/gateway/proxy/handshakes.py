"""Finds out where a tunnel wants to go, and words the replies in the client's own protocol.

A new way to ask for a tunnel is a new `Handshake`. What happens next is in `tunnel.py`.
"""

from collections.abc import Callable
from typing import NamedTuple, Protocol, TypeVar

from claude_box.gateway.bounds import Bounds
from claude_box.gateway.failures import Malformed, Refused, Unreachable, malformed_response
from claude_box.gateway.http.targets import CONNECT, parse_connect
from claude_box.gateway.net.stream import Stream
from claude_box.gateway.proxy import socks
from claude_box.gateway.proxy.responses import failure_response

T = TypeVar("T")


class Destination(NamedTuple):
    host: str
    port: int
    early_data: bytes
    """What the client sent after its handshake, without waiting for the reply."""


class Handshake(Protocol):
    via: str
    """The protocol's name in the log."""
    established: bytes
    """The reply once the tunnel is open."""

    async def read(self, box: Stream, data: bytes, deadline: float) -> Destination:
        """Read the request that `data` starts. Raises Malformed or TimeoutError."""

    def malformed(self, error: Malformed) -> bytes:
        """Return the reply to a request that could not be read."""

    def failed(self, error: Refused | Unreachable, destination: Destination) -> bytes:
        """Return the reply when the tunnel is not opened."""


class HttpConnect:
    via = "connect"
    established = b"HTTP/1.1 200 Connection established\r\n\r\n"

    def __init__(self, bounds: Bounds) -> None:
        self._limit = bounds.head_size

    async def read(self, box: Stream, data: bytes, deadline: float) -> Destination:
        found = await _read(box, data, deadline, lambda head: parse_connect(head, self._limit))
        return Destination(*found)

    def malformed(self, error: Malformed) -> bytes:
        return malformed_response(error)

    def failed(self, error: Refused | Unreachable, destination: Destination) -> bytes:
        return failure_response(error, destination.host, destination.port)


class Socks5:
    via = "socks5"
    established = socks.Reply.SUCCEEDED.message

    async def read(self, box: Stream, data: bytes, deadline: float) -> Destination:
        data = await _read(box, data, deadline, socks.parse_greeting)
        await box.send(socks.ACCEPTED)
        return Destination(*await _read(box, data, deadline, socks.parse_request))

    def malformed(self, error: Malformed) -> bytes:
        return error.answer if isinstance(error, socks.BadSocks) else b""

    def failed(self, error: Refused | Unreachable, destination: Destination) -> bytes:
        refused = isinstance(error, Refused)
        return (socks.Reply.NOT_ALLOWED if refused else socks.Reply.UNREACHABLE).message


async def read_start(box: Stream, deadline: float) -> bytes:
    """Read enough for `detect`. It is empty if the client closes without sending anything."""
    data = await box.receive(deadline)
    while data and len(data) < len(CONNECT) and CONNECT.startswith(data):
        data += await _more(box, deadline)
    return data


def detect(start: bytes, bounds: Bounds) -> Handshake | None:
    """Return the handshake that these bytes begin, or None for plain HTTP, which has none."""
    if start[0] == socks.VERSION:
        return Socks5()
    return HttpConnect(bounds) if start.startswith(CONNECT) else None


async def _read(box: Stream, data: bytes, deadline: float, parse: Callable[[bytes], T | None]) -> T:
    while (message := parse(data)) is None:
        data += await _more(box, deadline)
    return message


async def _more(box: Stream, deadline: float) -> bytes:
    if data := await box.receive(deadline):
        return data
    raise Malformed("the request is cut short")
