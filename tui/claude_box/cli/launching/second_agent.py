"""Warns of an agent that already works in the workspace, or on the same conversation."""

import sys

from claude_box.cli.output.proposals import agrees, can_ask
from claude_box.errors import ClaudeBoxError
from claude_box.folders import Folders
from claude_box.launch import sharing
from claude_box.policy.plan import Plan
from claude_box.text import say


def check_other_agents(plan: Plan, folders: Folders) -> Plan:
    """Returns the plan to launch."""
    _confirm_reopening(plan, folders)
    return offer_copy(plan, folders)


def _confirm_reopening(plan: Plan, folders: Folders) -> None:
    """Asks before a running conversation is opened again. A script gets only the warning."""
    if warning := sharing.already_open(plan, folders):
        say(warning)
        if can_ask() and not agrees("Open it here too?"):
            raise ClaudeBoxError("nothing was run")


def offer_copy(plan: Plan, folders: Folders) -> Plan:
    """Returns the plan to launch."""
    if not (others := sharing.agents_in_place(plan, folders)):
        return plan
    if not can_ask():
        say(f"{sharing.warning(plan, others)} (--copy gives this one its own)")
        return plan
    say(sharing.warning(plan, others))
    print("Give this one its own copy? [Y/n] ", end="", file=sys.stderr, flush=True)
    is_declined = sys.stdin.readline().strip().lower() in ("n", "no")
    return plan if is_declined else sharing.with_a_copy(plan)
