"""Proxy requests with a whole URL. Each is judged on its own and gets its own connection out."""

import contextlib
import socket

import h11

from claude_box.gateway.exchange import WEBSOCKET, Exchange, open_server
from claude_box.gateway.failures import Malformed, Refused, Unreachable, failure_response
from claude_box.gateway.outlet import Outlet
from claude_box.gateway.passage import Passage
from claude_box.gateway.peer import Peer, end_to_end, header, serve_requests
from claude_box.gateway.targets import Url, parse_url
from claude_box.gateway.wire import Wire

_METHODS = frozenset(b"GET HEAD POST PUT PATCH DELETE OPTIONS".split())


class PlainHttp:
    def __init__(self, outlet: Outlet) -> None:
        self._outlet = outlet
        self._gate, self._bounds = outlet.gate, outlet.bounds

    async def serve(self, box: Wire, data: bytes, deadline: float) -> None:
        client = Peer(box, self._bounds, is_box=True)
        client.http.receive_data(data)
        await serve_requests(client, deadline, self._handle, self._gate, "http", self._bounds)

    async def _handle(self, client: Peer, request: h11.Request) -> None:
        # A company proxy would answer TRACE with the request that it got, password and all.
        if request.method.upper() in (b"CONNECT", b"TRACE"):
            raise Malformed("this method is not served here", 405)
        url = parse_url(request.target)
        # A method is any word that the box likes, so only the usual ones are logged by name.
        method = request.method.decode() if request.method in _METHODS else "OTHER"
        try:
            with self._gate.passage("http", url.host, url.port, method) as passage:
                await self._forward(passage, client, request, url)
        except (Refused, Unreachable) as error:
            if not client.unanswered:
                raise
            await client.wire.say_last(failure_response(error, url.host, url.port))

    async def _forward(
        self, passage: Passage, client: Peer, request: h11.Request, url: Url
    ) -> None:
        route = await self._outlet.find_route(passage, plain_http=not url.tls)
        wire, passage.address = await open_server(
            self._outlet.dialer, route, url, self._outlet.trust, self._bounds
        )
        with wire:
            exchange = Exchange(passage, client, wire, route, url, self._bounds)
            # No other upgrade is passed on: over h2c the box could name another host.
            websocket = not url.tls and header(request, b"upgrade").lower() == b"websocket"
            headers = end_to_end(request) + (
                WEBSOCKET if websocket else [(b"Connection", b"close")]
            )
            await exchange.send(exchange.head(request.method, headers))
            await exchange.run(_upload(client, exchange, url))
            if passage.status == 101:
                await client.wire.send(exchange.server.http.trailing_data[0])
                await self._outlet.relay.run(
                    passage, client.wire, wire, client.http.trailing_data[0]
                )


async def _upload(client: Peer, exchange: Exchange, url: Url) -> None:
    while piece := await client.piece():
        if not await exchange.send(h11.Data(piece)):
            return
    if await exchange.send(h11.EndOfMessage()) and await client.hangs_up():
        if url.tls:  # It has no half-close.
            raise ConnectionResetError
        with contextlib.suppress(OSError):
            exchange.server.wire.socket.shutdown(socket.SHUT_WR)
