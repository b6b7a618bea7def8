"""May a box connect to this host and port? The first of these that applies decides:

1. a deny rule;
2. the model API's direct tunnel, under `--auth inside`;
3. an address that is out of bounds, or the model API's host without a rule of its own;
4. an allow rule that the user gave after the floor was raised;
5. the other allow rules and then the mode, but never more than the floor permits.

A host is *inspected* if a rule for it names methods or a path, or if it gets a credential. Each
request to it is judged. A connection to it is allowed if some request could be.
"""

from dataclasses import replace
from typing import NamedTuple

from claude_box.policy.addresses import Reach, destination, reach_of
from claude_box.policy.hosts import LOOPBACK_NAMES, HostRule, RequestLine, is_address
from claude_box.policy.plan import Network
from claude_box.policy.profile import NetworkMode
from claude_box.policy.verdict import Decision, Verdict

MODEL_API = Decision(Verdict.ALLOW, "model-api", "model API")
AGENT_STARTUP = Decision(
    Verdict.DENY, "agent-startup", "the agent contacts it as it starts, and works without it"
)
_API_TUNNEL = Decision(
    Verdict.DENY, "api-tunnel", "the model API has no tunnel, except with --auth inside"
)
_UNLISTED = {
    NetworkMode.UNRESTRICTED: Decision(Verdict.ALLOW, "unrestricted", "any public host (-n)"),
    NetworkMode.ASK: Decision(Verdict.ASK, "not-allowed", "not on the allowlist"),
    NetworkMode.ALLOWLIST: Decision(Verdict.DENY, "not-allowed", "not on the allowlist"),
}


