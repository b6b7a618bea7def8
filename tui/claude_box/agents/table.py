"""Every agent, by name. Adding one takes a folder beside this file and a row here.

Each command reads the flags to parse its arguments, but only a launch needs the rest of an agent,
which imports much of the gateway. So a row loads its agent on demand.
"""

from collections.abc import Callable
from typing import TYPE_CHECKING, NamedTuple

from claude_box.agents.claude import flags as claude_flags
from claude_box.agents.flags import Flags

if TYPE_CHECKING:
    from claude_box.agents.interface import Agent


class AgentRow(NamedTuple):
    flags: Flags
    load: Callable[[], "Agent"]


def _claude() -> "Agent":
    from claude_box.agents.claude.agent import ClaudeAgent

    return ClaudeAgent()


AGENTS = {
    "claude": AgentRow(claude_flags.FLAGS, _claude),
}

DEFAULT_AGENT = next(iter(AGENTS))


def agent_flags(name: str = DEFAULT_AGENT) -> Flags:
    return AGENTS[name].flags


def load_agent(name: str = DEFAULT_AGENT) -> "Agent":
    return AGENTS[name].load()
