"""Applies the egress rules to every flow, whether it is new, held or open."""

import asyncio
import contextlib
import functools
from collections.abc import Callable, Iterable, Iterator

from claude_box.errors import BoxError, UsageError
from claude_box.gateway.failures import Refused, describe
from claude_box.gateway.filtering.access_log import UNWRITABLE, AccessLog
from claude_box.gateway.filtering.approvals import Approvals
from claude_box.gateway.filtering.flow import Flow
from claude_box.gateway.filtering.rule_cache import RuleCache
from claude_box.policy.egress import AGENT_STARTUP, Egress
from claude_box.policy.hosts import METHODS, WEBSOCKET, HostRule, RequestLine
from claude_box.policy.injection import HTTPS_PORT
from claude_box.policy.revocation import Change, without
from claude_box.policy.verdict import Answer, Decision, Verdict


class Firewall:
    def __init__(
        self,
        egress: Egress,
        log: AccessLog,
        approvals: Approvals,
        before_send: Callable[[], None],
        can_end_tls: Callable[[HostRule], bool],
        startup_hosts: Iterable[str] = (),
    ) -> None:
        self.egress = egress
        self.log = log
        self.ruling = RuleCache().ruling
        self._approvals = approvals
        self._before_send = before_send
        self._can_end_tls = can_end_tls
        self._startup_hosts = set(startup_hosts)
        """The agent has yet to make its own connection to each of these."""
        self._flows: set[Flow] = set()
        self._kept: list[Callable[[], None]] = []
        """Each closes the connections out that are kept for one client's next request."""
        self._single_use: list[HostRule] = []
        """The user's `allow --once` rules. Each is good for one connection."""
        self._judges: dict[Flow, Callable[[Egress], Decision]] = {}
        """How each held connection is judged."""
        self._floors: set[tuple[Verdict, str]] = set()

    @contextlib.contextmanager
    def flow(
        self,
        via: str,
        host: str,
        port: int,
        method: str | None = None,
        request: RequestLine | None = None,
    ) -> Iterator[Flow]:
        """Track the current task's flow and log how it ends. A cut surfaces as Refused."""
        task = asyncio.current_task()
        assert task is not None
        # Collect new taint before the flow exists, so that the floor judges it and can ask.
        self._before_send()
        flow = Flow(self.log.next_number(), via, host, port, method, task, self._before_send)
        if request:
            flow.request = request
            flow.inspected = self.ruling(self._with_single_use(), host, port).is_inspected
            flow.method = _logged_method(request.method, flow.inspected)
        self._flows.add(flow)
        rule = reason = None
        try:
            try:
                yield flow
            except asyncio.CancelledError:
                if flow.cut_by and task.uncancel() == 0:
                    raise Refused(flow.cut_by) from None
                raise
        except Refused as refused:
            rule, reason = refused.decision.rule, refused.decision.reason
            self.log.denial(flow, refused)
            raise
        except BaseException as error:
            ended = isinstance(error, asyncio.CancelledError)
            reason = "the session ended" if ended else describe(error)
            if not flow.allowed:
                self.log.denial(flow, Refused(Decision(Verdict.DENY, "ended", reason)))
            raise
        finally:
            self._flows.remove(flow)
            if flow.allowed:
                self.log.end(flow, rule, reason)

    @contextlib.contextmanager
    def keeping(self, close: Callable[[], None]) -> Iterator[None]:
        """Close a client's idle connections out when it leaves, and whenever the rules tighten.

        Otherwise a box could signal to a forbidden host, by which of them it lets go and when.
        """
        self._kept.append(close)
        try:
            yield
        finally:
            try:
                self._before_send()  # New taint closes all, so this one does not stand out.
            finally:
                self._kept.remove(close)
                close()

    def judges_requests(self, host: str, port: int) -> bool:
        """Tell whether a tunnel is inspected, and so needs no verdict of its own."""
        decision, is_inspected = self.ruling(self._with_single_use(), host, port)
        return is_inspected and decision.verdict is not Verdict.DENY

    async def admit(
        self, flow: Flow, judge: Callable[[Egress], Decision]
    ) -> tuple[Decision, Egress]:
        """Return the allow and the rules that gave it, after asking if need be. Raises Refused."""
        egress, once = self.egress, None
        decision = judge(egress)
        if flow.host in self._startup_hosts:
            self._startup_hosts.remove(flow.host)
            if decision.verdict is not Verdict.ALLOW:
                raise Refused(AGENT_STARTUP)
        if decision.verdict is not Verdict.ALLOW and (once := self._single_use_rule(flow)):
            egress = egress.allowing(once)
            decision = judge(egress)
        if decision.verdict is Verdict.ALLOW and self.log.failing:
            # Only a write shows that there is room again, and a lookup must not come before it.
            self.let_through(flow, decision)
        if once and not (flow.is_tunnel and egress.inspects(flow.host, flow.port)):
            self._single_use.remove(once)
        if decision.verdict is Verdict.ASK:
            self._judges[flow] = judge
            try:
                rule = await self._approvals.ask(
                    flow, decision, self._scope(flow), self._can_read(flow)
                )
            finally:
                del self._judges[flow]
            egress = self.egress.allowing(rule) if rule else self.egress
            decision = judge(egress)
        if decision.verdict is not Verdict.ALLOW:
            raise Refused(decision._replace(verdict=Verdict.DENY))
        flow.inspected |= self.ruling(egress, flow.host, flow.port).is_inspected
        return decision, egress

    def let_through(self, flow: Flow, decision: Decision) -> None:
        """Log the allow. Nothing is dialled before this has returned."""
        if not flow.allowed:
            self.log.verdict(flow, decision)
            flow.allowed = True

    def check_inspectable(self, rules: Iterable[HostRule]) -> None:
        """Raise UsageError for a new rule that this session could not apply to HTTPS."""
        for rule in rules:
            if rule.is_narrow and rule.port in (None, HTTPS_PORT) and not self._can_end_tls(rule):
                raise UsageError(
                    f"{rule} needs the gateway to end TLS, which this session cannot for that host",
                    "Start a session with that rule, or with --ask.",
                )

    def allow(self, rules: tuple[HostRule, ...], once: bool) -> None:
        usable = [rule for rule in rules if not self._denied_by_plan(rule)]
        if rules and not usable:
            raise UsageError(
                f"{rules[0]} is denied by a rule that this session started with, and deny wins",
                "Start a session without that rule.",
            )
        for rule in usable:
            self._log_lift(rule, once)
            waiting = [flow for flow in self._approvals.flows if _covers(rule, flow)]
            if not once:
                self.egress = self.egress.allowing(rule)
            elif not waiting or (rule.is_narrow and waiting[0].is_tunnel):
                self._single_use.append(rule)
            for flow in waiting[:1] if once else waiting:
                self._approvals.release(flow, rule)
            if waiting and not once and rule == _reading(rule.host, rule.port):
                self._refuse_writing(rule)

    def deny(self, rules: tuple[HostRule, ...]) -> None:
        self._close_kept()
        for rule in rules:
            self.egress = self.egress.denying(rule)
            self._single_use = [once for once in self._single_use if not _overlap(once, rule)]
            decision = Decision(Verdict.DENY, "user-deny", f"the user denied {rule}")
            for flow in self._flows:
                # Nobody knows what a tunnel that is open carries.
                cutting = rule.whole_host if flow.is_tunnel else rule
                if any(
                    cutting.denies(n, flow.port, flow.request) for n in (flow.host, *flow.aliases)
                ):
                    flow.cut(decision)

    def revoke(self, rules: list[Change]) -> None:
        self.egress = without(self.egress, rules)
        self._close_kept()
        for rule in (rule for verdict, rule in rules if verdict is Verdict.ALLOW):
            self._single_use = [once for once in self._single_use if once != rule]
            for flow in self._flows:
                names = (flow.host, *flow.aliases)
                if (
                    not flow.model_only
                    and any(map(rule.names, names))
                    and rule.port in (None, flow.port)
                ):
                    flow.cut(Decision(Verdict.DENY, "revoked", f"the user revoked {rule}"))

    @property
    def single_use(self) -> tuple[HostRule, ...]:
        return tuple(self._single_use)

    def answer(self, connection: int, answer: Answer) -> None:
        flow = next((each for each in self._approvals.flows if each.number == connection), None)
        if flow is None:
            raise UsageError(f"connection {connection} is not waiting for an answer")
        if answer is Answer.DENY:
            self.deny((self._scope(flow),))
        elif answer is Answer.SESSION:
            self.allow((self._scope(flow),), once=False)
        elif answer is Answer.READ:
            if not self._can_read(flow):
                raise UsageError(
                    f"connection {connection} cannot be allowed for reading only: "
                    "it writes, or its requests are not seen",
                    "Allow it once or for the session, or deny it.",
                )
            self.allow((_reading(flow.host, flow.port),), once=False)
        else:
            rule = HostRule(flow.host, flow.port)
            self._log_lift(rule, once=True)
            self._approvals.release(flow, rule)

    def raise_floor(self, verdict: Verdict, reason: str) -> None:
        if verdict is Verdict.ALLOW or (verdict, reason) in self._floors:
            return
        self._floors.add((verdict, reason))
        self.egress = self.egress.floored(verdict, reason)
        self._single_use.clear()
        self._close_kept()
        for flow in self._flows:
            if not flow.model_only:
                flow.cut(Decision(Verdict.DENY, "taint-floor", reason))

    def lower_floor(self, verdict: Verdict, reason: str) -> None:
        """Replace the floor with a milder one, or with none for ALLOW, and judge what is held."""
        floor = self.egress.floor
        if floor is None or verdict.strictness > floor.verdict.strictness:
            self.raise_floor(verdict, reason)
            return
        self._floors = {(verdict, reason)}  # A cleared reason must count if it comes again.
        self.egress = self.egress.lowered(verdict, reason)
        for flow in self._approvals.flows:
            if self._judges[flow](self.egress).verdict is Verdict.ALLOW:
                self._approvals.release(flow, None)

    def _close_kept(self) -> None:
        for close in self._kept:
            close()

    def _refuse_writing(self, rule: HostRule) -> None:
        """The user has answered "for reading only", in the menu, the monitor or with `allow`."""
        self.egress = self.egress._replace(read_only=(*self.egress.read_only, rule))
        for other in self._approvals.flows:
            if other.request and rule.reaches(other.host, other.port):
                self._approvals.release(other, None)  # It does not read, so is now refused.

    def _can_read(self, flow: Flow) -> bool:
        if flow.request:
            return _covers(_reading(flow.host, flow.port), flow)
        return flow.is_tunnel and self._can_end_tls(HostRule(flow.host))

    def _scope(self, flow: Flow) -> HostRule:
        """Return what an answer covers. It does not sweep a host's narrow rules aside."""
        whole, request = HostRule(flow.host, flow.port), flow.request
        if request is None or not self.egress.narrow_allows(flow.host, flow.port):
            return whole
        methods = (request.method,) if request.method in METHODS else ()
        return HostRule(flow.host, flow.port, methods=methods, path=request.path.as_pattern)

    def _with_single_use(self) -> Egress:
        return functools.reduce(Egress.allowing, self._single_use, self.egress)

    def _single_use_rule(self, flow: Flow) -> HostRule | None:
        return next((rule for rule in self._single_use if _covers(rule, flow)), None)

    def _denied_by_plan(self, rule: HostRule) -> bool:
        host = f"*.{rule.host}" if rule.wildcard else rule.host
        return any(
            deny.port in (None, rule.port)
            and deny.names(host)
            and (not deny.is_narrow or (deny.methods, deny.path) == (rule.methods, rule.path))
            for deny in self.egress.network.deny
        )

    def _log_lift(self, rule: HostRule, once: bool) -> None:
        if floor := self.egress.floor:
            reason = f"the user allowed {rule}{' once' if once else ''} although {floor.reason}"
            if not self.log.alert("floor-lifted", reason):
                raise BoxError(f"{rule} was not allowed: {UNWRITABLE.reason}")


def _reading(host: str, port: int | None) -> HostRule:
    return HostRule(host, port, methods=("GET",))


def _covers(rule: HostRule, flow: Flow) -> bool:
    rule = rule.whole_host if flow.is_tunnel else rule  # Its requests are judged afterwards.
    return any(rule.allows(name, flow.port, flow.request) for name in (flow.host, *flow.aliases))


def _logged_method(method: str, inspected: bool) -> str:
    """A method is any word that the box likes, so only the usual ones are logged by name."""
    if method == WEBSOCKET and not inspected:
        return "GET"
    return method if method in METHODS else "OTHER"


def _overlap(one: HostRule, other: HostRule) -> bool:
    return one.host == other.host or one.names(other.host) or other.names(one.host)
