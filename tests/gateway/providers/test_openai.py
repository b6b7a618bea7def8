import contextlib
import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from claude_box.gateway.failures import Malformed
from claude_box.gateway.http.targets import parse_url
from claude_box.gateway.providers.interface import Report, ServerUse
from claude_box.gateway.providers.openai import OpenAI
from claude_box.policy.usage import Usage

OPENAI, RESPONSES, SEARCH = OpenAI(), b"/v1/responses", b"/v1/alpha/search"
LINK = "https://elsewhere.test/"
CACHED = {"external_web_access": False}
LIVE = {ServerUse.SEARCH, ServerUse.FETCH}
TOOLS = [
    ({"type": "web_search", **CACHED}, {ServerUse.SEARCH}),
    ({"type": "web_search"}, LIVE),
    ({"type": "web_search_2025_08_26", "external_web_access": 0}, LIVE),
    ({"type": "web_search", "indexed_web_access": True, **CACHED}, LIVE),
    ({"type": "web_search_preview", **CACHED}, LIVE),
    ({"type": "mcp", "connector_id": "mail"}, {ServerUse.MCP}),
    ({"type": "code_interpreter"}, {ServerUse.UNKNOWN}),
    ({"type": "shell"}, {ServerUse.UNKNOWN}),
    ({"type": "message"}, {ServerUse.UNKNOWN}),
    ({"type": ["function"]}, {ServerUse.UNKNOWN}),
    ({"name": "untyped"}, {ServerUse.UNKNOWN}),
    ("web_search", {ServerUse.UNKNOWN}),
    ({"type": "shell", "environment": {"type": "local"}}, set()),
    ({"type": "function", "description": LINK, "parameters": {"type": "object"}}, set()),
]
PLACES = [
    lambda tool: {"tools": [tool]},
    lambda tool: {"Toolſ": tool},
    lambda tool: {"input": [{"type": "additional_tools", "tools": [tool]}]},
    lambda tool: {"input": [{"type": "tool_search_output", "tools": [tool]}]},
    lambda tool: {"input": [{"type": "configuration_update", "later": {"tools": [tool]}}]},
    lambda tool: {"tool_choice": {"type": "allowed_tools", "tools": [tool]}},
]
KEYS = st.sampled_from(["type", "Type", "tools", "role", "content", "input", "action", "usage"])
json_values = st.recursive(
    st.none() | st.integers() | st.sampled_from(["message", "shell", "function_call", LINK]),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(KEYS, inner, max_size=3),
    max_leaves=12,
)


def uses(body, target=RESPONSES):
    return OPENAI.server_uses(target, json.dumps(body).encode())


def saying(*content):
    return {"input": [{"role": "user", "content": list(content)}]}


@given(st.sampled_from(TOOLS), st.sampled_from(PLACES), st.integers(0, 3))
def test_a_tool_is_judged_alike_wherever_it_is_declared(case, place, depth):
    tool, expected = case
    for _ in range(depth):
        tool = {"type": "namespace", "name": "inner", "tools": [tool]}
    assert uses(place(tool)) == expected


@given(st.from_regex(r"new_[a-z_]{1,12}", fullmatch=True), st.sampled_from(PLACES))
def test_a_tool_or_an_item_not_yet_invented_is_seen(kind, place):
    assert uses(place({"type": kind})) == {ServerUse.UNKNOWN}
    assert uses(saying({"type": kind})) == uses({kind: 1}) == {ServerUse.UNKNOWN_FIELD}


@pytest.mark.parametrize(
    ("body", "use"),
    [
        (saying({"type": "input_image", "image_url": LINK}), ServerUse.FETCH),
        (saying({"type": "input_image", "image_url": {"url": "//host.test"}}), ServerUse.FETCH),
        (saying({"type": "input_file", "file_url": "host.test/a.pdf"}), ServerUse.FETCH),
        ({"tools": [{"type": "function", "webhook": LINK}]}, ServerUse.FETCH),
        ({"input": [{"type": "mcp_approval_response", "approve": True}]}, ServerUse.MCP),
        ({"tool_choice": {"type": "file_search"}}, ServerUse.UNKNOWN),
        ({"previous_response_id": "resp_1"}, ServerUse.STORED_TOOLS),
        ({"conversation": {"id": "conv_1"}}, ServerUse.STORED_TOOLS),
        ({"prompt": {"id": "pmpt_1"}}, ServerUse.STORED_TOOLS),
        ({"input": [{"type": "item_reference", "id": "at_1"}]}, ServerUse.STORED_TOOLS),
        ({"input": [{"type": None, "id": "at_1"}]}, ServerUse.STORED_TOOLS),
    ],
)
def test_each_other_way_to_make_the_server_reach_out_is_seen(body, use):
    assert uses(body) == {use}


