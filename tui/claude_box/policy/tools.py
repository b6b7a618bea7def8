"""`policy.tools`: a verdict for a tool by its name or a pattern, such as `mcp__github__*`."""

from fnmatch import fnmatchcase

from claude_box.policy.plan import Policy
from claude_box.policy.verdict import Decision, Verdict


def tool_verdict(policy: Policy, *names: str) -> Decision | None:
    """A rule that names the tool beats any pattern. Of several patterns the strictest wins."""
    matches = [
        (pattern.lower() == name, verdict.strictness, pattern)
        for pattern, verdict in policy.tools.items()
        for name in filter(None, map(str.lower, names))
        if fnmatchcase(name, pattern.lower())
    ]
    if not matches:
        return None
    pattern = max(matches)[-1]
    verdict = policy.tools[pattern]
    return Decision(verdict, "tool-rule", f"policy.tools has {pattern}: {verdict}")


def may_search(policy: Policy, *, can_ask: bool) -> bool:
    """Return whether the broker passes web searches on. Under `ask`, the agent asks the user."""
    decision = tool_verdict(policy, "WebSearch")
    verdict = decision.verdict if decision else Verdict.ALLOW
    return verdict is Verdict.ALLOW or (verdict is Verdict.ASK and can_ask)
