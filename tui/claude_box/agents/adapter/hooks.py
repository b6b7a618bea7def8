"""The command that an agent's hooks run, and the reading of the payloads that it posts.

The agents' payloads have the same fields, under their own names for events and tools. So each
agent gives two tables.
"""

import json
import posixpath
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from pathlib import Path
from typing import NamedTuple
from urllib.parse import urlsplit

from claude_box.agents.hooks import Hook, Moment
from claude_box.policy.layout import TOOLS, File
from claude_box.policy.plan import HOOK_PORT, WORKSPACE
from claude_box.policy.verdict import Decision, Verdict
from claude_box.store.record import Activity

HOOK_COMMAND = f"{TOOLS}/hook"
"""Posts its stdin and prints the reply. Its status is 2 if it got none."""

_MAX_NAME, _MAX_TEXT, _MAX_PATHS = 200, 64 << 10, 1000
_DETAILS = ("command", "cmd", "url", "query", "pattern", "description", "prompt")
_PATCH_HEADING = r"\*\*\* (?:(?:Add|Update|Delete) File|Move to):(.*)"
_ACTIVITIES = {
    Moment.TURN_START: Activity.WORKING,
    Moment.BEFORE_TOOL: Activity.WORKING,
    Moment.AFTER_TOOL: Activity.WORKING,
    Moment.TURN_END: Activity.IDLE,
}

Arguments = Mapping[str, object]


class Tool(NamedTuple):
    common_name: str
    """Claude Code's name for the same job, by which one rule in `policy.tools` covers all agents.

    It also says what the tool does: `Write` and `Edit` write, `WebFetch` and `WebSearch` use the
    web, `AskUserQuestion` asks, and a name that starts with `mcp__` is an MCP server's.
    """
    paths: str | Callable[[Arguments], Iterable[str]] = ""
    """The argument that holds its path, or a function that finds its paths."""


class Dialect(NamedTuple):
    events: Mapping[str, Moment]
    tool: Callable[[str], Tool | None]
    """Looks a tool up by the agent's name for it."""

    def parse(self, body: bytes, home: str) -> Hook:
        """Read a payload. Raises ValueError for anything else."""
        try:
            payload = json.loads(body)
        except RecursionError:
            raise ValueError("the payload is nested too deeply") from None
        if not (event := text(payload, "hook_event_name")):
            raise ValueError("the payload names no hook event")
        name, given = text(payload, "tool_name"), payload.get("tool_input")
        if len(name) > _MAX_NAME:
            raise ValueError("the tool's name is too long")
        arguments = given if isinstance(given, dict) else {}
        tool = (self.tool(name) if name else None) or Tool("")
        moment = self.events.get(event, Moment.OTHER)
        paths = _paths(tool, arguments, text(payload, "cwd"), home)
        uses_web = tool.common_name in ("WebFetch", "WebSearch")
        asks = tool.common_name == "AskUserQuestion"
        writes = tool.common_name in ("Write", "Edit")
        # The arguments of a tool that writes hold the file's content, which is never logged.
        details = [] if writes else [text(arguments, key) for key in _DETAILS]
        if asks and isinstance(questions := arguments.get("questions"), list):
            details[:0] = (text(question, "question") for question in questions[:1])
        return Hook(
            event=event[:_MAX_NAME],
            moment=moment,
            activity=Activity.WAITING
            if asks and moment is Moment.BEFORE_TOOL
            else _ACTIVITIES.get(moment),
            conversation=text(payload, "session_id")[:_MAX_NAME],
            tool=name,
            common_name=tool.common_name,
            call_id=text(payload, "tool_use_id")[:_MAX_NAME],
            paths=paths,
            writes=writes,
            uses_web=uses_web,
            host=_host(text(arguments, "url")) if uses_web else None,
            brings_untrusted_input=uses_web or tool.common_name.startswith("mcp__"),
            asks_user=asks,
            detail=next(filter(None, details), "")[:_MAX_TEXT],
            prompt=text(payload, "prompt")[:_MAX_TEXT].strip(),
        )


def hook_command() -> File:
    script = Path(__file__).with_name("hook.sh").read_bytes()
    return File(HOOK_COMMAND, script.replace(b"@PORT@", b"%d" % HOOK_PORT), executable=True)


def refusal(decision: Decision | None) -> str | None:
    """Word for the model why a call may not go ahead. None if it may."""
    if decision is None or decision.verdict is Verdict.ALLOW:
        return None
    return (
        f"claude-box rule {decision.rule}: {decision.reason}. "
        "This is the user's policy. Do not look for a way round it; tell the user."
    )


def text(values: object, key: str) -> str:
    """Return a field of a JSON object if it is text, and otherwise nothing."""
    value = values.get(key) if isinstance(values, Mapping) else None
    return value if isinstance(value, str) else ""


def patched_paths(patch: str) -> Iterator[str]:
    """Yield each path that an `apply_patch` call adds, changes, deletes or moves a file to."""
    for line in patch.split("\n"):
        if heading := re.fullmatch(_PATCH_HEADING, line.strip()):
            yield heading[1].strip()


def spellings(path: str, cwd: str, home: str) -> tuple[str, ...]:
    """Return the absolute path with `..` folded away, and without.

    The two can be different files, because the kernel follows a link before the `..` after it.
    """
    if path == "~" or path.startswith("~/"):
        path = home + path[1:]
    absolute = posixpath.join(WORKSPACE, cwd, path)
    return tuple(dict.fromkeys((posixpath.normpath(absolute), absolute)))


def _paths(tool: Tool, arguments: Arguments, cwd: str, home: str) -> tuple[str, ...]:
    if isinstance(tool.paths, str):
        named = [text(arguments, tool.paths)] if tool.paths else []
    elif len(named := list(tool.paths(arguments))) > _MAX_PATHS:
        raise ValueError("the call names too many paths")
    return tuple(dict.fromkeys(each for path in named for each in spellings(path, cwd, home)))


def _host(url: str) -> str | None:
    try:
        return (urlsplit(url).hostname or "")[:253] or None
    except ValueError:
        return None
