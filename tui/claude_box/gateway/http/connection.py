"""One end of an HTTP/1.1 connection: h11 over a stream."""

import asyncio
import time
from collections.abc import Awaitable, Callable

import h11

from claude_box.gateway.bounds import Bounds
from claude_box.gateway.failures import Malformed, malformed_response
from claude_box.gateway.filtering.access_log import AccessLog
from claude_box.gateway.http.targets import Headers
from claude_box.gateway.net.stream import Stream

_HOP_BY_HOP = frozenset(
    b"connection keep-alive proxy-authenticate proxy-authorization proxy-connection "
    b"te trailer upgrade".split()
)
_FRAMING = frozenset([b"content-length", b"transfer-encoding"])


class HttpConnection:
    def __init__(self, stream: Stream, bounds: Bounds, *, is_box: bool) -> None:
        self.stream = stream
        self.http = h11.Connection(h11.SERVER if is_box else h11.CLIENT, bounds.head_size)
        self._bounds = bounds
        self.has_spoken = False
        """Whether `next` has read a byte, valid or not."""

    async def next(self, deadline: float | None = None) -> h11.Event:
        """Raises Malformed or OSError."""
        # A peer that always has more would otherwise keep the event loop to itself.
        await asyncio.sleep(0)
        try:
            while not isinstance(event := self.http.next_event(), h11.Event):
                data = await self.stream.receive(deadline)
                self.has_spoken |= bool(data)
                self.http.receive_data(data)
        except h11.RemoteProtocolError as error:
            raise Malformed("not valid HTTP, or cut short", error.error_status_hint) from None
        return event

    async def piece(self) -> bytes:
        """Return the next piece of a request's body, which is empty at its end."""
        try:
            event = await self.next(time.monotonic() + self._bounds.body_pause)
        except TimeoutError:
            raise Malformed("the request's body has stalled", 408) from None
        return bytes(event.data) if isinstance(event, h11.Data) else b""

    async def hangs_up(self) -> bool:
        """Wait, after a whole request, and tell whether the client ends or sends another."""
        if self.http.trailing_data[0]:  # Reading on would let pipelined requests pile up.
            return False
        data = await self.stream.receive()
        self.http.receive_data(data)
        return not data

    async def send(self, event: h11.Event) -> int:
        data = self.http.send(event) or b""
        await self.stream.send(data)
        return len(data)

    @property
    def unanswered(self) -> bool:
        return self.http.our_state in (h11.IDLE, h11.SEND_RESPONSE)


async def serve_requests(
    client: HttpConnection,
    deadline: float,
    handle: Callable[[HttpConnection, h11.Request], Awaitable[None]],
    log: AccessLog,
    via: str,
    bounds: Bounds,
) -> None:
    """Hand each request of a box's connection to `handle`, which judges it afresh."""
    while True:
        try:
            request = await client.next(deadline)
            if not isinstance(request, h11.Request):
                return
            if sum(len(name) + len(value) for name, value in request.headers) > bounds.head_size:
                raise Malformed("the request's head is too large", 431)
            await handle(client, request)
        except TimeoutError:
            if client.http.their_state is not h11.IDLE:
                raise
            if client.http.trailing_data[0]:
                log.dropped(via, "stalled", f"no whole request in {bounds.head_time:g} s")
            return
        except Malformed as error:
            if not client.unanswered:
                raise
            log.dropped(via, "malformed", str(error))
            await client.stream.send_final(malformed_response(error))
            return
        if client.http.our_state is not h11.DONE or client.http.their_state is not h11.DONE:
            await client.stream.send_final()
            return
        client.http.start_next_cycle()
        deadline = time.monotonic() + bounds.head_time


def end_to_end(message: h11.Request | h11.Response | h11.InformationalResponse) -> Headers:
    """Return a message's headers without the hop-by-hop ones, and with one way of framing."""
    dropped = set(_HOP_BY_HOP)
    for name, value in message.headers:
        if name == b"connection":
            dropped |= {token.strip() for token in value.lower().split(b",")} - _FRAMING
        elif name == b"transfer-encoding":
            dropped.add(b"content-length")
    return [pair for pair in message.headers.raw_items() if pair[0].lower() not in dropped]


def header(message: h11.Request | h11.Response | h11.InformationalResponse, name: bytes) -> bytes:
    return b", ".join(value for key, value in message.headers if key == name)
