"""May a box connect to this host and port? The first of these that applies decides:

1. a deny rule;
2. the model API's direct tunnel, under `--auth inside`;
3. an address that is out of bounds, or the model API's host without a rule of its own;
4. an allow rule that the user gave after the floor was raised;
5. the other allow rules and then the mode, but never more than the floor permits.
"""

from typing import NamedTuple

from claude_box.policy.addresses import Reach, destination, reach_of
from claude_box.policy.hosts import LOOPBACK_NAMES, HostRule, is_address
from claude_box.policy.plan import Network
from claude_box.policy.profile import NetworkMode
from claude_box.policy.verdict import Decision, Verdict

MODEL_API = Decision(Verdict.ALLOW, "model-api", "model API")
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

    def allowing(self, rule: HostRule) -> "Egress":
        changes = (*self.changes, (Verdict.ALLOW, rule))
        return self._replace(changes=changes, lifted=(*self.lifted, rule))

    def denying(self, rule: HostRule) -> "Egress":
        return self._replace(changes=(*self.changes, (Verdict.DENY, rule)))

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

    def decide(self, host: str, port: int) -> Decision:
        """Judge a host and port, as far as that can be done before the name is resolved."""
        if denial := self.denial(host, port):
            return denial
        if any(rule.allows(host, port) for rule in self.direct):
            return MODEL_API
        listed = self._listed(host, port)
        address = self.network.hosts.get(host) or _evident_address(host)
        # The user's answer to a question is an exact rule, so a private address can be asked for.
        askable = listed is None and self.network.mode is NetworkMode.ASK
        if address and (refusal := self._judge_address(host, port, address, askable=askable)):
            return refusal
        if any(rule.denies(host, port) for rule in self.brokered):
            return _API_TUNNEL
        return self._under_floor(listed or _UNLISTED[self.network.mode], (host,), port)

    def decide_forward(self, port: int, granted: Decision) -> Decision:
        """Judge a port that `--host-port` or `--publish` has granted."""
        denials = [self.denial(name, port) for name in LOOPBACK_NAMES]
        return next(filter(None, denials), None) or self._under_floor(granted, LOOPBACK_NAMES, port)

    def refuse_address(self, host: str, port: int, address: str, own: bool) -> Decision | None:
        """Return why an allowed name may not lead here, if so. `own`: to this machine."""
        if any(rule.allows(host, port) for rule in self.direct):
            return self.denial(address, port)
        return self._judge_address(host, port, address, own=own)

    def denial(self, host: str, port: int) -> Decision | None:
        """Return the deny rule's decision, if one applies.

        The plan's deny rules always win. The user's own yield to a later allow that is as
        precise: one that names the host, or the same wildcard.
        """
        for rule in self.network.deny:
            if rule.denies(host, port):
                return Decision(Verdict.DENY, "denylist", f"denied by {rule.origin or rule}")
        later: list[HostRule] = []
        for verdict, rule in reversed(self.changes):
            if verdict is Verdict.ALLOW:
                later += [rule] if rule.allows(host, port) else []
            elif rule.denies(host, port) and all(
                allow.wildcard and allow.host != rule.host for allow in later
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

    def _listed(self, host: str, port: int) -> Decision | None:
        for rule in self.network.allow:
            if rule.allows(host, port):
                return Decision(Verdict.ALLOW, "allowlist", rule.origin or f"rule {rule}")
        for verdict, rule in self.changes:
            if verdict is Verdict.ALLOW and rule.allows(host, port):
                return Decision(Verdict.ALLOW, "user-allow", f"the user allowed {rule}")
        return None

    def _exact(self, host: str, port: int) -> bool:
        granted = (rule for verdict, rule in self.changes if verdict is Verdict.ALLOW)
        return any(
            not rule.wildcard and rule.allows(host, port)
            for rule in (*self.network.allow, *granted)
        )

    def _under_floor(self, decision: Decision, names: tuple[str, ...], port: int) -> Decision:
        if self.floor is None:
            return decision
        for rule in self.lifted:
            if any(rule.allows(name, port) for name in names):
                reason = f"the user allowed {rule} although {self.floor.reason}"
                return Decision(Verdict.ALLOW, "user-allow", reason)
        stricter = decision.verdict.strictness > self.floor.verdict.strictness
        return decision if stricter else self.floor


def _evident_address(host: str) -> str | None:
    if host == "localhost" or host.endswith(".localhost"):
        return "127.0.0.1"
    return host if is_address(host) else None
