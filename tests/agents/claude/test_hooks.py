"""Hook payloads, which any process in a box can forge."""

import contextlib
import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from claude_box.agents.claude.hooks import parse_hook, version_notes

KEYS = "hook_event_name tool_name tool_input cwd session_id file_path path pattern url".split()  # noqa: SIM905
WORDS = ["PreToolUse", "Read", "Glob", "WebFetch", "~", "/", "..", "http://[", "\ud800"]
values = st.recursive(
    st.none() | st.integers() | st.text(max_size=8) | st.sampled_from(WORDS),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.sampled_from(KEYS), inner),
    max_leaves=12,
)


def hook(tool, **arguments):
    payload = {"hook_event_name": "PreToolUse", "cwd": "/workspace/src", "tool_name": tool}
    return parse_hook(json.dumps({**payload, "tool_input": arguments}).encode(), "/home/ada")


@given(values)
def test_any_json_is_a_hook_or_a_value_error(value):
    with contextlib.suppress(ValueError):
        parsed = parse_hook(json.dumps(value).encode(), "/home/ada")
        assert parsed.event
        assert all(path.startswith("/") for path in parsed.paths)


@pytest.mark.parametrize("body", [b"", b"\xff", b"[]", b"{}", b"[" * 100_000], ids=range(5))
def test_what_is_no_payload_is_refused(body):
    with pytest.raises(ValueError):
        parse_hook(body, "/home/ada")


def test_paths_are_taken_in_each_way_that_they_may_be_meant():
    assert hook("Write", file_path="~/.bashrc").paths == ("/home/ada/.bashrc",)
    assert hook("Read", file_path="link/../a").paths == (
        "/workspace/src/a",
        "/workspace/src/link/../a",
    )
    assert hook("Glob", pattern="/etc/ssh/*.conf").paths[0] == "/etc/ssh"
    assert hook("Grep", pattern="/etc/").paths[0] == "/workspace/src"
    assert hook("Bash", command="cat /etc/shadow").paths == ()


def test_only_the_host_of_a_url_is_kept():
    assert hook("WebFetch", url="https://ada:made-up@Docs.test/a?key=1").host == "docs.test"


def test_claude_code_that_fails_open_is_named():
    assert "2.1.200" in version_notes((2, 1, 200))[0]
    assert version_notes((2, 1, 295)) == ()
