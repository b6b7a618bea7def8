"""Parts of a plan in words, for the user and for the agent."""

from collections.abc import Callable, Collection, Iterable, Sequence

from claude_box.policy.hosts import HostRule
from claude_box.policy.plan import Limits, Network, Policy
from claude_box.policy.profile import NetworkMode
from claude_box.policy.verdict import Verdict
from claude_box.text import size

_FLOORS = {
    Verdict.DENY: "only the model API stays reachable",
    Verdict.ASK: "every host needs approval",
}


def _spelled(rules: Iterable[HostRule]) -> list[str]:
    return list(dict.fromkeys(map(str, rules)))


def describe_network(
    network: Network, spell: Callable[[Sequence[HostRule]], list[str]] = _spelled
) -> str:
    if network.mode is NetworkMode.UNRESTRICTED:
        reach = "the model API and any public host"
    else:
        reach = ", ".join(["the model API", *spell(network.allow)])
        asks = network.mode is NetworkMode.ASK
        reach += "; other hosts need approval" if asks else "; no other host"
    return reach + (f"; never {', '.join(spell(network.deny))}" if network.deny else "")


def describe_floor(policy: Policy) -> list[str]:
    after = {
        "a file labelled secret is opened": policy.after_secret,
        "untrusted input (the web, MCP results) is read": policy.after_untrusted,
    }
    return [f"Once {when}, {_FLOORS[floor]}." for when, floor in after.items() if floor in _FLOORS]


def describe_limits(limits: Limits, shortfalls: Collection[str]) -> str:
    """Lists the limits that hold. `shortfalls` names what the engine cannot do here."""
    memory = size(limits.memory) if limits.memory and "memory-limit" not in shortfalls else "none"
    pids = limits.pids if limits.pids and "pids-limit" not in shortfalls else "none"
    timeout = f"{limits.timeout:g} s" if limits.timeout else "none"
    budget = f", budget {limits.tokens:,} tokens" if limits.tokens else ""
    return f"memory {memory}, pids {pids}, timeout {timeout}{budget}"
