"""Serves a connection that knows of no proxy, and that the box's kernel has redirected.

Its client believes that it has reached the server. So nothing is said when the tunnel opens, and a
failure is a reset, unless the client has begun to speak HTTP or SSH and can be told why.
"""

import contextlib
import re
import socket
import struct
import time

from claude_box.gateway.failures import Malformed, Refused, Unreachable
from claude_box.gateway.net.stream import Stream
from claude_box.gateway.proxy.handshakes import Destination
from claude_box.gateway.proxy.responses import explanation, failure_response
from claude_box.gateway.proxy.tunnel import Tunnels
from claude_box.policy.hosts import canonical_host

_SO_ORIGINAL_DST = 80
# family: the option's level, the size of its socket address, and where the IP address is in that
_LAYOUTS = {
    socket.AF_INET: (socket.IPPROTO_IP, 16, slice(4, 8)),
    socket.AF_INET6: (socket.IPPROTO_IPV6, 28, slice(8, 24)),
}
_REQUEST_SECONDS = 0.25
"""How long a client that is not let through has to show what it speaks."""
_REQUEST_LINE = re.compile(rb"[A-Z]+ /\S* HTTP/1\.[01]\r\n")


def original_destination(sock: socket.socket) -> tuple[str, int] | None:
    """Return where the client wanted to go, or None if it came to the gateway on purpose."""
    family = sock.family
    level, size, address = _LAYOUTS[family]
    try:
        found = sock.getsockopt(level, _SO_ORIGINAL_DST, size)
    except OSError:
        return None
    host, port = socket.inet_ntop(family, found[address]), int.from_bytes(found[2:4])
    return None if (host, port) == sock.getsockname()[:2] else (canonical_host(host), port)


class _NotOpened(Exception):
    def __init__(self, error: Refused | Unreachable) -> None:
        self.error = error


class _NoHandshake:
    via = "transparent"
    established = b""

    def __init__(self, destination: Destination) -> None:
        self._destination = destination

    async def read(self, box: Stream, data: bytes, deadline: float) -> Destination:
        return self._destination

    def malformed(self, error: Malformed) -> bytes:
        return b""

    def failed(self, error: Refused | Unreachable, destination: Destination) -> bytes:
        raise _NotOpened(error)


async def serve(box: Stream, tunnels: Tunnels, host: str, port: int) -> None:
    destination = Destination(host, port, b"")
    try:
        await tunnels.serve(box, _NoHandshake(destination), destination)
    except _NotOpened as failure:
        start = b""
        with contextlib.suppress(TimeoutError):
            start = await box.receive(time.monotonic() + _REQUEST_SECONDS)
        if _REQUEST_LINE.match(start):
            await box.send_final(failure_response(failure.error, host, port))
        elif start.startswith(b"SSH-2.0-"):
            await box.send_final(_ssh_disconnect(explanation(failure.error, host, port)))
        else:
            raise failure.error from None


def _ssh_disconnect(text: str) -> bytes:
    """Return a server's greeting and its SSH_MSG_DISCONNECT (RFC 4253), whose text ssh prints."""
    words = text.replace("\n", " ").encode()
    host_not_allowed, no_language = 1, 0
    payload = struct.pack(
        f"!BII{len(words)}sI", 1, host_not_allowed, len(words), words, no_language
    )
    padding = 4 + -(len(payload) + 9) % 8
    packet = struct.pack("!IB", 1 + len(payload) + padding, padding) + payload + bytes(padding)
    return b"SSH-2.0-claude_box\r\n" + packet
