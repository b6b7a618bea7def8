"""Sends a policy's own question to the server whose request it is judging."""

import asyncio
from typing import NamedTuple

import h11

from claude_box.gateway.failures import Malformed, Unreachable
from claude_box.gateway.filtering.router import Router
from claude_box.gateway.http.connection import HttpConnection
from claude_box.gateway.http.exchange import Exchange
from claude_box.gateway.http.pool import Pool
from claude_box.gateway.http.targets import Url
from claude_box.gateway.inspection.inspector import Inspector
from claude_box.gateway.inspection.request import Request
from claude_box.policy.request_policy import Headers

SECONDS = 30
MAX_ANSWER = 1 << 20


class SideRequests(NamedTuple):
    """Asks on behalf of one client, on the connection out that its request will use."""

    router: Router
    inspector: Inspector
    pool: Pool
    via: str
    client: HttpConnection

    async def ask(
        self, origin: Url, method: str, path: str, headers: Headers, body: bytes
    ) -> tuple[int, bytes]:
        """It is a flow of its own, which the rules judge. Raises Refused or Unreachable."""
        url = origin._replace(path=path.encode())
        own = [(b"Host", url.authority), (b"User-Agent", b"claude-box")]
        own += [(b"Content-Length", b"%d" % len(body))] if body else []
        head = h11.Request(method=method, target=url.path, headers=own + headers)
        request = Request(self.client, head, url, self.ask)

        async def converse(exchange: Exchange) -> tuple[int, bytes]:
            try:
                async with asyncio.timeout(SECONDS):
                    await exchange.send(exchange.head(head.method, request.headers))
                    await exchange.send(h11.Data(body))
                    await exchange.send(h11.EndOfMessage())
                    return await _answer(exchange)
            except (OSError, Malformed):
                raise Unreachable("it did not answer a question about the request") from None

        with self.router.firewall.flow(self.via, url.host, url.port, request=request.line) as flow:
            known = self.pool.route_to(url)
            route = await self.router.find_route(flow, plain_http=not url.tls, known=known)
            flow.notes += ("asked by claude-box, to judge a request",)
            await self.inspector.add_credentials(flow, request, route)
            status, answer = await self.pool.request(flow, url, route, converse, repeatable=True)
            flow.status = status
            flow.received += len(answer)
            return status, answer


async def _answer(exchange: Exchange) -> tuple[int, bytes]:
    status, body = 0, bytearray()
    while not isinstance(event := await exchange.receive(), h11.EndOfMessage):
        if isinstance(event, h11.Response):
            status = event.status_code
        elif isinstance(event, h11.Data) and len(body) + len(event.data) <= MAX_ANSWER:
            body += event.data
        else:
            raise Malformed("the answer is too large, or is not one")
    return status, bytes(body)
