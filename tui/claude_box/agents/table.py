"""Every agent, by name. Adding one takes a folder beside this file, an `AgentName` and a row here.

Each command reads the flags to parse its arguments, but only a launch needs the rest of an agent,
which imports much of the gateway. So a row loads its agent on demand.
"""

import pkgutil
from typing import TYPE_CHECKING, NamedTuple

from claude_box.agents.claude import flags as claude_flags
from claude_box.agents.flags import COMMON_FLAGS, Flags
from claude_box.policy.profile import AgentName

if TYPE_CHECKING:
    from claude_box.agents.interface import Agent


class AgentRow(NamedTuple):
    location: str
    """Its class, as `module:name` below this package."""
    flags: Flags = COMMON_FLAGS

    def load(self) -> "Agent":
        agent: Agent = pkgutil.resolve_name(f"{__package__}.{self.location}")()
        return agent


AGENTS: dict[str, AgentRow] = {
    AgentName.CLAUDE: AgentRow("claude.agent:ClaudeAgent", claude_flags.FLAGS),
    AgentName.CODEX: AgentRow("codex.agent:CodexAgent"),
    AgentName.GEMINI: AgentRow("gemini.agent:GeminiAgent"),
    AgentName.OPENCODE: AgentRow("opencode.agent:OpencodeAgent"),
}

DEFAULT_AGENT = AgentName.CLAUDE


def agent_flags(name: str = DEFAULT_AGENT) -> Flags:
    return AGENTS[name].flags


def load_agent(name: str = DEFAULT_AGENT) -> "Agent":
    return AGENTS[name].load()
