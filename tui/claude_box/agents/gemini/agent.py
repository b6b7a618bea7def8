"""Gemini CLI as an `Agent`: the one way in to this folder."""

from collections.abc import Iterator, Mapping
from pathlib import Path

from claude_box.agents.adapter.agent import Adapter
from claude_box.agents.adapter.model_api import ModelApi
from claude_box.agents.adapter.recipe import Start
from claude_box.agents.gemini import access, configuration, hooks, program
from claude_box.agents.gemini.conversations import Chats
from claude_box.agents.gemini.host_config import HostConfig
from claude_box.errors import UsageError
from claude_box.policy.layout import Grant
from claude_box.policy.plan import Plan
from claude_box.policy.profile import AgentName

_APPROVAL_FLAGS = ("--approval-mode", "--yolo", "-y")


class GeminiAgent(Adapter):
    name = AgentName.GEMINI
    install = f"npm install --global {program.PACKAGE}"
    credential_variables = (access.KEY,)
    can_ask = True
    dialect = hooks.DIALECT

    identify = staticmethod(program.identify)
    briefing_file = staticmethod(configuration.briefing_file)
    parse_hook = staticmethod(hooks.parse_hook)
    hook_reply = staticmethod(hooks.reply)
    hook_context = staticmethod(hooks.context_reply)

    def model_api(self, plan: Plan, environ: Mapping[str, str]) -> ModelApi:
        return access.model_api(HostConfig(plan, environ))

    def configuration(self, plan: Plan, environ: Mapping[str, str], api: ModelApi | None) -> Grant:
        return configuration.configuration(plan, HostConfig(plan, environ), api is not None)

    def conversations_target(self, plan: Plan) -> str:
        return f"{configuration.project_folder(plan)}/chats"

    def read_conversations(self, folder: Path) -> Chats:
        return Chats(folder)

    def scratch_folders(self, plan: Plan) -> tuple[str, ...]:
        return (configuration.project_folder(plan),)

    def arguments(self, plan: Plan, start: Start) -> Iterator[str]:
        if not any(word.partition("=")[0] in _APPROVAL_FLAGS for word in start.args):
            yield "--approval-mode=yolo"
        # Its file tools refuse every other folder.
        for folder in (*(mount.target for mount in plan.mounts[1:]), "/tmp"):
            yield f"--include-directories={folder}"
        if start.model:
            yield f"--model={start.model}"
        if start.conversation:
            yield f"--resume={start.conversation}"
        if start.picks and start.prompt:
            raise UsageError(
                "with --prompt, -r needs a conversation's id", "Use -c for the newest."
            )
        if prompt := "/resume" if start.picks else start.prompt:
            yield f"--prompt={prompt}" if start.headless else f"--prompt-interactive={prompt}"
        yield from start.args

    def shortfalls(self, plan: Plan) -> Iterator[str]:
        does = "asks before" if plan.terminal else "refuses"
        yield (
            f"has approvals that cannot be turned off: it {does} an edit to a build file such as "
            "package.json, a build command after such an edit, and a command that it finds to be "
            "copied from a tool's output"
        )