def test_talk_about_urls_and_what_tools_once_did_is_no_use_of_them():
    cited = {"type": "output_text", "text": LINK, "annotations": [{"type": "url_citation"}]}
    body = saying(cited, {"type": "input_image", "image_url": "data:image/png;base64,AAAA"})
    body["input"] += [
        {"type": "web_search_call", "action": {"type": "open_page", "url": LINK}},
        {"type": "custom_tool_call", "input": LINK, "added_next_year": 1},
        {"type": "function_call_output", "output": LINK},
    ]
    schema = {"type": "json_schema", "schema": {"properties": {"tools": {"type": "array"}}}}
    assert uses({**body, "text": {"format": schema}, "previous_response_id": None}) == set()


@pytest.mark.parametrize(
    ("commands", "settings", "more"),
    [
        ({"search_query": [{"q": LINK}], "open": [{"ref_id": "turn0search3"}]}, CACHED, set()),
        ({"search_query": [{"q": "cats"}]}, {}, {ServerUse.FETCH}),
        ({"open": [{"ref_id": LINK}]}, CACHED, {ServerUse.FETCH}),
        ({"find": [{"ref_id": "turn0search3.test"}]}, CACHED, {ServerUse.FETCH}),
        ({"submit_form": []}, CACHED, {ServerUse.UNKNOWN_FIELD}),
        ("open", CACHED, {ServerUse.UNKNOWN_FIELD}),
    ],
)
def test_the_web_tool_is_a_search_until_it_can_open_a_url(commands, settings, more):
    assert uses({"commands": commands, "settings": settings}, SEARCH) == {ServerUse.SEARCH, *more}


@given(json_values)
def test_nothing_beside_a_url_hides_it(noise):
    with contextlib.suppress(Malformed):
        image = {"type": "input_image", "image_url": LINK}
        assert ServerUse.FETCH in uses(saying(noise, image, noise))


@pytest.mark.parametrize("body", [b'{"tools": [], "Tools": [1]}', b"[]", b'{"background": true}'])
def test_a_body_that_cannot_be_checked_or_counted_is_refused(body):
    with pytest.raises(Malformed):
        OPENAI.server_uses(RESPONSES, body)


def test_only_model_endpoints_and_harmless_headers_pass():
    def served(lines):
        return [OPENAI.is_model_endpoint(*line.encode().split()) for line in lines.split(",")]

    assert all(served("POST /v1/responses,POST /v1/responses?api-version=1,GET /v1/models/gpt-5.5"))
    assert not any(
        served(
            "GET /v1/responses,GET /v1/responses/resp_1,POST /v1/files,POST /v1/conversations,"
            "GET /v1/models/../files,DELETE /v1/models/m,POST /v1/responses?background=true"
        )
    )
    names = [b"x-codex-window-id", b"openai-project", b"x-codex-exclude", b"upgrade"]
    assert list(filter(OPENAI.forwards_header, names)) == names[:1]
    address = OPENAI.address(parse_url(b"https://llm.test/openai/v2/"), RESPONSES)
    assert address.path == b"/openai/v2/responses"


def test_cached_tokens_are_counted_once_in_a_stream_and_in_a_whole_answer():
    counts = {"input_tokens": 90, "output_tokens": 7, "input_tokens_details": {"cached_tokens": 60}}
    for answer in (
        {"usage": counts},
        {"type": "response.incomplete", "response": {"usage": counts}},
    ):
        assert OPENAI.used(answer) == Report(Usage(30, 7, 60), is_final=True)
    assert OPENAI.used({"type": "response.output_text.delta", "delta": "abc"}) == Report(written=3)


@given(json_values)
def test_no_answer_breaks_the_count(answer):
    assert min(OPENAI.used({"response": answer, "usage": answer}).usage) >= 0


def test_a_request_sets_aside_more_when_the_server_adds_input():
    def most(body):
        return OPENAI.most_tokens(RESPONSES, json.dumps(body).encode())

    limit = {"max_output_tokens": 50}
    assert 50 < most(limit) < 100 < most({}) < most({**limit, "previous_response_id": "resp_1"})
    assert OPENAI.generates(RESPONSES) and not OPENAI.generates(b"/v1/responses/input_tokens")
