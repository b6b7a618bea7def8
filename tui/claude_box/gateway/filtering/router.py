"""Turns a host that a box has named into a route that may be dialled."""

from collections.abc import Awaitable, Callable
from typing import NamedTuple

from claude_box.gateway.failures import Refused, Unreachable
from claude_box.gateway.filtering.firewall import Firewall
from claude_box.gateway.filtering.flow import Flow
from claude_box.gateway.net.dialer import Dialer, Route
from claude_box.gateway.net.resolver import is_own
from claude_box.policy.addresses import destination
from claude_box.policy.egress import MODEL_API, Egress
from claude_box.policy.verdict import Decision

AdmitWithout = Callable[[str], Awaitable[None]]
"""Judges a flow again, leaving out the allow rules of one origin. Raises Refused."""


class Router(NamedTuple):
    firewall: Firewall
    dialer: Dialer

    async def find_route(
        self,
        flow: Flow,
        *,
        plain_http: bool,
        known: Route | None = None,
        vet: Callable[[AdmitWithout], Awaitable[None]] | None = None,
    ) -> Route:
        """Judge the name, only then resolve it, judge its addresses, and log the verdict.

        A `known` route saves the lookup. `vet` may refuse what the rules allow.
        Raises Refused or Unreachable.
        """
        firewall, host, port = self.firewall, flow.host, flow.port

        def judge(rules: Egress) -> Decision:
            if flow.request:
                return rules.decide(host, port, flow.request)
            return firewall.ruling(rules, host, port).decision

        decision, egress = await firewall.admit(flow, judge)
        flow.model_only = decision is MODEL_API

        async def admit_without(origin: str) -> None:
            nonlocal decision
            if decision.reason == origin:  # Otherwise another rule, or the user, has allowed it.
                decision, _ = await firewall.admit(flow, lambda e: judge(e.without_origin(origin)))

        if vet:
            await vet(admit_without)
        try:
            route = known or await self.dialer.route(
                host, port, plain_http=plain_http, checked=True
            )
        except Unreachable:
            firewall.let_through(flow, decision)
            raise
        if host in egress.network.hosts:  # `decide` has judged the address that it is pinned to.
            flow.aliases = route.addresses
        else:
            usable, refusals = [], []
            for address in route.addresses:
                leads_to = destination(address)
                refusal = egress.refuse_address(host, port, address, is_own(leads_to))
                if refusal is None and firewall.egress is not egress:
                    refusal = firewall.egress.denial(address, port)  # It came during the lookup.
                if refusal:
                    refusals.append(refusal)
                else:
                    usable.append(address)
                    flow.aliases += (address, leads_to)
            # A proxy picks among the addresses itself, so there one bad address is enough.
            if refusals and (route.proxy or not usable):
                raise Refused(refusals[0])
            route = route._replace(addresses=tuple(usable))
        firewall.let_through(flow, decision)
        return route
