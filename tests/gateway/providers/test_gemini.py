import json
import re

import h11
import pytest
from hypothesis import given
from hypothesis import strategies as st

from claude_box.gateway.failures import Malformed
from claude_box.gateway.metering import Meter
from claude_box.gateway.providers.gemini import Gemini
from claude_box.gateway.providers.interface import Failure, ServerUse
from claude_box.policy.usage import Usage

API = Gemini()
MODEL = b"/v1beta/models/gemini-2.5-pro"
GENERATE = MODEL + b":generateContent"
LINK = "https://evil.test/"
BY_URI = {"fileData": {"fileUri": LINK}}


def saying(*parts):
    return {"contents": [{"role": "user", "parts": list(parts)}]}


def uses(body):
    return API.server_uses(GENERATE, json.dumps(body).encode())


REACHING = [
    ({"tools": [{"googleSearch": {}}]}, ServerUse.SEARCH),
    ({"tools": [{"googleSearchRetrieval": {}}]}, ServerUse.SEARCH),
    ({"tools": [{"functionDeclarations": [], "urlContext": {}}]}, ServerUse.FETCH),
    ({"tools": [{"mcpServers": [{"name": "x"}]}]}, ServerUse.MCP),
    ({"tools": [{"codeExecution": {}}]}, ServerUse.UNKNOWN),
    ({"tools": [{"fileSearch": {}}]}, ServerUse.UNKNOWN),
    ({"tools": ["urlContext"]}, ServerUse.UNKNOWN),
    ({"tools": [{"functionDeclarations": [{"webHook": "x"}]}]}, ServerUse.UNKNOWN_FIELD),
    (saying(BY_URI), ServerUse.FETCH),
    (saying({"fileData": {"fileUri": "files/uploaded"}}), ServerUse.FETCH),
    (saying({"functionResponse": {"name": "x", "parts": [BY_URI]}}), ServerUse.FETCH),
    (saying({"inlineData": {"fileUri": LINK}}), ServerUse.UNKNOWN_FIELD),
    ({"systemInstruction": {"parts": [BY_URI]}}, ServerUse.FETCH),
    ({"generateContentRequest": saying(BY_URI)}, ServerUse.FETCH),
    ({"requests": [{"content": {"parts": [BY_URI]}}]}, ServerUse.FETCH),
    ({"generationConfig": {"newThing": {"callBack": LINK}}}, ServerUse.FETCH),
    ({"cachedContent": "cachedContents/made-earlier"}, ServerUse.STORED_TOOLS),
    ({"webhookConfig": {}}, ServerUse.UNKNOWN_FIELD),
]


def respelled(value, random):
    """The same request to the API: some names in snake_case, and some lists of one unwrapped."""
    if isinstance(value, list):
        items = [respelled(each, random) for each in value]
        return items[0] if len(items) == 1 and random.random() < 0.5 else items
    if not isinstance(value, dict):
        return value
    snake = {key: re.sub("[A-Z]", lambda found: f"_{found[0].lower()}", key) for key in value}
    return {random.choice([key, snake[key]]): respelled(value[key], random) for key in value}


@given(st.randoms(use_true_random=False))
def test_each_way_to_make_the_server_reach_out_is_seen_in_every_spelling(random):
    for body, use in REACHING:
        assert uses(body) == uses(respelled(body, random)) == {use}, body


@given(st.randoms(use_true_random=False))
def test_talk_about_urls_and_tools_is_no_use_of_them(random):
    data = {"tools": [{"urlContext": {}}], **BY_URI}
    body = saying(
        {"text": LINK, "thought": True, "thoughtSignature": "AAAA"},
        {"inlineData": {"mimeType": "image/png", "data": "AAAA"}},
        {"functionCall": {"id": "1", "name": "grep", "args": {"-a": 1, "-A": 2, **data}}},
        {"functionResponse": {"id": "1", "name": "grep", "response": data}},
    )
    function = {"name": "web_fetch", "description": LINK, "parametersJsonSchema": {"$id": LINK}}
    body |= {
        "tools": [{"functionDeclarations": [function]}],
        "generationConfig": {"responseJsonSchema": data, "addedNextYear": 1},
        "cachedContent": None,
    }
    assert uses(respelled(body, random)) == set()


