"""Claude Code's hooks: the settings that call the supervisor, the payloads and the replies."""

import json
import posixpath
import re
from urllib.parse import urlsplit

from claude_box.agents.hooks import Hook, Moment
from claude_box.policy.plan import HOOK_PORT, WORKSPACE
from claude_box.policy.verdict import Decision, Verdict
from claude_box.store.record import Activity

FAILS_CLOSED_SINCE = (2, 1, 295)
"""Older versions do not know `onFailure`, and run a tool when its hook cannot be reached."""

_WEB_TOOLS = ("WebFetch", "WebSearch")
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
_TURN_ENDS = ("Stop", "StopFailure")
_MOMENTS = {
    "UserPromptSubmit": Moment.TURN_START,
    "PreToolUse": Moment.BEFORE_TOOL,
    "PostToolUse": Moment.AFTER_TOOL,
    "PostToolUseFailure": Moment.AFTER_TOOL,
    **dict.fromkeys(_TURN_ENDS, Moment.TURN_END),
}
_QUESTION_TOOLS = ("AskUserQuestion", "ExitPlanMode")
# The first of these that a tool has says most about the call.
_DETAILS = ("command", "url", "query", "pattern", "skill", "description")
_MAX_NAME, _MAX_TEXT = 200, 64 << 10


def hook_settings() -> dict[str, object]:
    """Return the `hooks` setting. They use HTTP, since a project's `env` can disarm a command."""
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


def parse_hook(body: bytes, home: str) -> Hook:
    """Read a hook's payload. Raises ValueError for anything else."""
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
        paths = _spellings(path, _text(payload, "cwd"), home)
    return Hook(
        event=event,
        moment=_MOMENTS.get(event, Moment.OTHER),
        activity=_activity(event, tool, payload),
        conversation=_text(payload, "session_id")[:_MAX_NAME],
        tool=tool,
        call_id=_text(payload, "tool_use_id")[:_MAX_NAME],
        paths=paths,
        writes=writes,
        host=_host(_text(arguments, "url")) if tool == "WebFetch" else None,
        uses_web=tool in _WEB_TOOLS,
        brings_untrusted_input=tool in _WEB_TOOLS or tool.startswith(_MCP_PREFIXES),
        asks_user=tool in _QUESTION_TOOLS,
        detail=_detail(tool, arguments)[:_MAX_TEXT],
        prompt=as_typed(_text(payload, "prompt")[:_MAX_TEXT]),
    )


def file_hook(path: str, home: str, *, writes: bool) -> Hook:
    tool, paths = "Write" if writes else "Read", _spellings(path, WORKSPACE, home)
    return Hook("PreToolUse", Moment.BEFORE_TOOL, tool=tool, paths=paths, writes=writes)


def as_typed(prompt: str) -> str:
    """Drop the tags that Claude Code puts round a long paste."""
    return re.sub(r"</?pasted_content[^<>]{0,100}>", "", prompt).strip()


def _detail(tool: str, arguments: object) -> str:
    """Return what a call is about. It is never the content of a file that a file tool writes."""
    if tool == "ExitPlanMode":
        return "Go ahead with the plan?"
    if tool == "AskUserQuestion" and isinstance(arguments, dict):
        questions = arguments.get("questions")
        return _text(questions[0], "question") if isinstance(questions, list) and questions else ""
    return next(filter(None, (_text(arguments, key) for key in _DETAILS)), "")


def _activity(event: str, tool: str, payload: dict[str, object]) -> Activity | None:
    """Return the activity that a hook starts. A long tool call stays `working` until the next."""
    notification = _text(payload, "notification_type")
    asks = event == "PreToolUse" and tool in _QUESTION_TOOLS
    if asks or event == "PermissionRequest" or notification == "permission_prompt":
        return Activity.WAITING
    if event in _MUST_ANSWER or payload.get("background_tasks"):
        return Activity.WORKING
    if event in (*_TURN_ENDS, "SessionEnd") or notification == "idle_prompt":
        return Activity.IDLE
    return None


def _spellings(path: str, cwd: str, home: str) -> tuple[str, ...]:
    """Return the absolute path with `..` folded away, as Claude Code opens it, and without.

    The two can be different files, because the kernel follows a link before the `..` after it.
    """
    if path == "~" or path.startswith("~/"):
        path = home + path[1:]
    absolute = posixpath.join(WORKSPACE, cwd, path)
    return tuple(dict.fromkeys((posixpath.normpath(absolute), absolute)))


def reply(decision: Decision | None) -> bytes:
    """Word a decision. An allow is left unsaid, so plan mode and the user's deny rules hold."""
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
    try:
        return (urlsplit(url).hostname or "")[:253] or None
    except ValueError:
        return None
