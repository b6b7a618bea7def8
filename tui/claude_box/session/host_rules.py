"""Changes a running session's host rules at the user's word, and keeps them in its record."""

import asyncio
import contextlib
from typing import TYPE_CHECKING

from claude_box.errors import UsageError
from claude_box.launch.blueprint import Blueprint
from claude_box.launch.groups import expand
from claude_box.policy.hosts import HostRule, parse_rule
from claude_box.policy.profile import NetworkMode
from claude_box.policy.revocation import named
from claude_box.policy.verdict import Answer, Verdict
from claude_box.session.journal import Journal
from claude_box.store.record import RuleRecord

if TYPE_CHECKING:
    from claude_box.gateway.gateway import Gateway


class HostRules:
    def __init__(self, blueprint: Blueprint, gateway: "Gateway", journal: Journal) -> None:
        """Call it before any floor is raised, so that no inherited rule lifts one."""
        self._blueprint, self._gateway, self._journal = blueprint, gateway, journal
        resumed = blueprint.plan.resumes
        for verdict, rule in resumed.changes if resumed else ():
            with contextlib.suppress(UsageError):  # A deny that `resume` was given wins.
                (gateway.allow if verdict is Verdict.ALLOW else gateway.deny)((rule,))
        journal.update(revoked=resumed.revoked if resumed else ())
        journal.before_save.append(self._record)  # A connection can use up a rule at any time.
        self._record()

    async def allow(self, rule: str, once: bool) -> None:
        self._gateway.allow(await self._expand(rule), once)
        self._journal.save()

    async def deny(self, rule: str) -> None:
        self._gateway.deny(await self._expand(rule))
        self._journal.save()

    def answer(self, connection: int, answer: Answer) -> None:
        self._gateway.answer(connection, answer)
        self._journal.save()

    def revoke(self, name: str) -> list[str]:
        """Take rules out of force. Returns a warning for each host that is open all the same."""
        with contextlib.suppress(ValueError):
            name = str(parse_rule(name))
        egress, record = self._gateway.egress, self._journal.record
        allowed = (*egress.network.allow, *self._gateway.single_use)
        revoked = named([*((Verdict.ALLOW, rule) for rule in allowed), *egress.changes], name)
        if not revoked and named([(Verdict.DENY, rule) for rule in egress.network.deny], name):
            raise UsageError(
                f"{name} is denied by a rule that this session started with, which always holds",
                "Start a session without that rule.",
            )
        if not revoked:
            raise UsageError(
                f"{record.name} has no rule {name}", f"See its rules: claude-box rules {record.id}"
            )
        allowing = [rule for verdict, rule in revoked if verdict is Verdict.ALLOW]
        if egress.network.mode is NetworkMode.UNRESTRICTED and any(r.is_narrow for r in allowing):
            raise UsageError(
                f"without {name}, -n would allow every request to that host",
                f"To close it: claude-box deny {record.id} {allowing[0].host}",
            )
        self._gateway.revoke(revoked)
        gone = (str(rule) for rule in allowing if rule in egress.network.allow)
        self._journal.update(revoked=(*record.revoked, *gone))
        self._journal.save()
        return list(dict.fromkeys(filter(None, map(self._still_open, allowing))))

    def _still_open(self, rule: HostRule) -> str | None:
        host = f"any.{rule.host}" if rule.wildcard else rule.host
        decision = self._gateway.egress.decide(host, rule.port or 443)
        is_open = decision.verdict is Verdict.ALLOW
        return f"{rule} can still be reached: {decision.reason}" if is_open else None

    def _record(self) -> None:
        egress = self._gateway.egress
        rules = [
            *(_listed(Verdict.DENY, rule, at_launch=True) for rule in egress.network.deny),
            *(_listed(Verdict.ALLOW, rule, at_launch=True) for rule in egress.network.allow),
            *(_listed(verdict, rule) for verdict, rule in egress.changes),
            *(_listed(Verdict.ALLOW, rule, once=True) for rule in self._gateway.single_use),
        ]
        # Of a rule that was given twice, the later one decides.
        self._journal.update(rules=tuple(reversed(dict.fromkeys(reversed(rules)))))

    async def _expand(self, rule: str) -> tuple[HostRule, ...]:
        blueprint = self._blueprint
        mounted = tuple(mount.source for mount in blueprint.plan.mounts)
        # Expanding a group can run pip or npm, which would hold up the guards on the loop.
        rules, notes = await asyncio.to_thread(
            expand, [rule], blueprint.folders, blueprint.environ, mounted
        )
        if not rules:
            raise UsageError(f"{rule} names no host", *notes)
        return rules


def _listed(
    verdict: Verdict, rule: HostRule, *, at_launch: bool = False, once: bool = False
) -> RuleRecord:
    return RuleRecord(verdict, str(rule), rule.origin, at_launch, once)