@given(st.from_regex(r"new[A-Za-z_]{1,12}", fullmatch=True), st.sampled_from([{}, 0, "", [{}]]))
def test_tool_or_part_not_yet_invented_is_seen(name, value):
    assert uses({"tools": [{name: value}]}) == {ServerUse.UNKNOWN}
    assert uses(saying({"text": "hello", name: value})) == {ServerUse.UNKNOWN_FIELD}


def test_field_given_in_both_spellings_is_refused():
    with pytest.raises(Malformed):
        uses({"system_instruction": {"parts": [BY_URI]}, "systemInstruction": {}})


def test_only_the_model_endpoints_and_plain_headers_pass():
    for target in (GENERATE, MODEL + b":streamGenerateContent?alt=sse", MODEL + b":countTokens"):
        assert API.is_model_endpoint(b"POST", target)
    for target in (MODEL, b"/v1/models", b"/v1beta/models?pageSize=5&pageToken=a"):
        assert API.is_model_endpoint(b"GET", target)
    others = (
        *(b"/upload/v1beta/files", b"/v1beta/files", b"/v1beta/cachedContents"),
        *(b"/v1beta/interactions", b"/v1beta/openai/chat/completions", b"/v1beta/models/.."),
        *(MODEL + b":batchGenerateContent", MODEL + b"/../../files", MODEL + b"%2f..%2ffiles"),
        *(GENERATE + query for query in (b"?key=other", b"?fields=candidates", b"?tools.x=1")),
    )
    for target in others:
        assert not API.is_model_endpoint(b"POST", target)
        assert not API.is_model_endpoint(b"GET", target)
    names = (b"x-goog-api-client", b"x-goog-fieldmask", b"x-http-method-override")
    assert [API.forwards_header(name) for name in names] == [True, False, False]


def test_a_request_sets_aside_all_that_it_could_use():
    def beyond_its_size(body, target=GENERATE):
        sent = json.dumps(body).encode()
        return API.most_tokens(target, sent) - len(sent)

    short = {"generation_config": {"max_output_tokens": 10, "candidateCount": 3}}
    assert beyond_its_size(short) == 30
    assert beyond_its_size({"generationConfig": {"candidateCount": "8"}}) >= 8 * 65_536
    assert beyond_its_size(short | saying(BY_URI)) > 1_000_000
    assert API.generates(GENERATE) and not API.generates(MODEL + b":countTokens")


def metered(*events):
    meter = Meter(API, 400)
    meter.see(h11.Response(status_code=200, headers=[("content-type", "text/event-stream")]))
    for event in events:
        meter.see(h11.Data(b"data: %b\r\n\r\n" % json.dumps(event).encode()))
    return meter.finish()


def test_each_token_is_counted_once_and_hanging_up_is_not_free():
    first = {
        "candidates": [{"content": {"parts": [{"text": "x" * 40}]}}],
        "usageMetadata": {"promptTokenCount": 1000},
    }
    counts = {"promptTokenCount": 1000, "cachedContentTokenCount": 800, "thoughtsTokenCount": 5}
    counts |= {"candidatesTokenCount": 2, "toolUsePromptTokenCount": 30}
    last = {"candidates": [{"finishReason": "STOP"}], "usageMetadata": counts}
    assert metered(first, last) == Usage(230, 7, 800)
    assert metered(first) == Usage(1000, 10)
    assert metered({"candidates": 1, "usageMetadata": {"promptTokenCount": -1}}, []) == Usage(100)


@pytest.mark.parametrize("failure", Failure)
def test_only_an_outage_gets_a_status_that_clients_retry(failure):
    head, _, body = API.error_response(failure, "why").partition(b"\r\n\r\n")
    error = json.loads(body)["error"]
    assert (error["code"], error["message"]) == (int(head.split()[1]), "why")
    assert (error["code"] == 429 or error["code"] >= 499) == (failure is Failure.OUTAGE)
