"""Codex's hooks: the settings that call the supervisor, its tools' names, and the replies."""

import json
import shlex

from claude_box.agents.adapter.hooks import (
    HOOK_COMMAND,
    Dialect,
    Tool,
    patched_paths,
    refusal,
    text,
)
from claude_box.agents.codex.host_config import table
from claude_box.agents.hooks import Hook, Moment
from claude_box.policy.verdict import Decision

_EVENTS = {
    "UserPromptSubmit": Moment.TURN_START,
    "PreToolUse": Moment.BEFORE_TOOL,
    "PostToolUse": Moment.AFTER_TOOL,
    "Stop": Moment.TURN_END,
}
_SUBJECTS = ("q", "ref_id", "question")
"""What an entry in the arguments of the web tool, or of the tool that asks, is about."""
_MAX_TEXT = 64 << 10
_STARTS = ("SessionStart", "SubagentStart")
_MOST_BRIEFING_TOKENS = 20_000
_TOOLS = {
    "Bash": Tool("Bash"),
    "apply_patch": Tool("Edit", lambda arguments: patched_paths(text(arguments, "command"))),
    "view_image": Tool("Read", "path"),
    # A hook joins a tool's namespace and name with nothing between them.
    "webrun": Tool("WebSearch"),
    "collaborationspawn_agent": Tool("Agent"),
    "spawn_agent": Tool("Agent"),
    "request_user_input": Tool("AskUserQuestion"),
    **{
        name: Tool(f"mcp__codex__{name}")
        for name in ("list_mcp_resources", "list_mcp_resource_templates", "read_mcp_resource")
    },
}


def _tool(name: str) -> Tool | None:
    return Tool(name) if name.startswith("mcp__") else _TOOLS.get(name)


DIALECT = Dialect(_EVENTS, _tool)


def parse_hook(body: bytes, home: str) -> Hook:
    """Read a payload. Raises ValueError for anything else."""
    hook, payload = DIALECT.parse(body, home), json.loads(body)
    if not hook.tool and not payload.get("transcript_path"):
        # Codex runs side conversations that it does not keep, such as one that makes up a title.
        return Hook(hook.event, Moment.OTHER)
    arguments = table(payload.get("tool_input"))
    detail = hook.detail
    if hook.writes and len(paths := list(patched_paths(text(arguments, "command")))) > 1:
        detail = " ".join(paths)  # An event has room for one path only.
    elif hook.uses_web or hook.asks_user:
        entries = [e for each in arguments.values() if isinstance(each, list) for e in each]
        if hook.uses_web and any(text(entry, "ref_id") for entry in entries):
            hook = hook._replace(common_name="WebFetch")  # The one tool opens pages too.
        detail = "; ".join(filter(None, (text(e, key) for e in entries for key in _SUBJECTS)))
    return hook._replace(detail=detail[:_MAX_TEXT])


def hook_settings(briefing_file: str) -> dict[str, object]:
    """The briefing is a hook's output, so it replaces no instructions and a resume renews it."""
    report = {"type": "command", "command": HOOK_COMMAND, "timeout": 40}
    brief = {
        "type": "command",
        "command": f"cat {shlex.quote(briefing_file)} 2>/dev/null || true",
        "additionalContextLimit": _MOST_BRIEFING_TOKENS,
    }
    hooks = {
        **dict.fromkeys(_STARTS, brief),
        **dict.fromkeys(_EVENTS, report),
        "PreToolUse": {**report, "onFailure": "block"},
    }
    return {event: [{"hooks": [hook]}] for event, hook in hooks.items()}


def reply(decision: Decision | None) -> bytes:
    if reason := refusal(decision):
        return _output("PreToolUse", permissionDecision="deny", permissionDecisionReason=reason)
    return b"{}"


def context(hook: Hook, text: str) -> bytes:
    return _output(hook.event, additionalContext=text)


def _output(event: str, **fields: str) -> bytes:
    return json.dumps({"hookSpecificOutput": {"hookEventName": event, **fields}}).encode()
