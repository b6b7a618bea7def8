"""The verdict on a tool call: a pure function of the call, the plan and the taint.

The text of a shell command is never judged. The kernel and the gateway confine Bash.
"""

from typing import NamedTuple

from claude_box.policy.plan import Policy
from claude_box.policy.profile import Access
from claude_box.policy.roots import Roots
from claude_box.policy.taint import Taint, floor
from claude_box.policy.tools import tool_verdict
from claude_box.policy.verdict import Decision, Verdict

_UNGOVERNED = Decision(Verdict.ALLOW, "default", "no rule applies; the box confines it")


class Call(NamedTuple):
    tool: str
    paths: tuple[str | None, ...] = ()
    """Resolved in the box. None stands for one that cannot be."""
    writes: bool = False
    uses_web: bool = False
    common_name: str = ""
    """Another name by which a rule may know the tool."""


def judge(
    call: Call, policy: Policy, roots: Roots, taint: tuple[Taint, ...], *, can_ask: bool
) -> Decision:
    """Take the strictest rule that applies, so that a rule for a tool never reopens a path."""
    decisions = [_by_path(path, call.writes, policy, roots) for path in call.paths]
    decisions += filter(None, [tool_verdict(policy, call.tool, call.common_name)])
    if call.uses_web and floor(policy, taint) is Verdict.DENY:
        cause = next(each for each in taint if floor(policy, [each]) is Verdict.DENY)
        reason = f"the network is closed since {cause.kind} input was read ({cause.source})"
        decisions.append(Decision(Verdict.DENY, "taint-floor", reason))
    decision = max(decisions, key=lambda each: each.verdict.strictness, default=_UNGOVERNED)
    if decision.verdict is Verdict.ASK and not can_ask:
        return Decision(Verdict.DENY, decision.rule, f"{decision.reason}, and nobody can be asked")
    return decision


def _by_path(path: str | None, writes: bool, policy: Policy, roots: Roots) -> Decision:
    if path is None:
        return Decision(Verdict.DENY, "unresolvable", "the path does not lead to one place")
    access, rule = roots.access(path)
    if access is None:
        return Decision(policy.outside_roots, rule, f"{path} is under no mount")
    if access is Access.HIDE:
        return Decision(Verdict.DENY, rule, f"{path} is hidden")
    if access is Access.MASK:
        reason = f"{path} is masked: it is read-only, and its secrets are placeholders"
        return Decision(Verdict.DENY if writes else Verdict.ALLOW, rule, reason)
    if access is Access.READ:
        return Decision(Verdict.DENY if writes else Verdict.ALLOW, rule, f"{path} is read-only")
    return Decision(Verdict.ALLOW, rule, f"{path} is writable")
