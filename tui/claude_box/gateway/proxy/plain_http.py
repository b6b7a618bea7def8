"""Proxy requests with a whole URL. Each is judged on its own and gets its own connection out."""

import contextlib
import socket

import h11

from claude_box.gateway.bounds import Bounds
from claude_box.gateway.certificates import Trust
from claude_box.gateway.failures import Malformed, Refused, Unreachable
from claude_box.gateway.filtering.flow import Flow
from claude_box.gateway.filtering.router import Router
from claude_box.gateway.http.connection import HttpConnection, end_to_end, header, serve_requests
from claude_box.gateway.http.exchange import WEBSOCKET, Exchange, open_server
from claude_box.gateway.http.targets import Url, parse_url
from claude_box.gateway.net.stream import Stream
from claude_box.gateway.proxy.responses import failure_response
from claude_box.gateway.relay import Relay

_METHODS = frozenset(b"GET HEAD POST PUT PATCH DELETE OPTIONS".split())


class PlainHttp:
    def __init__(self, router: Router, relay: Relay, trust: Trust, bounds: Bounds) -> None:
        self._router = router
        self._firewall = router.firewall
        self._relay = relay
        self._trust = trust
        self._bounds = bounds

    async def serve(self, box: Stream, data: bytes, deadline: float) -> None:
        client = HttpConnection(box, self._bounds, is_box=True)
        client.http.receive_data(data)
        await serve_requests(
            client, deadline, self._handle, self._firewall.log, "http", self._bounds
        )

    async def _handle(self, client: HttpConnection, request: h11.Request) -> None:
        # A parent proxy would answer TRACE with the request that it got, password and all.
        if request.method.upper() in (b"CONNECT", b"TRACE"):
            raise Malformed("this method is not served here", 405)
        url = parse_url(request.target)
        # A method is any word that the box likes, so only the usual ones are logged by name.
        method = request.method.decode() if request.method in _METHODS else "OTHER"
        try:
            with self._firewall.flow("http", url.host, url.port, method) as flow:
                await self._forward(flow, client, request, url)
        except (Refused, Unreachable) as error:
            if not client.unanswered:
                raise
            await client.stream.send_final(failure_response(error, url.host, url.port))

    async def _forward(
        self, flow: Flow, client: HttpConnection, request: h11.Request, url: Url
    ) -> None:
        route = await self._router.find_route(flow, plain_http=not url.tls)
        stream, flow.address = await open_server(
            self._router.dialer, route, url, self._trust, self._bounds
        )
        with stream:
            exchange = Exchange(flow, client, stream, route, url, self._bounds)
            # No other upgrade is passed on: over h2c the box could name another host.
            websocket = not url.tls and header(request, b"upgrade").lower() == b"websocket"
            headers = end_to_end(request) + (
                WEBSOCKET if websocket else [(b"Connection", b"close")]
            )
            await exchange.send(exchange.head(request.method, headers))
            await exchange.run(_upload(client, exchange, url))
            if flow.status == 101:
                await client.stream.send(exchange.server.http.trailing_data[0])
                await self._relay.run(flow, client.stream, stream, client.http.trailing_data[0])


async def _upload(client: HttpConnection, exchange: Exchange, url: Url) -> None:
    while piece := await client.piece():
        if not await exchange.send(h11.Data(piece)):
            return
    if await exchange.send(h11.EndOfMessage()) and await client.hangs_up():
        if url.tls:  # It has no half-close.
            raise ConnectionResetError
        with contextlib.suppress(OSError):
            exchange.server.stream.socket.shutdown(socket.SHUT_WR)
