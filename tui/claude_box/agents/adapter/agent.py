"""An `Agent` that is made from a few facts about the product: the base of each adapter."""

import re
from abc import abstractmethod
from collections.abc import Iterable, Mapping
from pathlib import Path

from claude_box.agents.adapter.conversations import kept_folder
from claude_box.agents.adapter.hooks import Dialect, spellings
from claude_box.agents.adapter.recipe import Recipe
from claude_box.agents.adapter.workload import AdapterWorkload
from claude_box.agents.health import HealthCheck
from claude_box.agents.hooks import Hook, Moment
from claude_box.agents.interface import Agent, Conversations, Login, Resumption
from claude_box.errors import UsageError
from claude_box.folders import Folders
from claude_box.policy.plan import WORKSPACE, Plan


class Adapter(Recipe, Agent):
    """An adapter fills in `Recipe`, the members here without a body, and the two hook replies."""

    dialect: Dialect
    can_ask = False

    @abstractmethod
    def read_conversations(self, folder: Path) -> Conversations:
        """Open the host folder that boxes have at `conversations_target`."""

    def workload(self, plan: Plan, folders: Folders, environ: Mapping[str, str]) -> AdapterWorkload:
        return AdapterWorkload(self, self, plan, folders, environ)

    def is_started_by(self, script: str) -> bool:
        return bool(re.search(rf"(?:^|[;&|(\n]|\bexec )\s*{self.name}(?:$|[\s;&|)])", script))

    def login(self, folders: Folders) -> Login:
        raise UsageError(
            f"claude-box cannot broker a login of {self.title}'s",
            f"Use an API key: set {self.credential_variables[0]} on the host.",
        )

    def conversations(self, folders: Folders, workspace: Path) -> Conversations:
        return self.read_conversations(kept_folder(folders, workspace.resolve(), self.name))

    def resumption(self, plan: Plan) -> Resumption | None:
        """Read -c and -r ID. One chosen in another way brings its taint at its first hook."""
        given = dict(word.partition("=")[::2] for word in plan.claude.flags)
        if wanted := given.get("--resume"):
            conversations = self.read_conversations(Path())
            if not (conversation := conversations.checked_id(wanted)):
                raise UsageError(
                    f"-r: that is not the id of a conversation of {self.title}'s",
                    "Use -c for the newest, or `claude-box resume SESSION`.",
                )
            return Resumption(conversation)
        return Resumption(None) if "--continue" in given else None

    def scratch_folders(self, plan: Plan) -> tuple[str, ...]:
        return ()

    def parse_hook(self, body: bytes, home: str) -> Hook:
        return self.dialect.parse(body, home)

    def file_hook(self, path: str, home: str, *, writes: bool) -> Hook:
        tool, paths = "Write" if writes else "Read", spellings(path, WORKSPACE, home)
        return Hook("", Moment.BEFORE_TOOL, tool=tool, paths=paths, writes=writes)

    def health_checks(
        self, plan: Plan, folders: Folders, environ: Mapping[str, str]
    ) -> Iterable[HealthCheck]:
        return self.workload(plan, folders, environ).health_checks()
