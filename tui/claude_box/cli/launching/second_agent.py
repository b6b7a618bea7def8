"""Warns of an agent that already works in the workspace, and offers the new one a copy."""

import sys

from claude_box.folders import Folders
from claude_box.launch import sharing
from claude_box.policy.plan import Plan
from claude_box.text import say


def offer_copy(plan: Plan, folders: Folders) -> Plan:
    """Returns the plan to launch."""
    if not (others := sharing.agents_in_place(plan, folders)):
        return plan
    if not (sys.stdin and sys.stdin.isatty() and sys.stderr.isatty()):
        say(f"{sharing.warning(plan, others)} (--copy gives this one its own)")
        return plan
    say(sharing.warning(plan, others))
    print("Give this one its own copy? [Y/n] ", end="", file=sys.stderr, flush=True)
    is_declined = sys.stdin.readline().strip().lower() in ("n", "no")
    return plan if is_declined else sharing.with_a_copy(plan)
