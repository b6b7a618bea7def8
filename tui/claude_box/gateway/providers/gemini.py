"""Google's Gemini API, as it is reached with an API key.

The API reads JSON as protocol buffers do: a field may be in camelCase or snake_case, and one
value may stand for a list. So a name is compared without case or underscores, and a list is
judged as its items.

A request is taken to reach out unless it is known not to. These count as reaching out:

- a field of a request, a message, a part or a tool that `_FIELDS` does not list;
- a file given by URI, which may be any URL;
- a URL among the settings, whose other new fields pass;
- cached content, because it can hold tools that this request does not show.
"""

import re
from collections.abc import Iterator
from enum import Enum, auto

from claude_box.gateway.providers.interface import (
    Failure,
    Provider,
    Report,
    ServerUse,
    json_response,
)
from claude_box.gateway.providers.strict_json import JsonObject, count, is_url, parse_object, part
from claude_box.policy.hosts import HostRule
from claude_box.policy.usage import Usage

_MODELS, _NAME = rb"/v1(alpha|beta)?/models", rb"/[A-Za-z0-9][\w.-]*"
_PAGE = rb"(pageSize|pageToken)=[\w.%-]*"
_ENDPOINT = (
    rb"POST %b%b:(streamGenerateContent\?alt=sse|generateContent|countTokens|embedContent"
    rb"|batchEmbedContents)|GET %b(%b|\?%b(&%b)?)?"
) % (_MODELS, _NAME, _MODELS, _NAME, _PAGE, _PAGE)
# Not all of `x-goog-*`: one of those picks the project that pays, and one can hide the usage.
_HEADERS = (b"accept", b"user-agent", b"x-goog-api-client", b"x-server-timeout")


class _Shape(Enum):
    """What a field holds."""

    REQUEST = auto()
    MESSAGE = auto()
    PART = auto()
    BLOB = auto()
    CALL = auto()
    RESULT = auto()
    TOOL = auto()
    FUNCTION = auto()
    SETTINGS = auto()
    DATA = auto()
    """Text, arguments or a schema. The model reads it, and the server obeys none of it."""


def _all(holds: _Shape | ServerUse, names: str) -> dict[str, _Shape | ServerUse]:
    return dict.fromkeys(names.lower().split(), holds)


_SCHEMAS = "parameters parametersJsonSchema response responseJsonSchema responseSchema"
_FIELDS = {
    _Shape.REQUEST: _all(_Shape.REQUEST, "generateContentRequest requests")
    | _all(_Shape.MESSAGE, "content contents systemInstruction")
    | _all(_Shape.TOOL, "tools")
    | _all(_Shape.SETTINGS, "generationConfig model safetySettings serviceTier toolConfig")
    | _all(_Shape.DATA, "outputDimensionality taskType title")
    | _all(ServerUse.STORED_TOOLS, "cachedContent"),
    _Shape.MESSAGE: _all(_Shape.PART, "parts") | _all(_Shape.DATA, "role"),
    _Shape.PART: _all(_Shape.BLOB, "inlineData")
    | _all(_Shape.CALL, "functionCall")
    | _all(_Shape.RESULT, "functionResponse")
    | _all(_Shape.SETTINGS, "mediaResolution videoMetadata")
    | _all(_Shape.DATA, "codeExecutionResult executableCode text thought thoughtSignature")
    | _all(ServerUse.FETCH, "fileData"),
    _Shape.BLOB: _all(_Shape.DATA, "data displayName mimeType"),
    _Shape.CALL: _all(_Shape.DATA, "args id name"),
    _Shape.RESULT: _all(_Shape.PART, "parts")
    | _all(_Shape.DATA, "id name response scheduling willContinue"),
    _Shape.TOOL: _all(_Shape.FUNCTION, "functionDeclarations")
    | _all(_Shape.SETTINGS, "computerUse")  # The client carries its actions out.
    | _all(ServerUse.SEARCH, "googleMaps googleSearch googleSearchRetrieval")
    | _all(ServerUse.FETCH, "urlContext")
    | _all(ServerUse.MCP, "mcpServers"),
    _Shape.FUNCTION: _all(_Shape.DATA, f"behavior description name {_SCHEMAS}"),
    _Shape.SETTINGS: _all(_Shape.DATA, f"stopSequences {_SCHEMAS}"),
}
_UNLISTED: dict[_Shape, _Shape | ServerUse] = {
    _Shape.SETTINGS: _Shape.SETTINGS,
    _Shape.TOOL: ServerUse.UNKNOWN,
}

