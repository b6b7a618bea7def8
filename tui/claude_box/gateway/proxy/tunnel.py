"""Serves a tunnel whose destination is known, whichever protocol asked for it."""

from collections.abc import Callable
from typing import TYPE_CHECKING

from claude_box.gateway.failures import Malformed, Refused, Unreachable
from claude_box.gateway.filtering.flow import Flow
from claude_box.gateway.filtering.router import Router
from claude_box.gateway.net.stream import Stream
from claude_box.gateway.proxy.client_hello import Opening
from claude_box.gateway.proxy.handshakes import Destination, Handshake
from claude_box.gateway.relay import OpeningCheck, Relay
from claude_box.policy.egress import MODEL_API
from claude_box.policy.verdict import Decision, Verdict

if TYPE_CHECKING:
    from claude_box.gateway.proxy.inspected_tunnel import InspectedTunnels


class Tunnels:
    def __init__(
        self, router: Router, relay: Relay, inspected: "Callable[[], InspectedTunnels]"
    ) -> None:
        self._router = router
        self._firewall = router.firewall
        self._relay = relay
        self._inspected = inspected

    async def serve(self, box: Stream, handshake: Handshake, destination: Destination) -> None:
        """Serve a tunnel until it ends: request by request if it is inspected, or else unread."""
        host, port, early_data = destination
        if self._firewall.judges_requests(host, port) or await self._relay_unless_inspected(
            box, handshake, destination
        ):
            await box.send(handshake.established)
            await self._inspected().serve(box, handshake.via, host, port, early_data)

    async def _relay_unless_inspected(
        self, box: Stream, handshake: Handshake, destination: Destination
    ) -> bool:
        """Judge, dial, reply and relay. Return True if the user allowed only some requests."""
        host, port, early_data = destination
        established = False
        try:
            with self._firewall.flow(handshake.via, host, port) as flow:
                flow.is_tunnel = True
                route = await self._router.find_route(flow, plain_http=False)
                if flow.inspected:
                    return True
                outside, flow.address = await self._router.dialer.tunnel(route)
                with outside:
                    established = True
                    await box.send(handshake.established)
                    await self._relay.run(flow, box, outside, early_data, self._opening_check(flow))
        except (Refused, Unreachable) as error:
            if established:
                raise
            await box.send_final(handshake.failed(error, destination))
        return False

    def _opening_check(self, flow: Flow) -> OpeningCheck:
        """Return a check of the TLS server name. A server may still speak first."""
        opening = Opening()

        def check(data: bytes) -> bytes | None:
            try:
                if not opening.feed(data):
                    return None
            except Malformed as error:
                raise Refused(Decision(Verdict.DENY, "malformed", str(error))) from None
            if (name := opening.server_name) and name != flow.host:
                self._check_server_name(flow, name)
            return bytes(opening.data)

        return check

    def _check_server_name(self, flow: Flow, name: str) -> None:
        """Refuse a name that is not allowed: it picks among the sites on one address."""
        decision = self._firewall.egress.decide(name, flow.port)
        if decision.verdict is not Verdict.ALLOW:
            reason = f"the TLS server name in a tunnel to {flow.host}: {decision.reason}"
            raise Refused(Decision(Verdict.DENY, "sni", reason), name)
        if self._firewall.egress.inspects(name, flow.port):
            reason = f"its requests are inspected, so a tunnel to {flow.host} cannot name it"
            raise Refused(Decision(Verdict.DENY, "sni", reason), name)
        flow.aliases += (name,)
        flow.model_only &= decision is MODEL_API
