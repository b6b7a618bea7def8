"""One HTTP request to a server outside, and its response streamed back into the box."""

import asyncio
import contextlib
import socket
import time
from collections.abc import Callable, Coroutine, Sequence
from typing import NamedTuple

import h11

from claude_box.gateway.bounds import Bounds
from claude_box.gateway.failures import Malformed
from claude_box.gateway.filtering.flow import Flow
from claude_box.gateway.http import ranges
from claude_box.gateway.http.connection import HttpConnection, end_to_end, header
from claude_box.gateway.http.content_coding import BodyFilter, body_filter
from claude_box.gateway.http.redaction import Redaction
from claude_box.gateway.http.targets import Headers, Url
from claude_box.gateway.net.dialer import Route, proxy_refusal
from claude_box.gateway.net.stream import Stream

WEBSOCKET = [(b"Connection", b"Upgrade"), (b"Upgrade", b"websocket")]


class Server(NamedTuple):
    """A connection out."""

    origin: Url
    route: Route
    stream: Stream
    address: str


class Stale(Exception):
    """A kept connection turned out to be dead, and the request may go on a new one."""


class Exchange:
    def __init__(self, flow: Flow, server: Server, url: Url, bounds: Bounds) -> None:
        self.server = HttpConnection(server.stream, bounds, is_box=False)
        flow.address = server.address
        self._flow = flow
        self._route = route = server.route
        self._url = url
        self._bounds = bounds
        self._method = b""
        self._proxy = None if url.tls else route.proxy
        """The parent proxy, if it reads this request and does not just tunnel it."""
        self.observe: Callable[[h11.Event], None] = lambda event: None
        """Sees each part of the response as it arrives."""
        self.blanking: Redaction | None = None
        self._margin = 0
        self._range: ranges.Range | None = None
        self._sent_at: float | None = None
        """When the last byte of the request left."""
        self._may_resend = self._is_half_closed = False

    def blank(self, injected: Sequence[bytes]) -> None:
        """Blank these secrets in the response, compressed or not."""
        self.blanking = Redaction(however_short=injected) if injected else None
        self._margin = max(map(len, injected), default=0)

    def resend_if_stale(self) -> None:
        """Raise Stale, in place of a reset, if the connection was dead before the request came.

        That is taken to be so if no byte of an answer has come, and the server either
        acknowledges nothing or closes (or says 408) within moments. One that closes later has
        probably worked on the request.
        """
        self._may_resend = True
        self.server.stream.give_up_after(self._bounds.unacknowledged_time)

    @property
    def has_blanked(self) -> bool:
        return self.blanking is not None and self.blanking.has_blanked

    @property
    def can_be_reused(self) -> bool:
        http = self.server.http
        return (
            self._sent_at is not None
            and not self._is_half_closed
            and http.our_state is http.their_state is h11.DONE
            and http.trailing_data == (b"", False)
        )

    def head(self, method: bytes, headers: Headers) -> h11.Request:
        """Build the request's head. Host comes from the judged URL, whatever the box sent."""
        self._method, target = method, self._url.path
        headers = [(b"Host", self._url.authority), *(h for h in headers if h[0].lower() != b"host")]
        if self.blanking and method == b"GET":
            headers, self._range = ranges.widen(headers, self._margin)
        if self._proxy:
            target = b"http://" + self._route.target.removesuffix(":80").encode() + target
            headers += self._proxy.headers
        return h11.Request(method=method, target=target, headers=headers)

    async def send(self, event: h11.Event) -> bool:
        """Send to the server. Return False if it has stopped reading; it may still answer."""
        self._flow.check_before_send()
        try:
            self._flow.sent += await self.server.send(event)
        except OSError:
            return False
        if isinstance(event, h11.EndOfMessage):
            self._sent_at = time.monotonic()
        return True

    def half_close(self) -> None:
        """Tell the server that the client will send no more."""
        self._flow.check_before_send()
        self._may_resend, self._is_half_closed = False, True
        with contextlib.suppress(OSError):
            self.server.stream.socket.shutdown(socket.SHUT_WR)

    async def receive(self) -> h11.Event:
        """Read from the server. If it breaks off or is not HTTP, reset the box's connection."""
        try:
            event = await self.server.next()
        except (OSError, Malformed) as error:
            if not self.server.has_spoken:
                self._check_stale(is_unacknowledged=isinstance(error, TimeoutError))
            raise error if isinstance(error, OSError) else ConnectionResetError from None
        if isinstance(event, h11.Response) and event.status_code == 408:
            self._check_stale(is_unacknowledged=False)
        self._may_resend = False
        self.observe(event)
        return event

    def _check_stale(self, *, is_unacknowledged: bool) -> None:
        waited = time.monotonic() - self._sent_at if self._sent_at else 0
        if self._may_resend and (is_unacknowledged or waited < self._bounds.crossing_time):
            raise Stale

    async def run(
        self, client: HttpConnection, upload: Coroutine[None, None, None], *secrets: bytes
    ) -> None:
        """Stream the response to `client` while `upload` runs. If either fails, both end."""
        uploading = asyncio.create_task(upload)
        responding = asyncio.create_task(self._respond(client, secrets))
        tasks = uploading, responding
        try:
            await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
            if not responding.done():
                uploading.result()
            await responding
        finally:
            for task in tasks:
                task.cancel()
            await asyncio.gather(*tasks, return_exceptions=True)

    async def _respond(self, client: HttpConnection, secrets: Sequence[bytes]) -> None:
        # These are looked for only where a server quotes requests: in heads and in errors.
        quoted = Redaction(*secrets, self._proxy.token.rstrip(b"=") if self._proxy else b"")

        def blanked(text: bytes) -> bytes:
            return quoted.whole(self.blanking.whole(text) if self.blanking else text)

        while True:
            head = await self.receive()
            if not isinstance(head, h11.Response | h11.InformationalResponse):
                raise ConnectionResetError
            self._flow.status = status = head.status_code
            # Squid's own error pages quote the request, the proxy's password included.
            if self._proxy and (status == 407 or header(head, b"x-squid-error")):
                raise proxy_refusal(self._proxy, status)
            body = self._body_filter(head)
            if self._range and isinstance(head, h11.Response) and status == 206:
                head, body = ranges.cut_back(head, body, self._range)
                self._flow.status = status = head.status_code
            headers = [
                (blanked(name), blanked(value))
                for name, value in end_to_end(head)
                if not (body.changes_length and name.lower() == b"content-length")
            ]
            headers += WEBSOCKET if status == 101 else []
            reason = blanked(head.reason)
            passed = type(head)(status_code=status, headers=headers, reason=reason)
            await self._deliver(client, passed)
            if status == 101:
                return
            if status >= 200:
                break
        await self._pass_body(client, body, quoted if status >= 300 else Redaction())

    def _body_filter(self, head: h11.Response | h11.InformationalResponse) -> BodyFilter:
        has_body = head.status_code >= 200 and head.status_code not in (204, 304)
        if self.blanking and has_body and self._method != b"HEAD":
            return body_filter(header(head, b"content-encoding"), self.blanking)
        return BodyFilter(Redaction())

    async def _pass_body(self, client: HttpConnection, body: BodyFilter, quoted: Redaction) -> None:
        while isinstance(event := await self.receive(), h11.Data):
            for piece in body.feed(event.data):
                if data := quoted.feed(piece):
                    await self._deliver(client, h11.Data(data))
                if body.changes_length:  # A small piece can unpack to a great many.
                    await asyncio.sleep(0)
        if tail := quoted.feed(body.finish()) + quoted.finish():
            await self._deliver(client, h11.Data(tail))
        await self._deliver(client, h11.EndOfMessage())

    async def _deliver(self, client: HttpConnection, event: h11.Event) -> None:
        self._flow.received += await client.send(event)
