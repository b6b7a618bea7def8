"""The one way from a host that a box has named to a route that may be dialled."""

from typing import NamedTuple

from claude_box.gateway.bounds import Bounds
from claude_box.gateway.certificates import Trust
from claude_box.gateway.dialer import Dialer, Route
from claude_box.gateway.failures import Refused, Unreachable
from claude_box.gateway.gate import Gate
from claude_box.gateway.passage import Passage
from claude_box.gateway.relay import Relay
from claude_box.gateway.resolver import is_own
from claude_box.policy.addresses import destination
from claude_box.policy.egress import MODEL_API


class Outlet(NamedTuple):
    """What the proxy port needs to let a connection out, whichever protocol asked for it."""

    gate: Gate
    dialer: Dialer
    relay: Relay
    trust: Trust
    bounds: Bounds

    async def find_route(self, passage: Passage, *, plain_http: bool) -> Route:
        """Judge the name, only then resolve it, judge its addresses, and log the verdict.

        Raises Refused or Unreachable.
        """
        gate, host, port = self.gate, passage.host, passage.port
        decision, egress = await gate.admit(passage, lambda rules: rules.decide(host, port))
        passage.model_only = decision is MODEL_API
        try:
            route = await self.dialer.route(host, port, plain_http=plain_http, checked=True)
        except Unreachable:
            gate.let_through(passage, decision)
            raise
        if host in egress.network.hosts:  # `decide` has judged the address that it is pinned to.
            passage.aliases = route.addresses
        else:
            usable, refusals = [], []
            for address in route.addresses:
                leads_to = destination(address)
                refusal = egress.refuse_address(host, port, address, is_own(leads_to))
                if refusal is None and gate.egress is not egress:
                    refusal = gate.egress.denial(address, port)  # It came during the lookup.
                if refusal:
                    refusals.append(refusal)
                else:
                    usable.append(address)
                    passage.aliases += (address, leads_to)
            # A proxy picks among the addresses itself, so there one bad address is enough.
            if refusals and (route.proxy or not usable):
                raise Refused(refusals[0])
            route = route._replace(addresses=tuple(usable))
        gate.let_through(passage, decision)
        return route
