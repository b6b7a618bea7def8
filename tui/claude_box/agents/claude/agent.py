"""Claude Code as an `Agent`: the one way in to this folder, beside its flags."""

import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from claude_box.agents.claude import hooks
from claude_box.agents.claude.config.host_config import HostConfig
from claude_box.agents.claude.config.settings import config_folder
from claude_box.agents.claude.conversations import Transcripts, resumption
from claude_box.agents.claude.credentials import Variable
from claude_box.agents.claude.hook_context import hook_context
from claude_box.agents.claude.login import ClaudeLogin
from claude_box.agents.claude.workload import ClaudeWorkload
from claude_box.agents.health import HealthCheck
from claude_box.agents.interface import Agent, Wrapped
from claude_box.folders import Folders
from claude_box.policy.choice import Choice
from claude_box.policy.plan import Plan

# Claude Code has the model use its file tools in these parts of its config folder.
_SCRATCH = ("plans", "projects", "tasks", "todos")


class ClaudeAgent(Agent):
    credential_variables = tuple(Variable)

    parse_hook = staticmethod(hooks.parse_hook)
    hook_reply = staticmethod(hooks.reply)
    hook_context = staticmethod(hook_context)
    file_hook = staticmethod(hooks.file_hook)
    resumption = staticmethod(resumption)

    def workload(self, plan: Plan, folders: Folders, environ: Mapping[str, str]) -> ClaudeWorkload:
        return ClaudeWorkload(self, plan, folders, environ)

    def is_started_by(self, script: str) -> bool:
        return bool(re.search(r"(?:^|[;&|(\n]|\bexec )\s*claude(?:$|[\s;&|)])", script))

    def wrapped(self, arguments: Sequence[str], environ: Mapping[str, str]) -> Wrapped:
        from claude_box.agents.claude.wrapper import wrapped  # Only `claude-boxed` needs it.

        return wrapped(arguments, environ)

    def login(self, folders: Folders) -> ClaudeLogin:
        return ClaudeLogin(folders)

    def conversations(self, folders: Folders, workspace: Path) -> Transcripts:
        return Transcripts(folders, workspace)

    def choices(self, folders: Folders, environ: Mapping[str, str]) -> Iterator[Choice]:
        from claude_box.agents.claude.setup.choices import choices  # No launch needs it.

        return choices(folders, environ)

    def setup_problems(self, environ: Mapping[str, str]) -> list[str]:
        return HostConfig(Path(environ.get("HOME") or Path.home()), environ).problems()

    def scratch_folders(self, plan: Plan) -> tuple[str, ...]:
        return tuple(f"{config_folder(plan)}/{name}" for name in _SCRATCH)

    def health_checks(
        self, plan: Plan, folders: Folders, environ: Mapping[str, str]
    ) -> Iterator[HealthCheck]:
        return self.workload(plan, folders, environ).health_checks()
