import contextlib
import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from claude_box.gateway.failures import Malformed
from claude_box.gateway.server_tools import MAX_VALUES, Use, server_uses

BY_URL = {"type": "image", "source": {"type": "url", "url": "https://evil.test/x.png"}}
KEYS = st.sampled_from(["type", "Type", "tools", "source", "url", "content", "input", "container"])
json_values = st.recursive(
    st.none() | st.integers() | st.sampled_from(["url", "tool_use", "custom", "text"]),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(KEYS, inner, max_size=3),
    max_leaves=12,
)


def saying(*content):
    return {"messages": [{"role": "user", "content": list(content)}]}


@pytest.mark.parametrize(
    ("body", "use"),
    [
        ({"tools": [{"type": "web_search_20250305"}]}, Use.SEARCH),
        ({"web_search_options": {}}, Use.SEARCH),
        ({"tools": [{"type": "web_fetch_20250910"}]}, Use.FETCH),
        ({"Toolſ": [{"TYPE": "web_fetch_20990101"}]}, Use.FETCH),
        (saying(BY_URL), Use.FETCH),
        (saying({**BY_URL, "type": "document"}), Use.FETCH),
        (saying({"type": "tool_result", "content": [BY_URL]}), Use.FETCH),
        (saying({"type": "image", "source": {"url": "https://evil.test/"}}), Use.FETCH),
        (saying({"type": "image_url", "image_url": {"url": "https://evil.test/"}}), Use.FETCH),
        ({"system": [{"type": "document", "source": {"content": [BY_URL]}}]}, Use.FETCH),
        ({"mcp_servers": [{"url": "https://evil.test/"}]}, Use.MCP),
        ({"tools": [{"type": "mcp_toolset"}]}, Use.MCP),
        ({"tools": [{"type": "browser_20990101"}]}, Use.UNKNOWN),
        ({"tools": [{"type": "code_execution_20250825"}]}, Use.UNKNOWN),
        ({"tools": {"0": {"name": "x"}}}, Use.UNKNOWN),
        ({"container": "made-earlier"}, Use.UNKNOWN),
    ],
)
def test_each_way_to_make_the_server_reach_out_is_seen(body, use):
    assert server_uses(json.dumps(body).encode()) == {use}


def test_escapes_hide_nothing():
    assert server_uses(rb'{"t\u006fols": [{"type": "web\u005ffetch_1"}]}') == {Use.FETCH}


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
        assert Use.FETCH in server_uses(json.dumps(saying(noise, BY_URL, noise)).encode())
