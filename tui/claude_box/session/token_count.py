"""Keeps the tokens that the broker counts in the record and the ledger, and reports the budget."""

from claude_box.gateway.budget import BUDGET_RULE, Budget
from claude_box.launch.blueprint import Blueprint
from claude_box.policy.usage import Usage, added, dollars, short_count
from claude_box.session.journal import Journal
from claude_box.store.ledger import Ledger
from claude_box.store.record import Record


def count_tokens(blueprint: Blueprint, journal: Journal) -> Budget:
    """Return the budget for the session's broker."""
    limit, ledger = blueprint.plan.limits.tokens, Ledger(blueprint.folders, journal.record.id)

    def on_usage(usage: Usage) -> None:
        ledger.add(usage)
        journal.update(usage=added((journal.record.usage or Usage(), usage)))

    def on_refusal(reason: str) -> None:
        if not journal.record.out_of_budget:
            journal.update(out_of_budget=True)
            journal.alert(BUDGET_RULE, f"{reason}, so model requests are refused")

    if blueprint.workload.upstream:
        journal.update(usage=Usage(), budget=limit)
        journal.before_save.append(ledger.save)
    return Budget(limit, on_usage, on_refusal)


def describe_usage(record: Record) -> str | None:
    """Return the line for a session's summary, if it used any tokens."""
    if not record.usage or not record.usage.total:
        return None
    used = f"{short_count(record.usage.total)} tokens"
    used += f" of a budget of {short_count(record.budget)}" if record.budget else ""
    return used + (f"; {dollars(record.cost)} by the agent's own count" if record.cost else "")