_LONGEST_CONTEXT, _LONGEST_OUTPUT, _MOST_CANDIDATES = 1 << 20, 1 << 16, 8

# Gemini CLI retries a 429 or a 5xx for minutes, and takes a 429 or a 503 for a used-up quota.
_ERRORS = {
    Failure.OUT_OF_BUDGET: (402, "FAILED_PRECONDITION"),
    Failure.REFUSED: (403, "PERMISSION_DENIED"),
    Failure.RESEND_WHOLE: (403, "PERMISSION_DENIED"),
    Failure.NO_CREDENTIAL: (401, "UNAUTHENTICATED"),
    Failure.UNREACHABLE: (424, "FAILED_PRECONDITION"),
    Failure.OUTAGE: (502, "UNAVAILABLE"),
}


class Gemini(Provider):
    hosts: tuple[HostRule, ...] = (HostRule("generativelanguage.googleapis.com"),)
    base_url_variable = "GOOGLE_GEMINI_BASE_URL"

    def is_model_endpoint(self, method: bytes, target: bytes) -> bool:
        return re.fullmatch(_ENDPOINT, method + b" " + target) is not None

    def forwards_header(self, name: bytes) -> bool:
        return name in _HEADERS

    def server_uses(self, target: bytes, body: bytes) -> frozenset[ServerUse]:
        return frozenset(each for each in _walk(parse_object(body)) if isinstance(each, ServerUse))

    def generates(self, target: bytes) -> bool:
        return not target.endswith(b":countTokens")

    def most_tokens(self, target: bytes, body: bytes) -> int:
        request = parse_object(body)
        settings = _fields(_fields(request).get("generationconfig"))
        output = count(settings.get("maxoutputtokens")) or _LONGEST_OUTPUT
        candidates = count(settings.get("candidatecount", 1)) or _MOST_CANDIDATES
        # A token takes at least a byte, unless it is of media or the server adds input of its own.
        has_more = any(
            isinstance(each, ServerUse) or each is _Shape.BLOB for each in _walk(request)
        )
        return output * candidates + len(body) + (_LONGEST_CONTEXT if has_more else 0)

    def used(self, document: object) -> Report:
        answer = part(document)
        counts = {key: count(value) for key, value in part(answer.get("usageMetadata")).items()}
        prompt = counts.get("promptTokenCount", 0)  # It includes the cached tokens.
        cached = min(counts.get("cachedContentTokenCount", 0), prompt)
        usage = Usage(
            input_tokens=prompt - cached + counts.get("toolUsePromptTokenCount", 0),
            output_tokens=counts.get("candidatesTokenCount", 0)
            + counts.get("thoughtsTokenCount", 0),
            cache_read_tokens=cached,
        )
        candidates = _parts(answer.get("candidates"))
        parts = (p for each in candidates for p in _parts(part(each.get("content")).get("parts")))
        return Report(
            usage,
            is_final=bool(prompt) and any(each.get("finishReason") for each in candidates),
            written=sum(len(str(p.get("text") or p.get("functionCall") or "")) for p in parts),
        )

    def error_response(self, failure: Failure, message: str) -> bytes:
        code, status = _ERRORS[failure]
        return json_response(code, {"error": {"code": code, "message": message, "status": status}})


def _walk(request: JsonObject) -> Iterator[_Shape | ServerUse]:
    """Yield the shape of each object that the server may act on, and each use. Raises Malformed."""
    pending: list[tuple[_Shape | ServerUse, object]] = [(_Shape.REQUEST, request)]
    while pending:
        holds, value = pending.pop()
        if value is None or holds is _Shape.DATA:
            continue
        if isinstance(holds, ServerUse):
            yield holds
        elif isinstance(value, list):
            pending += ((holds, item) for item in value)
        elif isinstance(value, JsonObject):
            yield holds
            listed, other = _FIELDS[holds], _UNLISTED.get(holds, ServerUse.UNKNOWN_FIELD)
            pending += ((listed.get(name, other), inner) for name, inner in _fields(value).items())
        elif holds is not _Shape.SETTINGS:
            yield _UNLISTED.get(holds, ServerUse.UNKNOWN_FIELD)
        elif isinstance(value, str) and is_url(value):
            yield ServerUse.FETCH


def _fields(value: object) -> dict[str, object]:
    """Return an object's values by their names, in one spelling. Raises Malformed."""
    if not isinstance(value, JsonObject):
        return {}
    return JsonObject((key.replace("_", ""), inner) for key, inner in value).fields()


def _parts(value: object) -> list[dict[str, object]]:
    return [part(each) for each in value] if isinstance(value, list) else []
