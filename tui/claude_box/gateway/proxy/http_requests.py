"""Serves HTTP requests: those that come with a whole URL, and those inside an inspected tunnel.

Each request is a flow, and is judged on its own. The connection out is kept for the same client's
next request, and for no other's: some ways of logging in, such as NTLM, belong to a connection.
"""

from functools import partial
from http import HTTPStatus

import h11

from claude_box.gateway.bounds import Bounds
from claude_box.gateway.certificates import Trust
from claude_box.gateway.failures import Malformed, Refused, Unreachable
from claude_box.gateway.filtering.flow import Flow
from claude_box.gateway.filtering.router import Router
from claude_box.gateway.http import websocket
from claude_box.gateway.http.connection import HttpConnection, serve_requests
from claude_box.gateway.http.exchange import WEBSOCKET, Exchange
from claude_box.gateway.http.pool import Pool
from claude_box.gateway.http.targets import Url, parse_url
from claude_box.gateway.inspection.inspector import Answered, Inspector
from claude_box.gateway.inspection.request import Request, host_agrees
from claude_box.gateway.net.stream import Stream
from claude_box.gateway.proxy.responses import failure_response
from claude_box.gateway.proxy.side_requests import SideRequests
from claude_box.gateway.relay import Relay
from claude_box.policy.request_policy import Reply
from claude_box.policy.verdict import Decision, Verdict

_OTHER_HOST = Decision(Verdict.DENY, "host-header", "the Host header names another host")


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
        pool = Pool(self._router.dialer, self._trust, self._bounds, 1)
        with self._firewall.keeping(pool.close):
            handle = partial(self._handle, via, origin, pool)
            await serve_requests(client, deadline, handle, self._firewall.log, via, self._bounds)

    async def _handle(
        self, via: str, origin: Url | None, pool: Pool, client: HttpConnection, head: h11.Request
    ) -> None:
        # A server or a parent proxy would answer TRACE with the request, password and all.
        if head.method.upper() in (b"CONNECT", b"TRACE", b"TRACK"):
            raise Malformed("this method is not served here", 405)
        if origin and head.target.startswith(b"/"):
            named = origin._replace(path=head.target)
        else:
            named = parse_url(head.target)
        url = origin._replace(path=named.path) if origin else named
        side_requests = SideRequests(self._router, self._inspector, pool, via, client)
        request = Request(client, head, url, side_requests.ask)
        flow = None
        try:
            with self._firewall.flow(via, url.host, url.port, request=request.line) as flow:
                if flow.inspected and not (named == url and host_agrees(head, url)):
                    raise Refused(_OTHER_HOST)
                await self._forward(flow, client, request, pool)
        except Answered as answered:
            await _answer(client, request, answered.reply)
        except (Refused, Unreachable) as error:
            if not client.unanswered:
                raise
            await client.stream.send_final(failure_response(error, url.host, url.port, flow))

    async def _forward(
        self, flow: Flow, client: HttpConnection, request: Request, pool: Pool
    ) -> None:
        url, vet = request.url, partial(self._inspector.vet, request)
        route = await self._router.find_route(
            flow, plain_http=not url.tls, known=pool.route_to(url), vet=vet
        )
        secrets = await self._inspector.add_credentials(flow, request, route)
        # No other upgrade is passed on: over h2c the box could name another host.
        headers = request.headers + (WEBSOCKET if request.opens_websocket else [])

        async def converse(exchange: Exchange) -> None:
            exchange.blank(secrets)
            await exchange.send(exchange.head(request.head.method, headers))
            await exchange.run(client, _upload(client, request, exchange))
            if flow.status == 101:
                await self._carry_websocket(flow, client, exchange, url)
            if exchange.has_blanked:
                flow.notes += ("a secret in the response was blanked",)

        await pool.request(flow, url, route, converse, repeatable=request.is_repeatable)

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
        exchange.half_close()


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
