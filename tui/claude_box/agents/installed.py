"""Tells which agents this machine has, without loading any."""

from collections.abc import Sequence
from pathlib import Path

from claude_box.agents.table import DEFAULT_AGENT
from claude_box.host.programs import find_program
from claude_box.policy.profile import AgentName


def installed_agents(untrusted: Sequence[Path] = ()) -> list[AgentName]:
    """The default is always listed, since claude-box can bring its own copy of that one."""
    return [name for name in AgentName if name is DEFAULT_AGENT or find_program(name, untrusted)]
