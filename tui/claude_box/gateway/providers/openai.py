"""OpenAI's Responses API, and the search endpoint that Codex's web tool calls.

A request is taken to reach out unless it is known not to. These count as reaching out:

- a top-level field that is not listed here;
- a tool whose `type` is not listed here, wherever it is declared: at the top, in an item of the
  input, or in a namespace;
- any other object, at any depth, whose `type` is not listed here;
- a URL in a field that is not known to hold mere text;
- a search of the live web, which can open any URL. One of OpenAI's cache is only a search;
- a stored response, conversation, prompt or item, since it can hold tools that are not shown.

Other new fields of a known item pass. The API adds such fields to its replies, and a client sends
them back.
"""

import re
from collections.abc import Iterator

from claude_box.gateway.failures import Malformed
from claude_box.gateway.http.targets import Url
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
from claude_box.policy.usage import Usage

_Fields = dict[str, object]

_SEARCH_PATH = b"/v1/alpha/search"
_COUNT_PATH = b"/v1/responses/input_tokens"
_ENDPOINT = (
    rb"(POST /v1/(responses(/compact|/input_tokens)?|alpha/search)"
    rb"|GET /v1/models(/[A-Za-z0-9][\w.:-]*)?)(\?(api-version|client_version)=[\w.-]*)?"
)
# Not `openai-organization` or `openai-project`, which pick who pays.
_HEADER = (
    rb"accept|user-agent|originator|openai-beta|(session|thread)[-_]id|x-client-request-id"
    rb"|x-openai-(subagent|internal-codex-responses-lite)|x-(codex|stainless)-.*"
)
_EXCLUDING_HEADER = b"x-codex-exclude"
"""Such a header has the API leave fields out of its answer, and could name the usage."""

_STORED = {"conversation", "previous_response_id", "prompt"}
_REQUEST_FIELDS = _STORED | words(
    """access_programs background client_metadata context_management include input instructions
    max_output_tokens max_tool_calls metadata model parallel_tool_calls prompt_cache_key
    prompt_cache_options prompt_cache_retention reasoning safety_identifier service_tier store
    stream stream_options temperature text tool_choice tools top_logprobs top_p truncation
    user"""
)
_SEARCH_FIELDS = {"commands", "id", "input", "max_output_tokens", "model", "reasoning", "settings"}
_SEARCH_COMMANDS = words(
    """click finance find image_query open response_length screenshot search_query sports time
    weather"""
)
_EARLIER_RESULT = r"turn[0-9]+[a-z]+[0-9]+"

_DATA_FIELDS = words(
    """annotations arguments client_metadata internal_chat_message_metadata_passthrough metadata
    output_schema parameters schema"""
)
"""The server stores these or shows them to the model, and obeys nothing in them."""
_TEXT_FIELDS = words(
    """content definition description diff input instructions output q query refusal stderr stdout
    text"""
)
_OFFLINE_TOOLS = words(
    """apply_patch computer computer_use_preview custom function local_shell namespace shell
    tool_search"""
)
_PAST_CALL = (
    r"(apply_patch|computer|custom_tool|function|image_generation|local_shell|shell|tool_search"
    r"|web_search)_call"
)
_OFFLINE_TYPES = words(
    # Items of the input.
    """additional_tools agent_message apply_patch_call_output compaction compaction_trigger
    computer_call_output configuration_update context_compaction custom_tool_call_output
    function_call_output local_shell_call_output message reasoning shell_call_output
    tool_search_output """
    # Their parts.
    """computer_screenshot encrypted_content exit input_audio input_file input_image input_text
    output_text reasoning_text refusal summary_text text timeout """
    # Settings.
    """allowed_tools approximate custom function grammar json_object json_schema local"""
)

_LONGEST_CONTEXT, _LONGEST_OUTPUT = 1 << 20, 128_000
_LAST_EVENTS = ("response.completed", "response.incomplete", "response.failed")

# Codex tries again at every status but 400, and shows the body of that one as it is.
_ERRORS = {
    Failure.OUT_OF_BUDGET: (400, "budget_used_up"),
    Failure.REFUSED: (400, "refused_by_policy"),
    Failure.RESEND_WHOLE: (400, "previous_response_not_found"),
    Failure.NO_CREDENTIAL: (401, "invalid_api_key"),
    Failure.UNREACHABLE: (400, "api_unreachable"),
    Failure.OUTAGE: (502, "api_unreachable"),
}


