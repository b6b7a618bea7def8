"""Ports that are forwarded between the host's loopback and the box's, in either direction."""

import contextlib
import socket
from collections.abc import Awaitable, Callable

from claude_box.errors import BoxError
from claude_box.gateway.bounds import Bounds
from claude_box.gateway.failures import Unreachable, describe
from claude_box.gateway.gate import Gate
from claude_box.gateway.passage import Passage
from claude_box.gateway.relay import Relay
from claude_box.gateway.wire import Wire, connect
from claude_box.policy.hosts import LOOPBACK_NAMES
from claude_box.policy.verdict import Decision, Verdict

NewSocket = Callable[[socket.AddressFamily], Awaitable[socket.socket]]

# A server that was told "localhost" may be on either.
_LOOPBACK = ((socket.AF_INET, "127.0.0.1"), (socket.AF_INET6, "::1"))


class Forwarding:
    def __init__(self, gate: Gate, relay: Relay, in_box: NewSocket, bounds: Bounds) -> None:
        self._gate = gate
        self._relay = relay
        self._in_box = in_box
        self._bounds = bounds

    async def to_host(self, port: int, box: Wire) -> None:
        with (
            self._gate.passage("host-port", "localhost", port) as passage,
            await self._open(passage, _on_host) as host,
        ):
            await self._relay.run(passage, box, host)

    async def to_box(self, port: int, host: Wire) -> None:
        with (
            self._gate.passage("publish", "localhost", port) as passage,
            await self._open(passage, self._in_box) as box,
        ):
            await self._relay.run(passage, box, host)

    async def _open(self, passage: Passage, new_socket: NewSocket) -> Wire:
        port = passage.port
        granted = Decision(Verdict.ALLOW, passage.via, f"--{passage.via} {port}")
        passage.aliases = LOOPBACK_NAMES
        decision, _ = await self._gate.admit(passage, lambda e: e.decide_forward(port, granted))
        self._gate.let_through(passage, decision)
        for family, address in _LOOPBACK:
            with contextlib.suppress(OSError, BoxError):
                sock = await new_socket(family)
                wire = await connect(sock, address, port, self._bounds.connect_time)
                passage.address = address
                return wire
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
