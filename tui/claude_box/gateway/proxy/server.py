"""Serves the proxy port: finds out where a connection wants to go, then hands it on."""

import time
from functools import cached_property
from typing import TYPE_CHECKING

from claude_box.gateway.bounds import Bounds
from claude_box.gateway.certificates import Trust
from claude_box.gateway.dns.server import NameServer
from claude_box.gateway.failures import Malformed, malformed_response
from claude_box.gateway.filtering.firewall import Firewall
from claude_box.gateway.filtering.router import Router
from claude_box.gateway.inspection.setup import Inspection
from claude_box.gateway.net.dialer import Dialer
from claude_box.gateway.net.stream import Stream
from claude_box.gateway.proxy import transparent
from claude_box.gateway.proxy.handshakes import detect, read_start
from claude_box.gateway.proxy.tunnel import Tunnels
from claude_box.gateway.relay import Relay
from claude_box.policy.box_network import DNS_PORT, RESOLVER

if TYPE_CHECKING:
    from claude_box.gateway.proxy.http_requests import HttpRequests
    from claude_box.gateway.proxy.inspected_tunnel import InspectedTunnels


class ProxyServer:
    def __init__(
        self,
        firewall: Firewall,
        dialer: Dialer,
        relay: Relay,
        trust: Trust,
        resolver: NameServer,
        bounds: Bounds,
        inspection: Inspection,
    ) -> None:
        self._router = router = Router(firewall, dialer)
        self._relay = relay
        self._trust = trust
        self._resolver = resolver
        self._bounds = bounds
        self._log = firewall.log
        self._tunnels = Tunnels(router, relay, lambda: self._inspected_tunnels)
        self._inspection = inspection

    async def serve(self, box: Stream) -> None:
        wanted = transparent.original_destination(box.socket)
        if wanted is None:
            await self._serve_request(box)
        elif wanted == (RESOLVER, DNS_PORT):
            await self._resolver.serve_stream(box)
        else:
            await transparent.serve(box, self._tunnels, self._meant_by(wanted[0]), wanted[1])

    def _meant_by(self, host: str) -> str:
        """Return the name for which the resolver gave this address, or else the host itself."""
        return self._resolver.names.name_at(host) or host

    async def _serve_request(self, box: Stream) -> None:
        deadline = time.monotonic() + self._bounds.head_time
        handshake = destination = None
        try:
            if not (start := await read_start(box, deadline)):
                return
            if handshake := detect(start, self._bounds):
                destination = await handshake.read(box, start, deadline)
        except TimeoutError:
            reason = f"no whole request in {self._bounds.head_time:g} s"
            self._log.dropped(handshake.via if handshake else "http", "stalled", reason)
            return
        except Malformed as error:
            self._log.dropped(handshake.via if handshake else "http", "malformed", str(error))
            await box.send_final((handshake.malformed if handshake else malformed_response)(error))
            return
        if handshake and destination:
            # Some clients resolve a name first, and ask their proxy for the address.
            destination = destination._replace(host=self._meant_by(destination.host))
            await self._tunnels.serve(box, handshake, destination)
        else:
            await self._requests.serve(box, start, deadline)

    @cached_property
    def _requests(self) -> "HttpRequests":
        from claude_box.gateway.inspection.inspector import Inspector  # h11 is slow to import.
        from claude_box.gateway.proxy.http_requests import HttpRequests

        inspector = Inspector(self._inspection, self._router.dialer, self._bounds)
        return HttpRequests(self._router, self._relay, self._trust, inspector, self._bounds)

    @cached_property
    def _inspected_tunnels(self) -> "InspectedTunnels":
        from claude_box.gateway.proxy.inspected_tunnel import InspectedTunnels

        firewall = self._router.firewall
        return InspectedTunnels(firewall, self._inspection, self._requests, self._bounds)
