"""What an adapter says about its product, from which the box is set up."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import NamedTuple

from claude_box.agents.adapter.model_api import ModelApi
from claude_box.agents.adapter.program import Program
from claude_box.policy.layout import Grant
from claude_box.policy.plan import Plan
from claude_box.policy.profile import AgentName
from claude_box.policy.tools import tool_verdict
from claude_box.policy.verdict import Verdict


class Start(NamedTuple):
    """What claude-box's own options ask of any agent."""

    headless: bool
    prompt: str | None
    """If it is None, a headless agent reads its prompt from stdin."""
    model: str | None
    conversation: str | None
    """The id of a kept conversation to go on with, for both -c and -r ID."""
    picks: bool
    """-r has no id, so the agent shows its own list. Never for a headless agent."""
    args: tuple[str, ...]
    """What follows `--`, to be passed on as it is."""
    briefing: str


class Recipe(ABC):
    name: AgentName
    """It is also the name of the program."""
    install: str
    """The command that installs it."""

    @property
    def title(self) -> str:
        return self.name.product

    @abstractmethod
    def identify(self, path: Path) -> Program | None:
        """Take what PATH has under its name, with symlinks resolved. None for a wrapper."""

    @abstractmethod
    def model_api(self, plan: Plan, environ: Mapping[str, str]) -> ModelApi:
        """Find the host's key. Raises BoxError, with the way round, if none can be brokered."""

    @abstractmethod
    def conversations_target(self, plan: Plan) -> str:
        """Name the one folder of a box that is kept. Nothing in it may configure the agent."""

    @abstractmethod
    def configuration(self, plan: Plan, environ: Mapping[str, str], api: ModelApi | None) -> Grant:
        """Return its files and variables: the broker's address, the hooks, and no dialogs.

        `api` is None in a box that runs a command, on a host with no key.
        """

    @abstractmethod
    def arguments(self, plan: Plan, start: Start) -> Iterable[str]:
        """Return its command line, without the program."""

    def briefing_file(self, plan: Plan) -> str | None:
        """Name a file in the box that gets the briefing, if no argument takes it."""
        return None

    def shortfalls(self, plan: Plan) -> Iterable[str]:
        """Say which promises it cannot keep in this plan, in clauses that follow its name."""
        return ()


def is_allowed(plan: Plan, tool: str) -> bool:
    decision = tool_verdict(plan.policy, tool)
    return decision is None or decision.verdict is Verdict.ALLOW


def patch_shortfalls(plan: Plan) -> Iterable[str]:
    """For an agent with a tool that applies patches."""
    if is_allowed(plan, "Edit") and not is_allowed(plan, "Write"):
        yield "makes files with patches, which the rule for Edit covers, and not that for Write"
