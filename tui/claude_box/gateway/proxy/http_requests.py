"""Serves HTTP requests: those that come with a whole URL, and those inside an inspected tunnel.

Each request is a flow, and is judged on its own. To an inspected host, the connection out is kept
for the client's next request.
"""

import contextlib
import socket
from functools import partial
from http import HTTPStatus
from typing import NamedTuple

import h11

from claude_box.gateway.bounds import Bounds
from claude_box.gateway.certificates import Trust
from claude_box.gateway.failures import Malformed, Refused, Unreachable
from claude_box.gateway.filtering.flow import Flow
from claude_box.gateway.filtering.router import Router
from claude_box.gateway.http import websocket
from claude_box.gateway.http.connection import HttpConnection, serve_requests
from claude_box.gateway.http.exchange import WEBSOCKET, Exchange, open_server
from claude_box.gateway.http.targets import Url, parse_url
from claude_box.gateway.inspection.inspector import Answered, Inspector
from claude_box.gateway.inspection.request import Request, host_agrees
from claude_box.gateway.net.dialer import Route
from claude_box.gateway.net.stream import Stream
from claude_box.gateway.proxy.responses import failure_response
from claude_box.gateway.proxy.side_requests import SideRequests
from claude_box.gateway.relay import Relay
from claude_box.policy.request_policy import Reply
from claude_box.policy.verdict import Decision, Verdict

_OTHER_HOST = Decision(Verdict.DENY, "host-header", "the Host header names another host")


class _Server(NamedTuple):
    """A connection out."""

    origin: Url
    route: Route
    stream: Stream
    address: str


class _Kept:
    """The connection out that a client's last request left open."""

    def __init__(self) -> None:
        self.server: _Server | None = None

    def take(self, origin: Url) -> _Server | None:
        """Return it if it leads there and is still quiet. Otherwise it is closed."""
        if self.server and (self.server.origin != origin or not _is_quiet(self.server.stream)):
            self.close()
        server, self.server = self.server, None
        return server

    def close(self) -> None:
        if self.server:
            self.server.stream.close()
            self.server = None


class HttpRequests:
    def __init__(
        self, router: Router, relay: Relay, trust: Trust, inspector: Inspector, bounds: Bounds
    ) -> None:
        self._router = router
        self._firewall = router.firewall
        self._relay = relay
        self._trust = trust
        self._inspector = inspector
        self._bounds = bounds
        self._side_requests = SideRequests(router, trust, inspector, bounds)

    async def serve(
        self,
        box: Stream,
        data: bytes,
        deadline: float,
        via: str = "http",
        origin: Url | None = None,
    ) -> None:
        """Serve the requests that `data` starts. In a tunnel, `origin` is where it leads."""
        client = HttpConnection(box, self._bounds, is_box=True)
        client.http.receive_data(data)
        with contextlib.closing(_Kept()) as kept:
            handle = partial(self._handle, via, origin, kept)
            await serve_requests(client, deadline, handle, self._firewall.log, via, self._bounds)

    async def _handle(
        self, via: str, origin: Url | None, kept: _Kept, client: HttpConnection, head: h11.Request
    ) -> None:
        # A server or a parent proxy would answer TRACE with the request, password and all.
        if head.method.upper() in (b"CONNECT", b"TRACE", b"TRACK"):
            raise Malformed("this method is not served here", 405)
        if origin and head.target.startswith(b"/"):
            named = origin._replace(path=head.target)
        else:
            named = parse_url(head.target)
        url = origin._replace(path=named.path) if origin else named
        request = Request(client, head, url, partial(self._side_requests.ask, via, client))
        flow = None
        try:
            with self._firewall.flow(via, url.host, url.port, request=request.line) as flow:
                if flow.inspected and not (named == url and host_agrees(head, url)):
                    raise Refused(_OTHER_HOST)
                await self._forward(flow, client, request, kept)
        except Answered as answered:
            await _answer(client, request, answered.reply)
        except (Refused, Unreachable) as error:
            if not client.unanswered:
                raise
            await client.stream.send_final(failure_response(error, url.host, url.port, flow))

    async def _forward(
        self, flow: Flow, client: HttpConnection, request: Request, kept: _Kept
    ) -> None:
        url, origin = request.url, request.url._replace(path=b"/")
        known = kept.server.route if kept.server and kept.server.origin == origin else None
        route = await self._router.find_route(
            flow, plain_http=not url.tls, known=known, vet=partial(self._inspector.vet, request)
        )
        secrets = await self._inspector.add_credentials(flow, request, route)
        if (server := kept.take(origin)) and server.route != route:
            server.stream.close()  # One of its addresses has been denied since.
            server = None
        if server is None:
            opened = await open_server(self._router.dialer, route, url, self._trust, self._bounds)
            server = _Server(origin, route, *opened)
        flow.address = server.address
        with contextlib.ExitStack() as unless_kept:
            stream = unless_kept.enter_context(server.stream)
            exchange = Exchange(flow, client, stream, route, url, self._bounds, secrets)
            headers = request.headers
            # No other upgrade is passed on: over h2c the box could name another host.
            if request.opens_websocket:
                headers = headers + WEBSOCKET
            elif not flow.inspected:
                headers = [*headers, (b"Connection", b"close")]
            await exchange.send(exchange.head(request.head.method, headers))
            await exchange.run(_upload(client, request, exchange))
            if flow.status == 101:
                await self._carry_websocket(flow, client, exchange, url)
            if exchange.has_blanked:
                flow.notes += ("a secret in the response was blanked",)
            if exchange.can_be_reused:
                unless_kept.pop_all()
                kept.server = server

    async def _carry_websocket(
        self, flow: Flow, client: HttpConnection, exchange: Exchange, url: Url
    ) -> None:
        server = exchange.server
        early = client.http.trailing_data[0], server.http.trailing_data[0]
        if url.tls or flow.inspected:
            await websocket.carry(flow, client.stream, server.stream, early, exchange.blanking)
        else:
            await client.stream.send(early[1])
            await self._relay.run(flow, client.stream, server.stream, early[0])


async def _upload(client: HttpConnection, request: Request, exchange: Exchange) -> None:
    while piece := await request.piece():
        if not await exchange.send(h11.Data(piece)):
            return
    if await exchange.send(h11.EndOfMessage()) and await client.hangs_up():
        if request.tls:  # It has no half-close.
            raise ConnectionResetError
        with contextlib.suppress(OSError):
            exchange.server.stream.socket.shutdown(socket.SHUT_WR)


async def _answer(client: HttpConnection, request: Request, reply: Reply) -> None:
    """Read the body to its end first: git, for one, looks for an answer only then."""
    if not client.http.they_are_waiting_for_100_continue:
        while await request.piece():
            pass
    headers = [("Content-Type", reply.content_type), ("Content-Length", str(len(reply.body)))]
    phrase = HTTPStatus(reply.status).phrase
    await client.send(h11.Response(status_code=reply.status, headers=headers, reason=phrase))
    if request.head.method != b"HEAD":
        await client.send(h11.Data(reply.body))
    await client.send(h11.EndOfMessage())


def _is_quiet(stream: Stream) -> bool:
    """A server that has closed an idle connection, or sent what nobody asked for, is not."""
    try:
        stream.socket.recv(1, socket.MSG_PEEK)
    except OSError as error:
        return isinstance(error, BlockingIOError)
    return False
