"""Puts a session's gateway together, and offers the supervisor its controls."""

import asyncio
import socket
from collections.abc import Callable, Iterator, Mapping
from functools import cached_property, partial
from typing import TYPE_CHECKING, NamedTuple

from claude_box.gateway.bounds import Bounds
from claude_box.gateway.broker import Upstream, initial_egress
from claude_box.gateway.budget import Budget
from claude_box.gateway.certificates import Trust
from claude_box.gateway.descriptors import Quota, share_descriptors
from claude_box.gateway.failures import response
from claude_box.gateway.filtering.access_log import AccessLog
from claude_box.gateway.filtering.approvals import Approvals, OnQuestions
from claude_box.gateway.filtering.firewall import Firewall
from claude_box.gateway.forwarding import Forwarding, NewSocket, publish
from claude_box.gateway.hooks import MAX_CLIENTS
from claude_box.gateway.inspection.setup import Inspection, credentialed
from claude_box.gateway.listener import Listener, Serve
from claude_box.gateway.net.dialer import Dialer
from claude_box.gateway.net.parent_proxy import read_proxy_settings
from claude_box.gateway.net.resolver import DESCRIPTORS as LOOKUP_DESCRIPTORS
from claude_box.gateway.net.stream import Stream
from claude_box.gateway.relay import DESCRIPTORS as RELAY_DESCRIPTORS
from claude_box.gateway.relay import Relay
from claude_box.policy.egress import Egress
from claude_box.policy.events import Emit
from claude_box.policy.hosts import HostRule
from claude_box.policy.plan import BROKER_PORT, PROXY_PORT, Network
from claude_box.policy.revocation import Change
from claude_box.policy.verdict import Answer, Verdict

if TYPE_CHECKING:
    from claude_box.gateway.broker_server import BrokerServer
    from claude_box.gateway.dns.server import NameServer
    from claude_box.gateway.proxy.server import ProxyServer

_FIXED_DESCRIPTORS = MAX_CLIENTS + LOOKUP_DESCRIPTORS + RELAY_DESCRIPTORS
_PER_EXEC = 8
"""Both ends of three pipes while the command starts, and handles on its processes."""


