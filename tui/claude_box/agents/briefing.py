"""What the agent is told about its box at the start, so that it wastes no turns finding out."""

from collections.abc import Iterable

from claude_box.policy.layout import Grant
from claude_box.policy.plan import Plan
from claude_box.policy.summary import describe_floor, describe_network
from claude_box.text import plain


def briefing(plan: Plan, grants: Iterable[Grant]) -> str:
    mounts = (
        f"{plain(mount.place)} ({'writable' if mount.writable else 'read-only'}"
        + (f"; {plain(mount.target)} leads there too)" if mount.at_host_path else ")")
        for mount in plan.mounts
    )
    lines = (
        "You are running inside claude-box, a sandbox that the user set up on purpose.",
        f"Mounted folders: {', '.join(mounts)}. /tmp is scratch space that ends with the session.",
        f"Network, TCP only: {describe_network(plan.network)}.",
        *describe_floor(plan.policy),
        *(grant.briefing for grant in grants if grant.briefing),
        "If the sandbox refuses something, tell the user. Do not look for a way round it.",
    )
    return "\n".join(lines)