class OpenAI(Provider):
    hosts: tuple[HostRule, ...] = (HostRule("api.openai.com"),)
    base_url_variable = "OPENAI_BASE_URL"

    def is_model_endpoint(self, method: bytes, target: bytes) -> bool:
        return re.fullmatch(_ENDPOINT, method + b" " + target) is not None

    def address(self, base: Url, target: bytes) -> Url:
        """This API's base URLs include the version."""
        return super().address(base, target.removeprefix(b"/v1"))

    def forwards_header(self, name: bytes) -> bool:
        return re.fullmatch(_HEADER, name) is not None and not name.startswith(_EXCLUDING_HEADER)

    def server_uses(self, target: bytes, body: bytes) -> frozenset[ServerUse]:
        fields = _given(parse_object(body))
        is_search = target.startswith(_SEARCH_PATH)
        uses = set(_search_uses(fields) if is_search else _request_uses(fields))
        pending = list(_instructions(fields))
        while pending:
            key, value = pending.pop()
            if isinstance(value, list):
                pending += ((key, item) for item in value)
            elif key == "tools" and not isinstance(value, JsonObject):
                uses.add(ServerUse.UNKNOWN)
            elif isinstance(value, JsonObject):
                inner = _given(value)
                uses.update(_tool_uses(inner) if key == "tools" else _object_uses(key, inner))
                pending += _instructions(inner)
            elif isinstance(value, str) and _is_fetched(key, value):
                uses.add(ServerUse.FETCH)
        return frozenset(uses)

    def generates(self, target: bytes) -> bool:
        return not target.startswith((_COUNT_PATH, _SEARCH_PATH))

    def most_tokens(self, target: bytes, body: bytes) -> int:
        output = count(_given(parse_object(body)).get("max_output_tokens")) or _LONGEST_OUTPUT
        # A token takes at least a byte, unless it is of media or the server adds input of its own.
        has_more = re.search(rb'"input_(image|file|audio)"', body) or self.server_uses(target, body)
        return output + len(body) + (_LONGEST_CONTEXT if has_more else 0)

    def used(self, document: object) -> Report:
        event = part(document)
        counts = part(part(event.get("response", event)).get("usage"))
        # The input's count includes what was read from the cache, and what was written to it.
        details, whole = part(counts.get("input_tokens_details")), count(counts.get("input_tokens"))
        read = min(count(details.get("cached_tokens")), whole)
        written = min(count(details.get("cache_write_tokens")), whole - read)
        delta = event.get("delta")
        return Report(
            Usage(whole - read - written, count(counts.get("output_tokens")), read, written),
            is_final="output_tokens" in counts and event.get("type") in (None, *_LAST_EVENTS),
            written=len(delta) if isinstance(delta, str) else 0,
        )

    def error_response(self, failure: Failure, message: str) -> bytes:
        status, code = _ERRORS[failure]
        kind = "server_error" if status >= 500 else "invalid_request_error"
        return json_response(status, {"error": {"message": message, "type": kind, "code": code}})


def _request_uses(fields: _Fields) -> Iterator[ServerUse]:
    if fields.get("background", False) is not False:
        raise Malformed("the tokens of a request that runs in the background cannot be counted")
    if fields.keys() - _REQUEST_FIELDS:
        yield ServerUse.UNKNOWN_FIELD
    if fields.keys() & _STORED:
        yield ServerUse.STORED_TOOLS


def _search_uses(fields: _Fields) -> Iterator[ServerUse]:
    yield from _web_uses(_given(fields.get("settings")))
    commands = fields.get("commands", JsonObject())
    is_known = isinstance(commands, JsonObject) and _given(commands).keys() <= _SEARCH_COMMANDS
    if fields.keys() - _SEARCH_FIELDS or not is_known:
        yield ServerUse.UNKNOWN_FIELD


def _web_uses(settings: _Fields) -> Iterator[ServerUse]:
    yield ServerUse.SEARCH
    if settings.get("external_web_access") is not False or settings.get("indexed_web_access"):
        yield ServerUse.FETCH


def _tool_uses(tool: _Fields) -> Iterator[ServerUse]:
    kind = _kind(tool)
    if re.fullmatch(r"web_search(_[0-9_]+)?", kind):
        yield from _web_uses(tool)
    elif kind.startswith("web_search_preview"):  # It ignores `external_web_access`.
        yield from _web_uses({})
    elif kind == "mcp":
        yield ServerUse.MCP
    elif kind not in _OFFLINE_TOOLS or (
        kind == "shell" and _kind(_given(tool.get("environment"))) != "local"
    ):
        yield ServerUse.UNKNOWN


def _object_uses(key: str, fields: _Fields) -> Iterator[ServerUse]:
    """Yield the uses of one object, which stands under `key`, without those of its children."""
    kind = _kind(fields)
    if key == "tool_choice" and kind != "allowed_tools":
        yield from _tool_uses(fields)
    elif "type" not in fields:
        if key == "input" and "role" not in fields:  # An id alone stands for a stored item.
            yield ServerUse.STORED_TOOLS
    elif kind == "item_reference":
        yield ServerUse.STORED_TOOLS
    elif kind.startswith("mcp_"):
        yield ServerUse.MCP
    elif kind not in _OFFLINE_TYPES and not re.fullmatch(_PAST_CALL, kind):
        yield ServerUse.UNKNOWN_FIELD


def _instructions(fields: _Fields) -> Iterator[tuple[str, object]]:
    """Yield the fields that a server may act on: not a schema, nor what a past call did."""
    is_past = re.fullmatch(_PAST_CALL, _kind(fields))
    for key, value in fields.items():
        if key not in _DATA_FIELDS and not (is_past and key in ("action", "actions", "operation")):
            yield key, value


def _is_fetched(key: str, value: str) -> bool:
    if key == "ref_id":
        return not re.fullmatch(_EARLIER_RESULT, value)
    if key == "url" or key.endswith("_url"):
        return not value.startswith("data:")
    return key not in _TEXT_FIELDS and is_url(value)


def _given(value: object) -> _Fields:
    """Return the fields of an object that are not null. Raises Malformed."""
    fields = value.fields() if isinstance(value, JsonObject) else {}
    return {key: inner for key, inner in fields.items() if inner is not None}


def _kind(fields: _Fields) -> str:
    kind = fields.get("type")
    return kind if isinstance(kind, str) else ""
