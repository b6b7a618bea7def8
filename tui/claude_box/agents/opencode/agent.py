"""opencode as an `Agent`."""

import json
from collections.abc import Iterator, Mapping
from pathlib import Path

from claude_box.agents.adapter.agent import Adapter
from claude_box.agents.adapter.conversations import ConversationFiles, Records
from claude_box.agents.adapter.hooks import Dialect, Tool, patched_paths, refusal, text
from claude_box.agents.adapter.model_api import ModelApi
from claude_box.agents.adapter.program import Program, in_package, is_native
from claude_box.agents.adapter.recipe import Start, patch_shortfalls
from claude_box.agents.hooks import Hook, Moment
from claude_box.agents.opencode.configuration import (
    BRIEFING,
    INDEX,
    cannot_load_project,
    configuration,
    kept_target,
    watches_files,
)
from claude_box.agents.opencode.providers import KEY_VARIABLES, find_api
from claude_box.errors import UsageError
from claude_box.policy.layout import Grant
from claude_box.policy.plan import Plan
from claude_box.policy.profile import AgentName
from claude_box.policy.verdict import Decision

_TOOLS = {
    "bash": Tool("Bash"),
    "read": Tool("Read", "filePath"),
    "lsp": Tool("Read", "filePath"),
    "write": Tool("Write", "filePath"),
    "edit": Tool("Edit", "filePath"),
    "apply_patch": Tool("Edit", lambda arguments: patched_paths(text(arguments, "patchText"))),
    "glob": Tool("Glob", "path"),
    "grep": Tool("Grep", "path"),
    "webfetch": Tool("WebFetch"),
    "websearch": Tool("WebSearch"),
    "question": Tool("AskUserQuestion"),
    "task": Tool("Agent"),
    "skill": Tool("Skill"),
    "todowrite": Tool("TodoWrite"),
    "plan_exit": Tool("ExitPlanMode"),
    "invalid": Tool(""),
}
_EVENTS = {
    "chat.message": Moment.TURN_START,
    "tool.execute.before": Moment.BEFORE_TOOL,
    "tool.execute.after": Moment.AFTER_TOOL,
    "session.idle": Moment.TURN_END,
}


def _tool(name: str) -> Tool:
    """An MCP server's tool is named SERVER_TOOL, and so cannot be told from a plugin's."""
    return _TOOLS.get(name) or Tool(f"mcp__{name.replace('_', '__', 1)}")


class Index(ConversationFiles):
    """The notes that claude-box's plugin keeps on each conversation."""

    id_pattern = r"ses_[0-9A-Za-z]{8,64}"

    def id_of(self, file: Path) -> str | None:
        return file.stem if file.parent.name == INDEX else None

    def title_of(self, records: Records) -> str:
        titles = filter(None, (text(record, "title") for record in reversed(records)))
        return next(titles, "") or _first(records, "prompt")

    def origin_of(self, records: Records) -> str:
        return _first(records, "time") + _first(records, "prompt")


def _first(records: Records, key: str) -> str:
    return next(filter(None, (text(record, key) for record in records)), "")


class OpencodeAgent(Adapter):
    name = AgentName.OPENCODE
    install = "npm install --global opencode-ai"
    credential_variables = (*KEY_VARIABLES, "OPENCODE_CONFIG_CONTENT")
    dialect = Dialect(_EVENTS, _tool)

    def identify(self, path: Path) -> Program | None:
        package = in_package(path, "opencode-ai")
        return Program(path, version=package and package.version) if is_native(path) else None

    def model_api(self, plan: Plan, environ: Mapping[str, str]) -> ModelApi:
        return find_api(plan, environ)

    def configuration(self, plan: Plan, environ: Mapping[str, str], api: ModelApi | None) -> Grant:
        return configuration(plan, environ, api)

    def conversations_target(self, plan: Plan) -> str:
        return kept_target(plan)

    def read_conversations(self, folder: Path) -> Index:
        return Index(folder)

    def briefing_file(self, plan: Plan) -> str:
        return BRIEFING

    def arguments(self, plan: Plan, start: Start) -> Iterator[str]:
        if start.picks:
            raise UsageError(
                "opencode has no list to start with, so -r needs a conversation's id",
                "Use -c for the newest, or type /sessions in opencode.",
            )
        yield from ("run", "--auto") if start.headless else ("--auto",)
        if start.model:
            yield f"--model={start.model}"
        if start.conversation:
            yield f"--session={start.conversation}"
        yield from start.args
        if start.prompt is not None:
            yield from ("--", start.prompt) if start.headless else (f"--prompt={start.prompt}",)

    def shortfalls(self, plan: Plan) -> Iterator[str]:
        if watches_files(plan):
            yield (
                "would read the watched files for its index and its snapshots, so both are off: "
                "its /undo restores no files, and its search tools need `rg`"
            )
        if cannot_load_project(plan):
            yield (
                "leaves out this project's settings, since it cannot write .opencode/.gitignore; "
                "create that file to have them"
            )
        if "--pure" in plan.claude.args or "OPENCODE_PURE" in plan.env:
            yield "loads no plugin in its pure mode, so its tool calls are not judged or logged"
        yield from patch_shortfalls(plan)

    def hook_reply(self, decision: Decision | None) -> bytes:
        return json.dumps({"refusal": refusal(decision)}).encode()

    def hook_context(self, hook: Hook, text: str) -> bytes:
        return json.dumps({"context": text}).encode()
