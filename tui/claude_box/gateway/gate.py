"""Applies the egress rules to every passage: those that come, that wait, and that are open."""

import asyncio
import contextlib
import itertools
from collections.abc import Callable, Iterator

from claude_box.errors import BoxError, UsageError
from claude_box.gateway.failures import Refused, describe
from claude_box.gateway.held import Held
from claude_box.gateway.journal import UNWRITABLE, Journal
from claude_box.gateway.passage import Passage
from claude_box.policy.egress import Egress
from claude_box.policy.hosts import HostRule
from claude_box.policy.verdict import Answer, Decision, Verdict


class Gate:
    def __init__(
        self, egress: Egress, journal: Journal, held: Held, before_send: Callable[[], None]
    ) -> None:
        self.egress = egress
        self.journal = journal
        self._held = held
        self._before_send = before_send
        self._numbers = itertools.count(1)
        self._passages: set[Passage] = set()
        self._passes: list[HostRule] = []
        """Each is good for one connection."""
        self._judges: dict[Passage, Callable[[Egress], Decision]] = {}
        """How each held connection is judged."""
        self._floors: set[tuple[Verdict, str]] = set()

    @contextlib.contextmanager
    def passage(
        self, via: str, host: str, port: int, method: str | None = None
    ) -> Iterator[Passage]:
        """Track the current task's passage and log how it ends. A cut surfaces as Refused."""
        task = asyncio.current_task()
        assert task is not None
        # First, so that a floor raised here decides on this passage and does not just cut it.
        self._before_send()
        passage = Passage(next(self._numbers), via, host, port, method, task, self._before_send)
        self._passages.add(passage)
        rule = reason = None
        try:
            try:
                yield passage
            except asyncio.CancelledError:
                if passage.cut_by and task.uncancel() == 0:
                    raise Refused(passage.cut_by) from None
                raise
        except Refused as refused:
            rule, reason = refused.decision.rule, refused.decision.reason
            self.journal.denial(passage, refused)
            raise
        except BaseException as error:
            ended = isinstance(error, asyncio.CancelledError)
            reason = "the session ended" if ended else describe(error)
            if not passage.allowed:
                self.journal.denial(passage, Refused(Decision(Verdict.DENY, "ended", reason)))
            raise
        finally:
            self._passages.remove(passage)
            if passage.allowed:
                self.journal.end(passage, rule, reason)

    async def admit(
        self, passage: Passage, judge: Callable[[Egress], Decision]
    ) -> tuple[Decision, Egress]:
        """The allow, and the rules that gave it. Asks the user if need be. Raises Refused."""
        if self.journal.failing:  # Not even a name is looked up.
            raise Refused(UNWRITABLE)
        egress = self.egress
        decision = judge(egress)
        if decision.verdict is not Verdict.ALLOW and (once := self._take_pass(passage)):
            egress = egress.allowing(once)
            decision = judge(egress)
        if decision.verdict is Verdict.ASK:
            self._judges[passage] = judge
            try:
                rule = await self._held.ask(passage, decision)
            finally:
                del self._judges[passage]
            egress = self.egress.allowing(rule) if rule else self.egress
            decision = judge(egress)
        if decision.verdict is not Verdict.ALLOW:
            raise Refused(decision)
        return decision, egress

    def let_through(self, passage: Passage, decision: Decision) -> None:
        """Log the allow. Nothing is dialled before this has returned."""
        self.journal.verdict(passage, decision)
        passage.allowed = True

    def drop(self, via: str, rule: str, reason: str) -> None:
        """Log a connection that is closed before it has named a valid host."""
        self.journal.dropped(next(self._numbers), via, Decision(Verdict.DENY, rule, reason))

    def allow(self, rules: tuple[HostRule, ...], once: bool) -> None:
        usable = [rule for rule in rules if not self._denied_by_plan(rule)]
        if rules and not usable:
            raise UsageError(
                f"{rules[0]} is denied by a rule that this session started with, and deny wins",
                "Start a session without that rule.",
            )
        for rule in usable:
            self._log_lift(rule, once)
            waiting = [passage for passage in self._held.passages if _covers(rule, passage)]
            if not once:
                self.egress = self.egress.allowing(rule)
            elif not waiting:
                self._passes.append(rule)
            for passage in waiting[:1] if once else waiting:
                self._held.release(passage, rule)

    def deny(self, rules: tuple[HostRule, ...]) -> None:
        for rule in rules:
            self.egress = self.egress.denying(rule)
            self._passes = [once for once in self._passes if not _overlap(once, rule)]
            decision = Decision(Verdict.DENY, "user-deny", f"the user denied {rule}")
            for passage in self._passages:
                if any(rule.denies(n, passage.port) for n in (passage.host, *passage.aliases)):
                    passage.cut(decision)

    def answer(self, connection: int, answer: Answer) -> None:
        passage = next((each for each in self._held.passages if each.number == connection), None)
        if passage is None:
            raise UsageError(f"connection {connection} is not waiting for an answer")
        rule = HostRule(passage.host, passage.port)
        if answer is Answer.DENY:
            self.deny((rule,))
        elif answer is Answer.SESSION:
            self.allow((rule,), once=False)
        else:
            self._log_lift(rule, once=True)
            self._held.release(passage, rule)

    def raise_floor(self, verdict: Verdict, reason: str) -> None:
        if verdict is Verdict.ALLOW or (verdict, reason) in self._floors:
            return
        self._floors.add((verdict, reason))
        self.egress = self.egress.floored(verdict, reason)
        self._passes.clear()
        for passage in self._passages:
            if not passage.model_only:
                passage.cut(Decision(Verdict.DENY, "taint-floor", reason))

    def lower_floor(self, verdict: Verdict, reason: str) -> None:
        """Replace the floor with a milder one, or with none for ALLOW, and judge what is held."""
        floor = self.egress.floor
        if floor is None or verdict.strictness > floor.verdict.strictness:
            self.raise_floor(verdict, reason)
            return
        self._floors = {(verdict, reason)}  # A cleared reason must count if it comes again.
        self.egress = self.egress.lowered(verdict, reason)
        for passage in self._held.passages:
            if self._judges[passage](self.egress).verdict is Verdict.ALLOW:
                self._held.release(passage, None)

    def _take_pass(self, passage: Passage) -> HostRule | None:
        rule = next((rule for rule in self._passes if _covers(rule, passage)), None)
        if rule:
            self._passes.remove(rule)
        return rule

    def _denied_by_plan(self, rule: HostRule) -> bool:
        host = f"*.{rule.host}" if rule.wildcard else rule.host
        return any(
            deny.port in (None, rule.port) and deny.names(host) for deny in self.egress.network.deny
        )

    def _log_lift(self, rule: HostRule, once: bool) -> None:
        if floor := self.egress.floor:
            reason = f"the user allowed {rule}{' once' if once else ''} although {floor.reason}"
            if not self.journal.alert("floor-lifted", reason):
                raise BoxError(f"{rule} was not allowed: {UNWRITABLE.reason}")


def _covers(rule: HostRule, passage: Passage) -> bool:
    return any(rule.allows(name, passage.port) for name in (passage.host, *passage.aliases))


def _overlap(one: HostRule, other: HostRule) -> bool:
    return one.host == other.host or one.names(other.host) or other.names(one.host)
