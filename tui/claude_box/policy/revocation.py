"""Takes host rules out of force while a session runs."""

from collections.abc import Collection, Sequence

from claude_box.policy.egress import Egress
from claude_box.policy.hosts import HostRule
from claude_box.policy.verdict import Verdict

Change = tuple[Verdict, HostRule]


def named(in_force: Sequence[Change], name: str) -> list[Change]:
    """Return the rules that are spelled so, or that came from the group of that name.

    If it was both allowed and denied, the later is meant. Failing those, a bare host names the
    allow rules for its ports and paths, since the rule that an answer makes has a port.
    """
    exact = [each for each in in_force if name == str(each[1]) or each[1].origin == f"group {name}"]
    return [each for each in exact if each[0] is exact[-1][0]] or [
        (verdict, rule)
        for verdict, rule in in_force
        if verdict is Verdict.ALLOW and name == str(HostRule(rule.host, wildcard=rule.wildcard))
    ]


def without(egress: Egress, revoked: Collection[Change]) -> Egress:
    """Drop these rules wherever they stand, but for the plan's deny rules, which always hold."""

    def kept(rules: tuple[HostRule, ...]) -> tuple[HostRule, ...]:
        return tuple(rule for rule in rules if (Verdict.ALLOW, rule) not in revoked)

    return egress._replace(
        network=egress.network._replace(allow=kept(egress.network.allow)),
        changes=tuple(change for change in egress.changes if change not in revoked),
        lifted=kept(egress.lifted),
        read_only=kept(egress.read_only),
    )
