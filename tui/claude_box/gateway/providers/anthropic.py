"""Anthropic's Messages API.

A request is taken to reach out unless it is known not to. These count as reaching out:

- a top-level field that is not listed here;
- an object, at any depth, whose `type` is not listed here;
- a URL in a field that is not known to hold mere text;
- a `thread` that continues, because it inherits tools that this request does not show.

Other new fields of a known block pass. The API adds such fields to its replies, and a client
sends them back.
"""

import json
import re
from collections.abc import Iterator

from claude_box.gateway.providers.interface import (
    Failure,
    Provider,
    Report,
    ServerUse,
    json_response,
)
from claude_box.gateway.providers.strict_json import (
    JsonObject,
    count,
    is_url,
    parse_object,
    part,
    words,
)
from claude_box.policy.hosts import HostRule
from claude_box.policy.usage import Usage, added

# The patterns are left for `re` to compile at first use, which keeps them out of each launch.
_ENDPOINT = (
    rb"(POST /v1/messages(/count_tokens)?|GET /v1/models(/[A-Za-z0-9][\w.:@-]*)?)"
    rb"(\?(beta|limit|before_id|after_id)=[\w.-]*(&(beta|limit|before_id|after_id)=[\w.-]*)*)?"
)
_HEADER = rb"accept|user-agent|x-app|(anthropic|x-anthropic|x-claude|x-client|x-stainless)-.*"

_REQUEST_FIELDS = words(
    """anthropic_beta anthropic_version betas billing_policy cache_control compaction container
    context_hint context_management diagnostics fallback_credit_token fallbacks inference_geo
    max_tokens mcp_servers messages metadata model output_config output_format program_use_case_id
    request_tags resumption safeguards server_timeout_minutes service_tier speed stop_sequences
    stream system temperature thinking thread tool_choice tools top_k top_p user_profile_id
    web_search_options workspace_id"""
)
_REQUEST_DATA = frozenset(["metadata", "request_tags", "safeguards", "stop_sequences"])
"""These describe the caller and its project. The server stores or reads them, and obeys none."""
_SCHEMAS = frozenset(["input_schema", "input_examples", "schema"])
_TOOL_CALLS = frozenset(["tool_use", "server_tool_use", "mcp_tool_use"])
_TEXT_FIELDS = words(
    """cited_text connector_text content context data description document_title error_message
    instructions lines stderr stdout system text thinking title"""
)
_CITED_FIELDS = frozenset(["url", "source"])
"""In a result or a citation, these say where its text came from."""

_OFFLINE_TOOL = r"custom|(bash|text_editor|computer|memory|advisor)_[0-9]+|tool_search_tool_\w+"
_RESULT = (
    r"search_result(_location)?|(char|page|content_block|web_search_result)_location"
    r"|(web_search|web_fetch|advisor|mcp|(bash_|text_editor_|encrypted_)?code_execution)"
    r"_(tool_result(_error)?|(redacted_|view_|create_|str_replace_)?result|output)"
)
_CONTEXT_EDIT = r"(clear_tool_uses|clear_thinking|compact)_[0-9]+"
_OFFLINE_TYPES = _TOOL_CALLS | words(
    # Content blocks and their sources.
    """base64 compaction connector_text content direct document fallback file image message
    redacted_thinking refusal text thinking tool_addition tool_definition tool_reference
    tool_removal tool_result """
    # Settings.
    """adaptive all any approximate auto between_tools billing_policy continue create disabled
    enabled ephemeral input_tokens json_schema none summarize thinking_turns tokens tool
    tool_uses"""
)
_REACHING_TYPES = {
    r"web_search_[0-9]+": ServerUse.SEARCH,
    r"url|\w+_url|web_fetch_[0-9]+": ServerUse.FETCH,
    r"mcp_tool(set|set_reference|_reference|_listing)": ServerUse.MCP,
}

_USAGE_KEYS = (
    "input_tokens",
    "output_tokens",
    "cache_read_input_tokens",
    "cache_creation_input_tokens",
)
_LONGEST_CONTEXT, _LONGEST_OUTPUT = 1_000_000, 128_000

_ERRORS = {
    Failure.OUT_OF_BUDGET: (402, "billing_error"),
    Failure.REFUSED: (403, "permission_error"),
    Failure.RESEND_WHOLE: (400, "invalid_request_error"),
    Failure.NO_CREDENTIAL: (401, "authentication_error"),
    Failure.UNREACHABLE: (502, "api_error"),
    Failure.OUTAGE: (502, "api_error"),
}


