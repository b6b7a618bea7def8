"""Claude Code's hooks: the settings that call the supervisor, the payloads and the replies.

Any process in the box can post a payload, so one is never trusted to make a session freer.
"""

import json
import posixpath
import re
from typing import NamedTuple

from claude_box.policy.plan import HOOK_PORT, WORKSPACE
from claude_box.policy.verdict import Decision, Verdict

FAILS_CLOSED_SINCE = (2, 1, 295)
"""Older versions do not know `onFailure`, and run a tool when its hook cannot be reached."""

WEB_TOOLS = ("WebFetch", "WebSearch")
# tool: the argument with its path, and whether it writes
_FILE_TOOLS = {
    "Read": ("file_path", False),
    "Write": ("file_path", True),
    "Edit": ("file_path", True),
    "MultiEdit": ("file_path", True),
    "NotebookEdit": ("notebook_path", True),
    "Glob": ("path", False),
    "Grep": ("path", False),
}
_MCP_PREFIXES = ("mcp__", "ReadMcpResource", "ListMcpResources")
_MUST_ANSWER = ("UserPromptSubmit", "PreToolUse", "PostToolUse", "PostToolUseFailure")
_STATUS_ONLY = ("PermissionRequest", "Notification", "Stop", "StopFailure", "SessionEnd")
_MAX_NAME = 200


def hook_settings() -> dict[str, object]:
    """Of type http, because a project's `env` setting can disarm a command hook."""
    hook = {"type": "http", "url": f"http://127.0.0.1:{HOOK_PORT}/", "timeout": 30}
    return {
        **{event: [{"hooks": [{**hook, "onFailure": "block"}]}] for event in _MUST_ANSWER},
        **{event: [{"hooks": [hook]}] for event in _STATUS_ONLY},
    }


def version_notes(version: tuple[int, ...] | None) -> tuple[str, ...]:
    if version is None or version >= FAILS_CLOSED_SINCE:
        return ()
    found, needed = (".".join(map(str, each)) for each in (version, FAILS_CLOSED_SINCE))
    return (
        f"Claude Code {found} runs a tool even when its hook fails; {needed} and later do not."
        " The box still confines it.",
    )


class Hook(NamedTuple):
    event: str
    conversation: str = ""
    tool: str = ""
    call_id: str = ""
    paths: tuple[str, ...] = ()
    """Absolute and unresolved: each way in which the tool's path may be meant."""
    writes: bool = False
    host: str | None = None
    """What WebFetch is to fetch from."""
    notification: str = ""
    has_background_tasks: bool = False

    @property
    def brings_untrusted_input(self) -> bool:
        return self.tool in WEB_TOOLS or self.tool.startswith(_MCP_PREFIXES)


def parse_hook(body: bytes, home: str) -> Hook:
    """Raises ValueError for anything but a hook payload."""
    try:
        payload = json.loads(body)
    except RecursionError:
        raise ValueError("the payload is nested too deeply") from None
    if not (event := _text(payload, "hook_event_name")):
        raise ValueError("the payload names no hook event")
    tool, arguments = _text(payload, "tool_name"), payload.get("tool_input")
    if len(tool) > _MAX_NAME:
        raise ValueError("the tool's name is too long")
    argument, writes = _FILE_TOOLS.get(tool, (None, False))
    paths: tuple[str, ...] = ()
    if argument:
        path = _text(arguments, argument)
        if tool == "Glob":  # The folders before the first wildcard are part of where it looks.
            fixed = re.split(r"[*?\[{]", _text(arguments, "pattern"))[0]
            path = posixpath.join(path, posixpath.dirname(fixed))
        paths = spellings(path, _text(payload, "cwd"), home)
    return Hook(
        event=event,
        conversation=_text(payload, "session_id")[:_MAX_NAME],
        tool=tool,
        call_id=_text(payload, "tool_use_id")[:_MAX_NAME],
        paths=paths,
        writes=writes,
        host=_host(_text(arguments, "url")) if tool == "WebFetch" else None,
        notification=_text(payload, "notification_type"),
        has_background_tasks=bool(payload.get("background_tasks")),
    )


def spellings(path: str, cwd: str, home: str) -> tuple[str, ...]:
    """Claude Code folds `..` away before it opens a path. The kernel follows links first."""
    if path == "~" or path.startswith("~/"):
        path = home + path[1:]
    absolute = posixpath.join(WORKSPACE, cwd, path)
    return tuple(dict.fromkeys((posixpath.normpath(absolute), absolute)))


def reply(decision: Decision | None) -> bytes:
    """An allowed call gets no opinion, so plan mode and the user's own deny rules still hold."""
    if decision is None or decision.verdict is Verdict.ALLOW:
        return b"{}"
    reason = f"claude-box rule {decision.rule}: {decision.reason}."
    if decision.verdict is Verdict.DENY:
        reason += " This is the user's policy. Do not look for a way round it; tell the user."
    output = {
        "hookEventName": "PreToolUse",
        "permissionDecision": decision.verdict,
        "permissionDecisionReason": reason,
    }
    return json.dumps({"hookSpecificOutput": output}).encode()


def _text(values: object, key: str) -> str:
    value = values.get(key) if isinstance(values, dict) else None
    return value if isinstance(value, str) else ""


def _host(url: str) -> str | None:
    from urllib.parse import urlsplit

    try:
        return (urlsplit(url).hostname or "")[:253] or None
    except ValueError:
        return None
