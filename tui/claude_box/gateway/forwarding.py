"""Ports that are forwarded between the host's loopback and the box's, in either direction."""

import contextlib
import socket
from collections.abc import Awaitable, Callable

from claude_box.errors import BoxError
from claude_box.gateway.bounds import Bounds
from claude_box.gateway.failures import Unreachable, describe
from claude_box.gateway.filtering.firewall import Firewall
from claude_box.gateway.filtering.flow import Flow
from claude_box.gateway.net.stream import Stream, connect
from claude_box.gateway.relay import Relay
from claude_box.policy.hosts import LOOPBACK_NAMES
from claude_box.policy.verdict import Decision, Verdict

NewSocket = Callable[[socket.AddressFamily], Awaitable[socket.socket]]

# A server that was told "localhost" may be on either.
_LOOPBACK = ((socket.AF_INET, "127.0.0.1"), (socket.AF_INET6, "::1"))


class Forwarding:
    def __init__(self, firewall: Firewall, relay: Relay, in_box: NewSocket, bounds: Bounds) -> None:
        self._firewall = firewall
        self._relay = relay
        self._in_box = in_box
        self._bounds = bounds

    async def to_host(self, port: int, box: Stream) -> None:
        with (
            self._firewall.flow("host-port", "localhost", port) as flow,
            await self._open(flow, _on_host) as host,
        ):
            await self._relay.run(flow, box, host)

    async def to_box(self, port: int, host: Stream) -> None:
        with (
            self._firewall.flow("publish", "localhost", port) as flow,
            await self._open(flow, self._in_box) as box,
        ):
            await self._relay.run(flow, box, host)

    async def _open(self, flow: Flow, new_socket: NewSocket) -> Stream:
        port = flow.port
        granted = Decision(Verdict.ALLOW, flow.via, f"--{flow.via} {port}")
        flow.aliases = LOOPBACK_NAMES
        decision, _ = await self._firewall.admit(flow, lambda e: e.decide_forward(port, granted))
        self._firewall.let_through(flow, decision)
        for family, address in _LOOPBACK:
            with contextlib.suppress(OSError, BoxError):
                sock = await new_socket(family)
                stream = await connect(sock, address, port, self._bounds.connect_time)
                flow.address = address
                return stream
        raise Unreachable("nothing listens on that port")


async def _on_host(family: socket.AddressFamily) -> socket.socket:
    return socket.socket(family)


def publish(port: int) -> socket.socket:
    try:
        return socket.create_server(("127.0.0.1", port))
    except OSError as error:
        remedy = "Stop what uses that port, or publish another."
        if isinstance(error, PermissionError):
            remedy = "Only root may listen below port 1024. Serve on a higher port."
        problem = f"cannot publish port {port} on 127.0.0.1: {describe(error)}"
        raise BoxError(problem, remedy) from None