class _Service(NamedTuple):
    sock: socket.socket
    serve: Serve
    quota: Quota
    via: str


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
        startup_hosts: tuple[str, ...] = (),
        before_send: Callable[[], None],
        on_questions: OnQuestions,
        bounds: Bounds | None = None,
        inspection: Inspection | None = None,
    ) -> None:
        """Raises BoxError for a parent proxy, a CA file or a base URL that cannot be used.

        `direct` are the model API's hosts under `--auth inside`. `before_send` is called after
        each read from the box and before those bytes leave, and may call `raise_floor`. The
        user is not asked about the first connection to each of `startup_hosts`.
        """
        self._network = network
        self._upstream = upstream
        self._bounds = bounds = bounds or Bounds()
        self._trust = Trust(network, environ)
        self._dialer = Dialer(network.hosts, read_proxy_settings(environ), bounds)
        self.log = log = AccessLog(emit)
        approvals = Approvals(log, on_questions, bounds)
        egress = initial_egress(network, upstream, direct)
        self._inspection = inspection = inspection or Inspection()
        egress = egress._replace(credentialed=credentialed(inspection.grants))
        self._firewall = Firewall(
            egress, log, approvals, before_send, inspection.can_end_tls, startup_hosts
        )
        self.exec_quota = Quota(bounds.exec_reserved, bounds.exec_commands, _PER_EXEC)
        """For the supervisor's `exec` commands, which draw on the same descriptors."""
        self._proxy_quota = Quota(bounds.proxy_reserved, bounds.proxy_connections)
        self._queries: socket.socket | None = None
        self.budget = Budget()
        """Counts the broker's tokens. Another must be set before `start`."""
        self._relay: Relay | None = None
        self._listeners: list[Listener] = []
        self._published: dict[int, socket.socket] = {}

    async def start(
        self,
        listeners: Mapping[int, socket.socket],
        new_socket: NewSocket,
        redirect: tuple[socket.socket, socket.socket | None] | None = None,
    ) -> None:
        """Serve the box's listening sockets, which stay the caller's to close after `close`.

        `redirect` is the box's: the socket of its DNS queries, and the proxy port's for IPv6.

        Raises BoxError if a port cannot be published, or the limit on open files is too low.
        """
        self._queries, ipv6 = redirect or (None, None)
        try:
            for port in dict.fromkeys(self._network.publish):
                self._published[port] = publish(port)
            self._relay = Relay()
            services = list(self._services(listeners, new_socket, self._relay))
            quotas = [self.exec_quota, *(service.quota for service in services)]
            share_descriptors(quotas, _FIXED_DESCRIPTORS + self._bounds.idle_connections)
        except BaseException:
            await self.close()
            raise
        for sock, serve, quota, via in services:
            self._listeners.append(Listener(sock, serve, quota, self.log, via))
        if ipv6:
            self._listeners.append(
                Listener(ipv6, self._serve_proxy, self._proxy_quota, self.log, "transparent")
            )
        if self._queries:
            self._queries.setblocking(False)
            asyncio.get_running_loop().add_reader(self._queries, self._serve_queries, self._queries)

    def allow(self, rules: tuple[HostRule, ...], once: bool = False) -> None:
        """Allow hosts, even under the floor, and release what is held for them.

        `once` is good for one connection: the oldest that is held, or else the next.
        Raises ClaudeBoxError.
        """
        self._firewall.check_inspectable(rules)
        self._firewall.allow(rules, once)

    def deny(self, rules: tuple[HostRule, ...]) -> None:
        """Deny hosts, refuse what is held for them, and cut their open connections."""
        self._firewall.check_inspectable(rules)
        self._firewall.deny(rules)

    def revoke(self, rules: list[Change]) -> None:
        """Take rules out of force, and cut the open connections that an allow rule covers."""
        self._firewall.revoke(rules)

    @property
    def egress(self) -> Egress:
        return self._firewall.egress

    @property
    def single_use(self) -> tuple[HostRule, ...]:
        return self._firewall.single_use

    def answer(self, connection: int, answer: Answer) -> None:
        """Answer a held connection. Raises UsageError if it no longer waits."""
        self._firewall.answer(connection, answer)

    def raise_floor(self, verdict: Verdict, reason: str) -> None:
        """Cut all but the model API. The reason is a clause: "a secret was read (PATH)".

        A new reason also closes what the user has let through since the last one.
        """
        self._firewall.raise_floor(verdict, reason)

    def lower_floor(self, verdict: Verdict, reason: str = "") -> None:
        """Set the floor to what the remaining taint demands. ALLOW removes it.

        Nothing is cut, and connections that only the floor was holding go through.
        """
        self._firewall.lower_floor(verdict, reason)

    async def check_upstream(self) -> str | None:
        """Return why the model API cannot be reached, if so. It connects but sends nothing."""
        return await self._broker.check() if self._upstream else None

    async def close(self) -> None:
        """Close every connection and log its end. Safe to call twice."""
        if self._queries:
            asyncio.get_running_loop().remove_reader(self._queries)
            self._queries = None
        listeners, self._listeners = self._listeners, []
        await asyncio.gather(*(listener.close() for listener in listeners))
        if "_broker" in vars(self):  # It is made at its first use.
            self._broker.close()
        while self._published:
            self._published.popitem()[1].close()
        if self._relay:
            self._relay.close()
            self._relay = None

    def _services(
        self, listeners: Mapping[int, socket.socket], new_socket: NewSocket, relay: Relay
    ) -> Iterator[_Service]:
        bounds = self._bounds
        yield _Service(listeners[PROXY_PORT], self._serve_proxy, self._proxy_quota, "connect")
        quota = Quota(bounds.broker_reserved, bounds.broker_connections)
        yield _Service(listeners[BROKER_PORT], self._serve_broker, quota, "broker")
        forwarding = Forwarding(self._firewall, relay, new_socket, bounds)
        for port in dict.fromkeys(self._network.host_ports):
            quota = Quota(bounds.port_reserved, bounds.port_connections)
            yield _Service(listeners[port], partial(forwarding.to_host, port), quota, "host-port")
        for port, sock in self._published.items():
            quota = Quota(bounds.port_reserved, bounds.port_connections)
            yield _Service(sock, partial(forwarding.to_box, port), quota, "publish")

    @cached_property
    def _proxy(self) -> "ProxyServer":
        """Each server is imported at its first connection, which many commands never make."""
        from claude_box.gateway.proxy.server import ProxyServer

        assert self._relay is not None
        return ProxyServer(
            self._firewall,
            self._dialer,
            self._relay,
            self._trust,
            self._resolver,
            self._bounds,
            self._inspection,
        )

    async def _serve_proxy(self, box: Stream) -> None:
        await self._proxy.serve(box)

    @cached_property
    def _resolver(self) -> "NameServer":
        from claude_box.gateway.dns.names import NameTable
        from claude_box.gateway.dns.server import NameServer

        return NameServer(NameTable(self._bounds.names), self._network.hosts, self._log_unserved)

    def _serve_queries(self, queries: socket.socket) -> None:
        try:
            self._resolver.serve_datagrams(queries)
        except Exception as error:  # As in a listener, nothing that a box sends ends the session.
            self.log.fault("dns", error)

    def _log_unserved(self, name: str, record: str) -> None:
        reason = f"the box's resolver has only addresses, and no {record} records"
        self.log.dropped("dns", "dns-type", reason, name)

    @cached_property
    def _broker(self) -> "BrokerServer":
        from claude_box.gateway.broker_server import BrokerServer  # h11 is slow to import.

        assert self._upstream is not None
        return BrokerServer(
            self._upstream, self._firewall, self._dialer, self._trust, self._bounds, self.budget
        )

    async def _serve_broker(self, box: Stream) -> None:
        if self._upstream:
            await self._broker.serve(box)
        else:
            text = "claude-box: this session brokers no credential for the model API."
            await box.send_final(response(403, "Forbidden", text))