class Anthropic(Provider):
    base_url_variable = "ANTHROPIC_BASE_URL"

    @property
    def hosts(self) -> tuple[HostRule, ...]:
        return (HostRule("api.anthropic.com"),)

    def is_model_endpoint(self, method: bytes, target: bytes) -> bool:
        return re.fullmatch(_ENDPOINT, method + b" " + target) is not None

    def forwards_header(self, name: bytes) -> bool:
        return re.fullmatch(_HEADER, name) is not None

    def server_uses(self, target: bytes, body: bytes) -> frozenset[ServerUse]:
        request = parse_object(body)
        fields = request.fields()
        uses = set(_request_uses(fields))
        pending: list[tuple[str, object]] = [
            (key, value)
            for key, value in fields.items()
            if key not in _REQUEST_DATA and key != "mcp_servers"
        ]
        while pending:
            key, value = pending.pop()
            if isinstance(value, list):
                pending += ((key, item) for item in value)
            elif isinstance(value, JsonObject):
                inner = value.fields()
                uses.update(_object_uses(key, inner))
                pending += _instructions(inner)
            elif isinstance(value, str) and key not in _TEXT_FIELDS and is_url(value):
                uses.add(ServerUse.FETCH)
        return frozenset(uses)

    def generates(self, target: bytes) -> bool:
        return target.partition(b"?")[0] == b"/v1/messages"

    def most_tokens(self, target: bytes, body: bytes) -> int:
        request = json.loads(body)
        output = count(request.get("max_tokens")) or _LONGEST_OUTPUT
        # A token takes at least a byte, unless the server adds input of its own.
        tools = request.get("tools")
        runs_tools = isinstance(tools, list) and any(part(tool).get("type") for tool in tools)
        has_more = runs_tools or request.get("thread") or re.search(rb'"(file_id|url)":', body)
        return output + len(body) + (_LONGEST_CONTEXT if has_more else 0)

    def used(self, document: object) -> Report:
        event = part(document)
        counts = part(event.get("usage") or part(event.get("message")).get("usage"))
        # The totals leave out a step such as compaction, which is listed among the iterations.
        steps = counts.get("iterations")
        stepwise = added(_usage(part(step)) for step in (steps if isinstance(steps, list) else ()))
        texts = (text for key, text in part(event.get("delta")).items() if key != "type")
        return Report(
            max(_usage(counts), stepwise, key=sum),
            is_final="output_tokens" in counts and event.get("type") != "message_start",
            written=sum(len(text) for text in texts if isinstance(text, str)),
        )

    def error_status(self, failure: Failure) -> int:
        return _ERRORS[failure][0]

    def error_response(self, failure: Failure, message: str) -> bytes:
        status, kind = self.error_status(failure), _ERRORS[failure][1]
        error: dict[str, object] = {"type": kind, "message": message}
        if failure is Failure.RESEND_WHOLE:  # At this code, Claude Code stops using threads.
            error["details"] = {"error_code": "thread_unsupported_request"}
        # Claude Code retries in silence for minutes. That suits an outage, not a wrong address.
        retry = b"true" if failure is Failure.OUTAGE else b"false"
        return json_response(status, {"type": "error", "error": error}, b"X-Should-Retry: " + retry)


class InCloud(Anthropic):
    """The same API, as a cloud serves it."""

    def error_status(self, failure: Failure) -> int:
        # There Claude Code takes 401 and 403 for a stale login of its own, and on Bedrock retries
        # for minutes. At 400 or 422 it tries older models. At 451 it stops and shows the message.
        status = super().error_status(failure)
        return 451 if status in (401, 403) else status


def _usage(counts: dict[str, object]) -> Usage:
    return Usage(*(count(counts.get(key)) for key in _USAGE_KEYS))


def _request_uses(fields: dict[str, object]) -> Iterator[ServerUse]:
    if any(key not in _REQUEST_FIELDS and value is not None for key, value in fields.items()):
        yield ServerUse.UNKNOWN_FIELD
    thread = fields.get("thread")
    if thread is not None and thread != JsonObject([("type", "create")]):
        yield ServerUse.STORED_TOOLS
    yield from _field_uses(fields)


def _field_uses(fields: dict[str, object]) -> Iterator[ServerUse]:
    """Yield the uses of fields that mean the same wherever they stand."""
    if "web_search_options" in fields:
        yield ServerUse.SEARCH
    if fields.get("mcp_servers"):
        yield ServerUse.MCP
    tools = fields.get("tools") or []
    are_objects = isinstance(tools, list) and all(isinstance(tool, JsonObject) for tool in tools)
    if fields.get("container") or not are_objects:
        yield ServerUse.UNKNOWN


def _object_uses(key: str, fields: dict[str, object]) -> Iterator[ServerUse]:
    """Yield the uses of one object, which stands under `key`, without those of its children."""
    yield from _field_uses(fields)
    if key == "source" and "url" in fields:
        yield ServerUse.FETCH
    if fields.get("type") is None:
        return
    kind, is_tool = _kind(fields), key in ("tools", "definition")
    if (not is_tool and kind in _OFFLINE_TYPES) or re.fullmatch(_OFFLINE_TOOL, kind):
        return
    reaching = [use for pattern, use in _REACHING_TYPES.items() if re.fullmatch(pattern, kind)]
    if reaching:
        yield from reaching
    elif is_tool:
        yield ServerUse.UNKNOWN
    elif not re.fullmatch(_RESULT, kind) and not re.fullmatch(_CONTEXT_EDIT, kind):
        yield ServerUse.UNKNOWN_FIELD


def _instructions(fields: dict[str, object]) -> Iterator[tuple[str, object]]:
    """Yield the fields that a server may act on: not a tool's schema, arguments or citations."""
    kind = _kind(fields)
    for key, value in fields.items():
        if key in _SCHEMAS or (key == "input" and kind in _TOOL_CALLS):
            continue
        if key in _CITED_FIELDS and isinstance(value, str) and re.fullmatch(_RESULT, kind):
            continue
        yield key, value


def _kind(fields: dict[str, object]) -> str:
    kind = fields.get("type")
    return kind if isinstance(kind, str) else ""
