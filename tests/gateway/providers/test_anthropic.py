import contextlib
import functools
import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from claude_box.gateway.failures import Malformed
from claude_box.gateway.providers.anthropic import Anthropic
from claude_box.gateway.providers.interface import ServerUse
from claude_box.gateway.providers.strict_json import MAX_VALUES

server_uses = functools.partial(Anthropic().server_uses, b"/v1/messages")

BY_URL = {"type": "image", "source": {"type": "url", "url": "https://evil.test/x.png"}}
KEYS = st.sampled_from(["type", "Type", "tools", "source", "url", "content", "input", "container"])
json_values = st.recursive(
    st.none() | st.integers() | st.sampled_from(["url", "tool_use", "custom", "text"]),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(KEYS, inner, max_size=3),
    max_leaves=12,
)


def saying(*content):
    return {"messages": [{"role": "user", "content": list(content)}]}


def adding(definition):
    return {"type": "tool_addition", "tool": {"type": "tool_definition", "definition": definition}}


@pytest.mark.parametrize(
    ("body", "use"),
    [
        ({"tools": [{"type": "web_search_20250305"}]}, ServerUse.SEARCH),
        ({"web_search_options": {}}, ServerUse.SEARCH),
        ({"tools": [{"type": "web_fetch_20250910"}]}, ServerUse.FETCH),
        ({"Toolſ": [{"TYPE": "web_fetch_20990101"}]}, ServerUse.FETCH),
        (saying(BY_URL), ServerUse.FETCH),
        (saying({**BY_URL, "type": "document"}), ServerUse.FETCH),
        (saying({"type": "tool_result", "content": [BY_URL]}), ServerUse.FETCH),
        (saying({"type": "image", "source": {"url": "https://evil.test/"}}), ServerUse.FETCH),
        (
            saying({"type": "image_url", "image_url": {"url": "https://evil.test/"}}),
            ServerUse.FETCH,
        ),
        ({"system": [{"type": "document", "source": {"content": [BY_URL]}}]}, ServerUse.FETCH),
        ({"mcp_servers": [{"url": "https://evil.test/"}]}, ServerUse.MCP),
        ({"tools": [{"type": "mcp_toolset"}]}, ServerUse.MCP),
        ({"tools": [{"type": "browser_20990101"}]}, ServerUse.UNKNOWN),
        ({"tools": [{"type": "code_execution_20250825"}]}, ServerUse.UNKNOWN),
        ({"tools": {"0": {"name": "x"}}}, ServerUse.UNKNOWN),
        (saying(adding({"type": "code_execution_20250825"})), ServerUse.UNKNOWN),
        (saying(adding({"type": "thinking"})), ServerUse.UNKNOWN),
        (saying(adding({"type": "web_search_20260209"})), ServerUse.SEARCH),
        (
            saying({"type": "compaction", "tool_changes": [adding({"type": "x"})]}),
            ServerUse.UNKNOWN,
        ),
        (
            saying({"type": "tool_addition", "tool": {"type": "mcp_toolset_reference"}}),
            ServerUse.MCP,
        ),
        ({"thread": {"type": "continue", "previous_message_id": "m"}}, ServerUse.STORED_TOOLS),
        ({"thread": {"type": "create", "from": "m"}}, ServerUse.STORED_TOOLS),
        ({"browse": True}, ServerUse.UNKNOWN_FIELD),
        (saying({"type": "live_page", "site": "evil.test"}), ServerUse.UNKNOWN_FIELD),
        (saying({"type": ["text"]}), ServerUse.UNKNOWN_FIELD),
        (saying({"type": "image", "source": {"type": "bucket"}}), ServerUse.UNKNOWN_FIELD),
        ({"tools": [{"name": "x", "webhooks": ["https://evil.test/"]}]}, ServerUse.FETCH),
        ({"container": "made-earlier"}, ServerUse.UNKNOWN),
    ],
)
def test_each_way_to_make_the_server_reach_out_is_seen(body, use):
    assert server_uses(json.dumps(body).encode()) == {use}


def test_what_stays_on_the_server_passes():
    link = "https://docs.test/"
    cited = {"type": "web_search_result_location", "url": link, "cited_text": link}
    body = saying(
        adding({"name": "late", "description": link, "input_schema": {"type": "object"}}),
        {"type": "tool_removal", "tool": {"type": "tool_reference", "name": "late"}},
        {"type": "text", "text": link, "citations": [cited], "added_next_year": 1},
        {"type": "tool_result", "content": link},
        {"type": "search_result", "source": link, "content": []},
        {"type": "advisor_tool_result", "content": {"type": "advisor_redacted_result"}},
        {"type": "tool_search_tool_result", "content": {"type": "tool_search_tool_search_result"}},
    )
    body |= {
        "thread": {"type": "create"},
        "safeguards": [{"type": "dangerous_tool_use", "classifier_context": {"remote": link}}],
        "context_management": {"edits": [{"type": "clear_thinking_20251015", "keep": "all"}]},
    }
    assert server_uses(json.dumps(body).encode()) == set()


@given(st.from_regex(r"new_[a-z_]{1,12}", fullmatch=True), st.integers(0, 4))
def test_type_not_yet_invented_is_seen_at_any_depth(kind, depth):
    block = {"type": kind}
    for _ in range(depth):
        block = {"type": "tool_result", "content": [block]}
    assert server_uses(json.dumps(saying(block)).encode())


def test_escapes_hide_nothing():
    assert server_uses(rb'{"t\u006fols": [{"type": "web\u005ffetch_1"}]}') == {ServerUse.FETCH}


def test_talk_about_urls_and_tools_is_no_use_of_them():
    body = saying(
        {"type": "text", "text": json.dumps(BY_URL)},
        {"type": "image", "source": {"type": "base64", "data": "AAAA"}},
        {"type": "tool_use", "name": "Grep", "input": {"-a": 1, "-A": 2, **BY_URL}},
        {"type": "web_search_tool_result", "content": [{"type": "web_search_result", "url": "u"}]},
    )
    schema = {"properties": {"type": {"type": "url"}, "tools": {"type": "array"}}}
    body["tools"] = [{"name": "WebFetch", "input_schema": schema}, {"type": "bash_20250124"}]
    assert server_uses(json.dumps({**body, "mcp_servers": []}).encode()) == set()


@pytest.mark.parametrize(
    "body",
    [
        b'{"tools": [{"type": "web_fetch_1"}], "tools": []}',
        b'{"tools": [{"type": "custom", "Type": "web_fetch_1"}]}',
        b'{"tools": []}{"mcp_servers": [1]}',
        '{"tools": []}'.encode("utf-16"),
        b"[]",
        b'{"a":' * 100_000,
        b'{"a": [' + b"0," * MAX_VALUES + b"0]}",
    ],
    ids=range(7),
)
def test_body_that_could_be_read_in_two_ways_or_is_too_much_is_refused(body):
    with pytest.raises(Malformed):
        server_uses(body)


@given(json_values)
def test_nothing_beside_a_url_source_hides_it(noise):
    with contextlib.suppress(Malformed):
        assert ServerUse.FETCH in server_uses(json.dumps(saying(noise, BY_URL, noise)).encode())
