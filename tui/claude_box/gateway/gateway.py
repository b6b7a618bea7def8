"""A session's gateway, as its supervisor sees it."""

import asyncio
import resource
import socket
from collections.abc import Awaitable, Callable, Mapping
from functools import cached_property, partial
from typing import TYPE_CHECKING

from claude_box.gateway.bounds import Bounds
from claude_box.gateway.broker import Upstream
from claude_box.gateway.certificates import Trust
from claude_box.gateway.company import read_company
from claude_box.gateway.dialer import Dialer
from claude_box.gateway.failures import response
from claude_box.gateway.forwarding import Forwarding, NewSocket, publish
from claude_box.gateway.gate import Gate
from claude_box.gateway.held import Held, OnQuestions
from claude_box.gateway.journal import Journal
from claude_box.gateway.listener import Listener
from claude_box.gateway.outlet import Outlet
from claude_box.gateway.proxy import ProxyPort
from claude_box.gateway.relay import Relay
from claude_box.gateway.wire import Wire
from claude_box.policy.egress import ANTHROPIC_API, Egress
from claude_box.policy.events import Emit
from claude_box.policy.hosts import HostRule
from claude_box.policy.plan import BROKER_PORT, PROXY_PORT, Network
from claude_box.policy.verdict import Answer, Verdict

if TYPE_CHECKING:
    from claude_box.gateway.broker_port import BrokerPort

_DESCRIPTORS = 16384


class Gateway:
    """Every method is for the event loop's own thread."""

    def __init__(
        self,
        network: Network,
        emit: Emit,
        environ: Mapping[str, str],
        *,
        upstream: Upstream | None,
        direct: tuple[HostRule, ...] = (),
        before_send: Callable[[], None],
        on_questions: OnQuestions,
        bounds: Bounds | None = None,
    ) -> None:
        """Raises BoxError for a company proxy, a CA file or a base URL that cannot be used.

        `direct` are the model API's hosts under `--auth inside`. `before_send` is called after
        each read from the box and before those bytes leave, and may call `raise_floor`.
        """
        self._network = network
        self._upstream = upstream
        self._bounds = bounds = bounds or Bounds()
        self._trust = Trust(network, environ)
        self._dialer = Dialer(network.hosts, read_company(environ), bounds)
        brokered = (HostRule(upstream.url.host, upstream.url.port),) if upstream else ()
        journal = Journal(emit, bounds)
        self._gate = Gate(
            Egress(network, direct, (ANTHROPIC_API, *brokered)),
            journal,
            Held(journal, on_questions, bounds),
            before_send,
        )
        self._relay: Relay | None = None
        self._listeners: list[Listener] = []
        self._published: dict[int, socket.socket] = {}

    async def start(self, listeners: Mapping[int, socket.socket], new_socket: NewSocket) -> None:
        """Serve the box's listening sockets, which stay the caller's to close after `close`.

        Raises BoxError if a port cannot be published.
        """
        try:
            for port in dict.fromkeys(self._network.publish):
                self._published[port] = publish(port)
        except BaseException:
            await self.close()
            raise
        _make_room_for_sockets()
        gate, bounds = self._gate, self._bounds
        self._relay = relay = Relay()
        proxy = ProxyPort(Outlet(gate, self._dialer, relay, self._trust, bounds))
        forwarding = Forwarding(gate, relay, new_socket, bounds)

        def listen(
            sock: socket.socket, serve: Callable[[Wire], Awaitable[None]], limit: int, via: str
        ) -> None:
            self._listeners.append(Listener(sock, serve, limit, gate, via))

        listen(listeners[PROXY_PORT], proxy.serve, bounds.proxy_connections, "connect")
        listen(listeners[BROKER_PORT], self._serve_broker, bounds.broker_connections, "broker")
        for port in dict.fromkeys(self._network.host_ports):
            to_host = partial(forwarding.to_host, port)
            listen(listeners[port], to_host, bounds.port_connections, "host-port")
        for port, sock in self._published.items():
            listen(sock, partial(forwarding.to_box, port), bounds.port_connections, "publish")

    def allow(self, rules: tuple[HostRule, ...], once: bool = False) -> None:
        """Releases what is held, and lets a host through the floor. `once` is good for one
        connection: the oldest that is held, or else the next. Raises ClaudeBoxError."""
        self._gate.allow(rules, once)

    def deny(self, rules: tuple[HostRule, ...]) -> None:
        """Also refuses what is held and cuts what is open."""
        self._gate.deny(rules)

    def answer(self, connection: int, answer: Answer) -> None:
        """A deny holds for the session. Raises UsageError if the connection no longer waits."""
        self._gate.answer(connection, answer)

    def raise_floor(self, verdict: Verdict, reason: str) -> None:
        """Cut all but the model API. The reason is a clause: "a secret was read (PATH)".

        A new reason also closes what the user has let through since the last one.
        """
        self._gate.raise_floor(verdict, reason)

    def lower_floor(self, verdict: Verdict, reason: str = "") -> None:
        """Set the floor to what the remaining taint demands. ALLOW removes it.

        Nothing is cut, and connections that only the floor was holding go through.
        """
        self._gate.lower_floor(verdict, reason)

    async def check_upstream(self) -> str | None:
        """Why the model API cannot be reached, if so. It connects, and sends no request."""
        return await self._broker.check() if self._upstream else None

    async def close(self) -> None:
        """Close every connection and log its end. Safe to call twice."""
        listeners, self._listeners = self._listeners, []
        await asyncio.gather(*(listener.close() for listener in listeners))
        while self._published:
            self._published.popitem()[1].close()
        if self._relay:
            self._relay.close()
            self._relay = None
        self._gate.journal.flush()

    @cached_property
    def _broker(self) -> "BrokerPort":
        from claude_box.gateway.broker_port import BrokerPort  # h11 is slow to import.

        assert self._upstream is not None
        return BrokerPort(self._upstream, self._gate, self._dialer, self._trust, self._bounds)

    async def _serve_broker(self, box: Wire) -> None:
        if self._upstream:
            await self._broker.serve(box)
        else:
            text = "claude-box: this session brokers no credential for the model API."
            await box.say_last(response(403, "Forbidden", text))


def _make_room_for_sockets() -> None:
    """The usual soft limit, 1,024 descriptors, is reached at 500 tunnels."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, min(_DESCRIPTORS, hard)), hard))
