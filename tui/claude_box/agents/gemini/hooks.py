"""Gemini CLI's hooks: the settings that call the supervisor, the payloads and the replies."""

import json
import posixpath
import re
import secrets
from collections.abc import Iterator
from urllib.parse import unquote

from claude_box.agents.adapter.hooks import HOOK_COMMAND, Arguments, Dialect, Tool, refusal, text
from claude_box.agents.hooks import Hook, Moment
from claude_box.policy.verdict import Decision, Verdict
from claude_box.store.record import Activity

_EVENTS = {
    "BeforeAgent": Moment.TURN_START,
    "BeforeTool": Moment.BEFORE_TOOL,
    "AfterTool": Moment.AFTER_TOOL,
    "AfterAgent": Moment.TURN_END,
    "Notification": Moment.OTHER,
}
# A failed AfterAgent hook would be sent to the model as a new prompt, again and again.
_STATUS_ONLY = ("AfterAgent", "Notification")
_DIALOGS = {"exec": "Shell", "edit": "Edit", "mcp": "MCP"}
_MAX_NAME = 200


def hook_settings() -> dict[str, object]:
    """Return the `hooks` setting. A project can disable a hook by name, so ours has a new one."""
    name = f"claude-box-{secrets.token_hex(4)}"
    commands = {
        e: f"{HOOK_COMMAND} || true" if e in _STATUS_ONLY else HOOK_COMMAND for e in _EVENTS
    }
    return {
        event: [{"hooks": [{"type": "command", "name": name, "command": command}]}]
        for event, command in commands.items()
    }


def _readings(path: str) -> tuple[str, ...]:
    """Gemini CLI decodes a path as it would a URL, and may drop an `@` before it."""
    bare = re.sub(r"^@[/\\]*", "", path).replace("\0", "")
    return unquote(bare), bare, path


def _file(arguments: Arguments) -> tuple[str, ...]:
    return _readings(text(arguments, "file_path"))


def _folder(arguments: Arguments) -> tuple[str, ...]:
    return _readings(text(arguments, "dir_path"))


def _before_wildcards(pattern: str) -> str:
    fixed, *wild = re.split(r"[*?\[{]", pattern, maxsplit=1)
    return posixpath.dirname(fixed) if wild else fixed


def _searched(arguments: Arguments) -> Iterator[str]:
    below = _before_wildcards(text(arguments, "pattern"))
    return (posixpath.join(folder, below) for folder in _folder(arguments))


def _included(arguments: Arguments) -> Iterator[str]:
    patterns = arguments.get("include")
    for pattern in patterns if isinstance(patterns, list) else ():
        yield from _readings(_before_wildcards(str(pattern)))


_TOOLS = {
    "run_shell_command": Tool("Bash"),
    "read_file": Tool("Read", _file),
    "read_many_files": Tool("Read", _included),
    "write_file": Tool("Write", _file),
    "replace": Tool("Edit", _file),
    "list_directory": Tool("Glob", _folder),
    "glob": Tool("Glob", _searched),
    "grep_search": Tool("Grep", _folder),
    "web_fetch": Tool("WebFetch"),
    "google_web_search": Tool("WebSearch"),
    "ask_user": Tool("AskUserQuestion"),
    "invoke_agent": Tool("Agent"),
    "activate_skill": Tool("Skill"),
    "read_mcp_resource": Tool("mcp__read_resource"),
    "list_mcp_resources": Tool("mcp__list_resources"),
}


def _tool(name: str) -> Tool | None:
    return Tool(name.replace("_", "__", 2)) if name.startswith("mcp_") else _TOOLS.get(name)


DIALECT = Dialect(_EVENTS, _tool)


def parse_hook(body: bytes, home: str) -> Hook:
    """Read what the dialect does, and what only Gemini CLI's payloads have. Raises ValueError."""
    hook, payload = DIALECT.parse(body, home), json.loads(body)
    if hook.moment is Moment.AFTER_TOOL:  # From here on, the detail is the tool's error, if any.
        response = payload.get("tool_response")
        error = response.get("error") if isinstance(response, dict) else None
        hook = hook._replace(detail=text(error, "message"))
    if server := text(payload.get("mcp_context"), "server_name"):
        name = f"mcp__{server}__{text(payload['mcp_context'], 'tool_name')}"
        return hook._replace(common_name=name[:_MAX_NAME], brings_untrusted_input=True)
    dialog = payload.get("details")
    if hook.event == "Notification" and text(dialog, "type") != "ask_user":
        return _approval(hook, dialog)
    return hook


def _approval(hook: Hook, dialog: object) -> Hook:
    """Say what a dialog asks the user to allow. Its payload does not name the call."""
    title = text(dialog, "title").removeprefix("Confirm").strip(": ")
    tool = _DIALOGS.get(text(dialog, "type"), title) or "a tool"
    subjects = (text(dialog, key) for key in ("command", "fileName", "toolName", "prompt"))
    detail = next(filter(None, subjects), "")
    return hook._replace(
        activity=Activity.WAITING, tool=tool[:_MAX_NAME], detail=detail, queues_dialog=True
    )


def reply(decision: Decision | None) -> bytes:
    if decision and decision.verdict is Verdict.ASK:
        why = f"claude-box rule {decision.rule}: {decision.reason}."
        return json.dumps({"decision": "ask", "systemMessage": why}).encode()
    reason = refusal(decision)
    return json.dumps({"decision": "deny", "reason": reason} if reason else {}).encode()


def context_reply(hook: Hook, text: str) -> bytes:
    """Gemini CLI drops the context of a tool that failed, so there the error is worded anew."""
    if hook.detail:
        return json.dumps({"decision": "deny", "reason": f"{hook.detail}\n\n{text}"}).encode()
    output = {"hookEventName": hook.event, "additionalContext": text}
    return json.dumps({"hookSpecificOutput": output}).encode()
