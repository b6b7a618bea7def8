"""Tells a plain-HTTP port from a TLS one, which a port's number does not.

A box can send plain HTTP to any port. If the user meant a TLS port, the value would cross the
network in clear text before the server could object.
"""

import contextlib
import ssl
import time

from claude_box.gateway.bounds import Bounds
from claude_box.gateway.net.dialer import Dialer, Route

_HTTP_PORT = 80
_TLS_RECORDS = (b"\x15\x03", b"\x16\x03")


class PlainPorts:
    def __init__(self, dialer: Dialer, bounds: Bounds) -> None:
        self._dialer = dialer
        self._bounds = bounds
        self._known: dict[tuple[str, int], bool] = {}

    async def is_plain(self, host: str, route: Route) -> bool:
        """True for port 80, and for one that answers a TLS greeting with something else."""
        if (port := route.port) == _HTTP_PORT:
            return True
        if (host, port) not in self._known and (answer := await self._greet(host, route)):
            self._known[host, port] = not any(r.startswith(answer[:2]) for r in _TLS_RECORDS)
        return self._known.get((host, port), False)

    async def _greet(self, host: str, route: Route) -> bytes:
        hello = ssl.MemoryBIO()
        tls = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT).wrap_bio(ssl.MemoryBIO(), hello, False, host)
        with contextlib.suppress(ssl.SSLWantReadError):
            tls.do_handshake()
        stream, _ = await self._dialer.tunnel(route)
        with stream, contextlib.suppress(OSError):
            await stream.send(hello.read() + b"\r\n\r\n")  # An HTTP server waits for a blank line.
            return await stream.receive(time.monotonic() + self._bounds.connect_time)
        return b""