class Egress(NamedTuple):
    """The plan's network, with what has happened to it during a session. Hosts are canonical."""

    network: Network
    direct: tuple[HostRule, ...] = ()
    """The model API's hosts under `--auth inside`."""
    brokered: tuple[HostRule, ...] = ()
    """The model APIs' hosts, which a box reaches through the broker alone."""
    changes: tuple[tuple[Verdict, HostRule], ...] = ()
    """The user's `allow` and `deny` commands, oldest first."""
    floor: Decision | None = None
    lifted: tuple[HostRule, ...] = ()
    """What the user has allowed since the floor was last raised."""
    credentialed: tuple[HostRule, ...] = ()
    """The hosts that get a credential, or whose requests a policy judges."""
    read_only: tuple[HostRule, ...] = ()
    """The user has answered "for reading only", so is not asked about other requests."""

    def allowing(self, rule: HostRule) -> "Egress":
        changes = (*self.changes, (Verdict.ALLOW, rule))
        return self._replace(changes=changes, lifted=(*self.lifted, rule))

    def denying(self, rule: HostRule) -> "Egress":
        return self._replace(changes=(*self.changes, (Verdict.DENY, rule)))

    def without_origin(self, origin: str) -> "Egress":
        allow = tuple(rule for rule in self.network.allow if rule.origin != origin)
        return self._replace(network=self.network._replace(allow=allow))

    def floored(self, verdict: Verdict, reason: str) -> "Egress":
        """Return the rules with a floor at least this strict. Hosts let through close again."""
        floor = Decision(verdict, "taint-floor", reason)
        if self.floor and self.floor.verdict.strictness > verdict.strictness:
            floor = self.floor
        return self._replace(floor=floor, lifted=())

    def lowered(self, verdict: Verdict, reason: str) -> "Egress":
        """Return the rules with this floor in place of the old one. ALLOW means no floor."""
        floor = None if verdict is Verdict.ALLOW else Decision(verdict, "taint-floor", reason)
        return self._replace(floor=floor)

    def inspects(self, host: str, port: int) -> bool:
        return any(rule.reaches(host, port) for rule in self.credentialed) or bool(
            self.narrow_rules(host, port)
        )

    def narrow_rules(self, host: str, port: int) -> list[HostRule]:
        """List the allow and deny rules that name methods or a path there."""
        denying = (*self.network.deny, *self._changed(Verdict.DENY))
        return self.narrow_allows(host, port) + [
            rule for rule in denying if rule.is_narrow and rule.whole_host.denies(host, port)
        ]

    def decide(self, host: str, port: int, request: RequestLine | None = None) -> Decision:
        """Judge a connection or a request, as far as can be done before the name is resolved."""
        if request is None:
            return self._widened(host, port)._decide(host, port, None)
        rules = self.narrow_rules(host, port)
        if rules and request.override:
            reason = f"{request.override} asks the server to read another method or path"
            return Decision(Verdict.DENY, "ambiguous-request", reason)
        if request.path.ambiguity and any(rule.path for rule in rules):
            reason = f"the path {request.path.ambiguity}"
            return Decision(Verdict.DENY, "ambiguous-request", reason)
        decision = self._decide(host, port, request)
        if decision.verdict is Verdict.ASK and any(
            rule.reaches(host, port) and not rule.allows(host, port, request)
            for rule in self.read_only
            if (Verdict.ALLOW, rule) in self.changes  # It may have been revoked.
        ):
            return Decision(Verdict.DENY, "read-only", f"the user allowed {host} for reading only")
        return decision

    def _decide(self, host: str, port: int, request: RequestLine | None) -> Decision:
        if denial := self.denial(host, port, request):
            return denial
        if any(rule.allows(host, port) for rule in self.direct):
            return MODEL_API
        listed = self._listed(host, port, request)
        address = self.network.hosts.get(host) or _evident_address(host)
        # The user's answer to a question is an exact rule, so a private address can be asked for.
        askable = listed is None and self.network.mode is NetworkMode.ASK
        if address and (refusal := self._judge_address(host, port, address, askable=askable)):
            return refusal
        if any(rule.denies(host, port) for rule in self.brokered):
            return _API_TUNNEL
        return self._under_floor(listed or self._unlisted(host, port), (host,), port, request)

    def _widened(self, host: str, port: int) -> "Egress":
        """Return the rules as if each narrow allow rule named its whole host."""
        if not self.narrow_allows(host, port):
            return self
        allow = tuple(
            replace(rule.whole_host, origin=rule.origin or f"rule {rule}")
            for rule in self.network.allow
        )
        return self._replace(
            network=self.network._replace(allow=allow),
            changes=tuple(
                (verdict, rule.whole_host if verdict is Verdict.ALLOW else rule)
                for verdict, rule in self.changes
            ),
            lifted=tuple(rule.whole_host for rule in self.lifted),
        )

    def _changed(self, verdict: Verdict) -> list[HostRule]:
        return [rule for given, rule in self.changes if given is verdict]

    def narrow_allows(self, host: str, port: int) -> list[HostRule]:
        allowing = (*self.network.allow, *self._changed(Verdict.ALLOW))
        return [rule for rule in allowing if rule.is_narrow and rule.reaches(host, port)]

    def _unlisted(self, host: str, port: int) -> Decision:
        decision, rules = _UNLISTED[self.network.mode], self.narrow_allows(host, port)
        if not rules:
            return decision
        if decision.verdict is Verdict.ALLOW:  # -n does not widen what a credential can do.
            if not any(rule.reaches(host, port) for rule in self.credentialed):
                return decision
            decision = _UNLISTED[NetworkMode.ALLOWLIST]
        listed = "; ".join(map(str, rules[:3])) + ("; ..." if rules[3:] else "")
        return decision._replace(reason=f"the rules allow only {listed}")

    def decide_forward(self, port: int, granted: Decision) -> Decision:
        """Judge a port that `--host-port` or `--publish` has granted."""
        denials = [self.denial(name, port) for name in LOOPBACK_NAMES]
        return next(filter(None, denials), None) or self._under_floor(granted, LOOPBACK_NAMES, port)

    def refuse_address(self, host: str, port: int, address: str, own: bool) -> Decision | None:
        """Return why an allowed name may not lead here, if so. `own`: to this machine."""
        if any(rule.allows(host, port) for rule in self.direct):
            return self.denial(address, port)
        return self._judge_address(host, port, address, own=own)

    def denial(self, host: str, port: int, request: RequestLine | None = None) -> Decision | None:
        """Return the deny rule's decision, if one applies.

        The plan's deny rules always win. The user's own yield to a later allow that is as
        precise: one that names the host or the same wildcard, and is narrow if the deny is.
        """
        for rule in self.network.deny:
            if rule.denies(host, port, request):
                return Decision(Verdict.DENY, "denylist", f"denied by {rule.origin or rule}")
        later: list[HostRule] = []
        for verdict, rule in reversed(self.changes):
            if verdict is Verdict.ALLOW:
                later += [rule] if rule.allows(host, port, request) else []
            elif rule.denies(host, port, request) and not any(
                _is_as_precise(allow, rule) for allow in later
            ):
                return Decision(Verdict.DENY, "user-deny", f"the user denied {rule}")
        return None

    def _judge_address(
        self, host: str, port: int, address: str, *, own: bool = False, askable: bool = False
    ) -> Decision | None:
        if self.network.deny or self.changes:
            denial = self.denial(address, port) or self.denial(destination(address), port)
            if denial:
                return denial
        if host in self.network.hosts:
            return None
        reach = Reach.LOCAL if own else reach_of(address)
        if reach is Reach.LOCAL:
            return Decision(Verdict.DENY, "local-address", f"{address} is local to this machine")
        if reach is Reach.PRIVATE and not askable and not self._exact(host, port):
            return Decision(Verdict.DENY, "private-address", f"{address} is on a private network")
        return None

    def _listed(self, host: str, port: int, request: RequestLine | None) -> Decision | None:
        for rule in self.network.allow:
            if rule.allows(host, port, request):
                return Decision(Verdict.ALLOW, "allowlist", rule.origin or f"rule {rule}")
        for rule in self._changed(Verdict.ALLOW):
            if rule.allows(host, port, request):
                return Decision(Verdict.ALLOW, "user-allow", f"the user allowed {rule}")
        return None

    def _exact(self, host: str, port: int) -> bool:
        return any(
            not rule.wildcard and rule.reaches(host, port)
            for rule in (*self.network.allow, *self._changed(Verdict.ALLOW))
        )

    def _under_floor(
        self,
        decision: Decision,
        names: tuple[str, ...],
        port: int,
        request: RequestLine | None = None,
    ) -> Decision:
        if self.floor is None:
            return decision
        for rule in self.lifted:
            if any(rule.allows(name, port, request) for name in names):
                reason = f"the user allowed {rule} although {self.floor.reason}"
                return Decision(Verdict.ALLOW, "user-allow", reason)
        stricter = decision.verdict.strictness > self.floor.verdict.strictness
        return decision if stricter else self.floor


def _is_as_precise(allow: HostRule, deny: HostRule) -> bool:
    return (not allow.wildcard or allow.host == deny.host) and allow.is_narrow >= deny.is_narrow


def _evident_address(host: str) -> str | None:
    if host == "localhost" or host.endswith(".localhost"):
        return "127.0.0.1"
    return host if is_address(host) else None
