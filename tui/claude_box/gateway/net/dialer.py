"""Opens connections on the host's network, directly or through the parent proxy."""

import contextlib
import re
import time
from collections.abc import Mapping
from typing import NamedTuple

from claude_box.gateway.bounds import Bounds
from claude_box.gateway.failures import Unreachable, describe
from claude_box.gateway.net.parent_proxy import ParentProxy, ProxySettings
from claude_box.gateway.net.resolver import Resolver
from claude_box.gateway.net.stream import Stream, connect, new_socket, ready
from claude_box.policy.hosts import is_address, join_host_port

_ADDRESSES_TRIED = 4
_PATIENCE = 3
"""Seconds for a step that has an alternative: another address, or the proxy's own lookup."""
_STATUS_LINE = re.compile(rb"HTTP/1\.[01] ([0-9]{3})")


class Route(NamedTuple):
    port: int
    addresses: tuple[str, ...]
    """Without a proxy, only these are dialled. With one, there may be none."""
    proxy: ParentProxy | None = None
    target: str = ""
    """What the proxy is asked for: HOST:PORT."""


class Dialer:
    def __init__(self, hosts: Mapping[str, str], proxies: ProxySettings, bounds: Bounds) -> None:
        self._hosts = hosts
        self._proxies = proxies
        self._bounds = bounds
        self._resolver = Resolver()

    async def route(self, host: str, port: int, *, plain_http: bool, checked: bool) -> Route:
        """Resolve a host, once. Raises Unreachable.

        A proxy does its own lookup, and may know names that this machine does not. If the
        addresses are to be `checked`, one is tried here too.
        """
        known = self._known(host)
        proxy = self._proxies.proxy_for((host, *known), port, plain_http)
        if proxy is None:
            return Route(port, known or await self._look_up(host))
        target = join_host_port(known[0] if known else host, port)
        if checked and not known:
            with contextlib.suppress(Unreachable):
                known = await self._resolver.look_up(host, _PATIENCE)
        return Route(port, known, proxy, target)

    async def open(self, route: Route) -> tuple[Stream, str]:
        """Connect to the route's first hop, and return the address too. Raises Unreachable."""
        if route.proxy is None:
            return await self._dial(route.addresses, route.port)
        try:
            addresses = self._known(route.proxy.host) or await self._look_up(route.proxy.host)
            return await self._dial(addresses, route.proxy.port)
        except Unreachable as error:
            raise Unreachable(f"the proxy at {route.proxy} is out of reach: {error}") from None

    async def tunnel(self, route: Route) -> tuple[Stream, str]:
        """Connect to the route's far end, through its proxy if it has one."""
        stream, address = await self.open(route)
        if route.proxy:
            try:
                await self._ask_for_tunnel(stream, route.proxy, route.target.encode())
            except BaseException:
                stream.close()
                raise
        return stream, address

    def _known(self, host: str) -> tuple[str, ...]:
        if host in self._hosts:
            return (self._hosts[host],)
        return (host,) if is_address(host) else ()

    async def _look_up(self, host: str) -> tuple[str, ...]:
        return await self._resolver.look_up(host, self._bounds.lookup_time)

    async def _dial(self, addresses: tuple[str, ...], port: int) -> tuple[Stream, str]:
        *others, last = addresses[:_ADDRESSES_TRIED]
        for address in others:
            with contextlib.suppress(OSError):
                return await connect(new_socket(address), address, port, _PATIENCE), address
        try:
            return await connect(new_socket(last), last, port, self._bounds.connect_time), last
        except OSError as error:
            raise Unreachable(f"connecting failed: {describe(error)}") from None

    async def _ask_for_tunnel(self, stream: Stream, proxy: ParentProxy, target: bytes) -> None:
        headers = b"".join(b"%s: %s\r\n" % header for header in [(b"Host", target), *proxy.headers])
        deadline = time.monotonic() + self._bounds.connect_time
        try:
            await stream.send(b"CONNECT %s HTTP/1.1\r\n%s\r\n" % (target, headers))
            status = _STATUS_LINE.match(await self._read_head(stream, deadline))
        except OSError as error:
            raise Unreachable(f"the proxy at {proxy} failed: {describe(error)}") from None
        if status is None or not status[1].startswith(b"2"):
            raise proxy_refusal(proxy, int(status[1]) if status else None)

    async def _read_head(self, stream: Stream, deadline: float) -> bytes:
        """Read the proxy's answer a byte at a time, since what follows belongs to the tunnel."""
        head = bytearray()
        while not head.endswith((b"\n\r\n", b"\n\n")) and len(head) < self._bounds.head_size:
            try:
                byte = stream.socket.recv(1)
            except BlockingIOError:
                await ready(stream.socket, deadline)
                continue
            if not byte:
                return b""
            head += byte
        return bytes(head)


def proxy_refusal(proxy: ParentProxy, status: int | None) -> Unreachable:
    hint = ": check the user and password in HTTPS_PROXY" if status == 407 else ""
    return Unreachable(f"the proxy at {proxy} answered {status or 'with no HTTP'}{hint}")
