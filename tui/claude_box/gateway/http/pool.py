"""Keeps connections to servers open between requests, which saves each two or three round trips.

- A connection is kept only after a whole request and a whole response.
- It is used again only if the server has sent nothing since, not even its close.
- A server's close can still cross a request on the wire, and a router can forget a connection
  without a word. A repeatable request is then sent once more, on a new connection, and its event
  says so. `Exchange.resend_if_stale` has the conditions.

A kept connection carries no permission: the caller judges each request before it comes here.
"""

import asyncio
import contextlib
import time
from collections.abc import Awaitable, Callable
from typing import NamedTuple, TypeVar

from claude_box.gateway.bounds import Bounds
from claude_box.gateway.certificates import Trust
from claude_box.gateway.filtering.flow import Flow
from claude_box.gateway.http.exchange import Exchange, Server, Stale
from claude_box.gateway.http.targets import Url
from claude_box.gateway.net.dialer import Dialer, Route
from claude_box.gateway.net.tls import TlsStream

T = TypeVar("T")

RESENT = "sent again on a new connection, since the kept one was dead"


class _Idle(NamedTuple):
    server: Server
    since: float
    timer: asyncio.TimerHandle


class Pool:
    def __init__(self, dialer: Dialer, trust: Trust, bounds: Bounds, size: int) -> None:
        self._dialer = dialer
        self._trust = trust
        self._bounds = bounds
        self._size = size
        self._loop = asyncio.get_running_loop()
        self._idle: list[_Idle] = []
        """The oldest first."""

    def route_to(self, url: Url) -> Route | None:
        """Return the route of a connection that is kept for this URL. It saves a lookup."""
        server = self._newest(url)
        return server.route if server else None

    async def request(
        self,
        flow: Flow,
        url: Url,
        route: Route,
        converse: Callable[[Exchange], Awaitable[T]],
        *,
        repeatable: bool,
        reroute: Callable[[Url], Awaitable[Route]] | None = None,
    ) -> T:
        """Have `converse` make one request. Raises Unreachable, and what `converse` raises.

        It is called a second time only if the request is `repeatable`: nothing of it has been
        used up, and it does no harm if the server got the first too. `reroute` then finds the
        route afresh, since the connection may have died because the server has moved.
        """
        if server := self._newest(url):
            self._remove(server)
            if server.route != route:  # One of its addresses has been denied since.
                server.stream.close()
            else:
                exchange = Exchange(flow, server, url, self._bounds)
                if repeatable:
                    exchange.resend_if_stale()
                with contextlib.suppress(Stale):
                    return await self._run(exchange, server, converse)
                flow.notes += (RESENT,)
                self.close()  # The others have been idle for longer still.
                route = await reroute(url) if reroute else route
        elif len(self._idle) == self._size:
            self._drop(self._idle[0].server)  # Its descriptor is needed.
        server = await self.open(url, route)
        return await self._run(Exchange(flow, server, url, self._bounds), server, converse)

    async def open(self, url: Url, route: Route) -> Server:
        """Return a new connection that is ready for a request. Raises Unreachable."""
        if not url.tls:
            return Server(url.origin, route, *await self._dialer.open(route))
        context = self._trust.context
        stream, address = await self._dialer.tunnel(route)
        try:
            secure = TlsStream(stream, context, url.host)
            await secure.handshake(self._bounds.connect_time)
        except BaseException:
            stream.close()
            raise
        return Server(url.origin, route, secure, address)

    def keep(self, server: Server) -> None:
        timer = self._loop.call_later(self._bounds.idle_time, self._drop, server)
        self._loop.add_reader(server.stream.socket.fileno(), self._drop_unless_quiet, server)
        self._idle.append(_Idle(server, _now(), timer))
        self._drop_unless_quiet(server)  # TLS's close may have been read with the response.
        if len(self._idle) > self._size:
            self._drop(self._idle[0].server)

    def close(self) -> None:
        """Close the idle connections."""
        while self._idle:
            self._drop(self._idle[0].server)

    async def _run(
        self, exchange: Exchange, server: Server, converse: Callable[[Exchange], Awaitable[T]]
    ) -> T:
        try:
            result = await converse(exchange)
        except BaseException:
            server.stream.abort()
            raise
        if exchange.can_be_reused:
            server.stream.give_up_after(None)
            self.keep(server)
        else:
            server.stream.close()
        return result

    def _newest(self, url: Url) -> Server | None:
        """Return the connection for this URL that was used last, and drop the dead on the way."""
        for server, since, _ in self._idle[::-1]:
            if server.origin == url.origin:
                if _now() - since < self._bounds.idle_time and server.stream.is_quiet():
                    return server
                self._drop(server)
        return None

    def _remove(self, server: Server) -> None:
        [idle] = (each for each in self._idle if each.server is server)
        self._idle.remove(idle)
        idle.timer.cancel()
        self._loop.remove_reader(server.stream.socket.fileno())

    def _drop_unless_quiet(self, server: Server) -> None:
        """A server that closes waits for this end to close too."""
        if not server.stream.is_quiet():
            self._drop(server)

    def _drop(self, server: Server) -> None:
        self._remove(server)
        server.stream.close()


def _now() -> float:
    """Unlike the event loop's clock, this one counts the time for which a laptop has slept."""
    return time.clock_gettime(time.CLOCK_BOOTTIME)
