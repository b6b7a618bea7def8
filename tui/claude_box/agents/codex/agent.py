"""Codex as an `Agent`: the one way in to this folder."""

from collections.abc import Iterator, Mapping
from pathlib import Path

from claude_box.agents.adapter.agent import Adapter
from claude_box.agents.adapter.model_api import ModelApi
from claude_box.agents.adapter.program import Program, in_package, is_native
from claude_box.agents.adapter.recipe import is_allowed, patch_shortfalls
from claude_box.agents.codex import access, hooks, invocation, settings
from claude_box.agents.codex.conversations import Rollouts
from claude_box.agents.codex.host_config import HostConfig
from claude_box.policy.layout import Grant
from claude_box.policy.plan import Plan
from claude_box.policy.profile import AgentName

_PACKAGE = "@openai/codex"
# Where npm and pnpm put the package with the native program, from the one with its launcher.
_VENDOR_FOLDERS = ("node_modules/@openai/codex-linux-*/vendor", "../codex-linux-*/vendor", "vendor")


class CodexAgent(Adapter):
    name = AgentName.CODEX
    install = f"npm install --global {_PACKAGE}"
    credential_variables = access.KEY_VARIABLES
    dialect = hooks.DIALECT
    startup_hosts = ("raw.githubusercontent.com",)  # For a tip. No setting turns this off.
    fails_silently = True

    arguments = staticmethod(invocation.arguments)
    parse_hook = staticmethod(hooks.parse_hook)
    hook_reply = staticmethod(hooks.reply)
    hook_context = staticmethod(hooks.context)

    def identify(self, path: Path) -> Program | None:
        """Take the native program, so that a box needs no Node.js, with the helpers around it."""
        package = in_package(path, _PACKAGE)
        if package and package.folder and not is_native(path):
            patterns = (f"{vendor}/*-linux-*/bin/codex" for vendor in _VENDOR_FOLDERS)
            found = (each for pattern in patterns for each in package.folder.glob(pattern))
            path = next(found, path).resolve()
        if not is_native(path):
            return None
        folder = path.parent.parent
        has_helpers = (folder / "codex-package.json").is_file()
        return Program(path, folder if has_helpers else None, package.version if package else None)

    def model_api(self, plan: Plan, environ: Mapping[str, str]) -> ModelApi:
        return access.model_api(HostConfig(plan, environ), environ)

    def configuration(self, plan: Plan, environ: Mapping[str, str], api: ModelApi | None) -> Grant:
        return settings.grant(plan, HostConfig(plan, environ), api)

    def conversations_target(self, plan: Plan) -> str:
        return f"{settings.codex_home(plan)}/sessions"

    def briefing_file(self, plan: Plan) -> str:
        return settings.briefing_file(plan)

    def read_conversations(self, folder: Path) -> Rollouts:
        return Rollouts(folder)

    def shortfalls(self, plan: Plan) -> Iterator[str]:
        if is_allowed(plan, "Bash"):
            yield "can type into a command that is running, which is not judged or logged"
            if not is_allowed(plan, "Read"):
                yield "reads files with commands, which the rule for Read does not cover"
        yield from patch_shortfalls(plan)
