"""What a model request asks the API's servers to reach, read with no I/O.

The server must not be able to read the body in another way than this does. So it is UTF-8 JSON
with no repeated key, and keys are compared without case, as some JSON libraries do. A type of
tool that is not known to stay off the network is taken to fetch.
"""

import json
import re
from collections.abc import Iterator
from enum import Enum

from claude_box.gateway.failures import Malformed

MAX_VALUES = 2_000_000
"""Parsed, a body of nothing but brackets and commas takes thirty times its size."""

_OFFLINE_TOOL = re.compile(
    r"custom|(bash|text_editor|computer|memory|advisor)_[0-9]+|tool_search_tool_\w+"
)
_SEARCH_TOOL = re.compile(r"web_search_[0-9]+")
_FETCHING_TYPE = re.compile(r"url|\w+_url|web_fetch_[0-9]+")
_TOOL_CALLS = ("tool_use", "server_tool_use", "mcp_tool_use")
_SCHEMAS = ("input_schema", "input_examples", "schema")


class Use(Enum):
    """The values complete "the request asks the API's server to ..."."""

    SEARCH = "search the web"
    FETCH = "fetch a URL"
    MCP = "call an MCP server"
    UNKNOWN = "run a tool that may reach the network"


class _Object(tuple[tuple[str, object], ...]):
    """A JSON object as its pairs, so that a repeated key can be seen."""


def server_uses(body: bytes) -> frozenset[Use]:
    """Raises Malformed."""
    if sum(map(body.count, (b",", b"[", b"{"))) > MAX_VALUES:
        raise Malformed("the request has too many JSON values", 413)
    try:
        request = json.loads(body.decode(), object_pairs_hook=_Object)
    except (ValueError, RecursionError):
        request = None
    if not isinstance(request, _Object):
        raise Malformed("the request's body is not a JSON object in UTF-8")
    uses: set[Use] = set()
    pending: list[object] = [request]
    while pending:
        value = pending.pop()
        if isinstance(value, list):
            pending += value
        elif isinstance(value, _Object):
            fields = _fields(value)
            uses.update(_uses(fields))
            # What a tool is called with, and how it is described, is data that no server obeys.
            is_call = fields.get("type") in _TOOL_CALLS
            pending += (
                inner
                for key, inner in fields.items()
                if key not in _SCHEMAS and not (is_call and key == "input")
            )
    return frozenset(uses)


def _fields(pairs: _Object) -> dict[str, object]:
    fields = {key.casefold(): value for key, value in pairs}
    if len(fields) != len(pairs):
        raise Malformed("the request's body repeats a key")
    return fields


def _uses(fields: dict[str, object]) -> Iterator[Use]:
    kind = str(fields.get("type")).lower() if isinstance(fields.get("type"), str) else ""
    if _SEARCH_TOOL.fullmatch(kind) or "web_search_options" in fields:
        yield Use.SEARCH
    source = fields.get("source")
    if _FETCHING_TYPE.fullmatch(kind) or (isinstance(source, _Object) and "url" in _fields(source)):
        yield Use.FETCH
    if kind == "mcp_toolset" or fields.get("mcp_servers"):
        yield Use.MCP
    tools = fields.get("tools") or []
    if fields.get("container") or not isinstance(tools, list) or not all(map(_is_known, tools)):
        yield Use.UNKNOWN


def _is_known(tool: object) -> bool:
    if not isinstance(tool, _Object):
        return False
    kind = _fields(tool).get("type")
    if not isinstance(kind, str):
        return kind is None
    known = (_OFFLINE_TOOL, _SEARCH_TOOL, _FETCHING_TYPE)
    return kind == "mcp_toolset" or any(pattern.fullmatch(kind) for pattern in known)
