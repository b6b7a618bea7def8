import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from claude_box.agents.table import load_agent
from claude_box.policy.verdict import Decision, Verdict

AGENT = load_agent("gemini")
ID = "0a1b2c3d-0000-4000-8000-00000000000f"


def hook(tool, event="BeforeTool", extra=None, **arguments):
    payload = {"hook_event_name": event, "cwd": "/workspace", "tool_name": tool}
    body = json.dumps(payload | {"tool_input": arguments} | (extra or {}))
    return AGENT.parse_hook(body.encode(), "/home/me")


@pytest.mark.parametrize(
    ("call", "path"),
    [
        (hook("read_file", file_path="%2Eenv"), "/workspace/.env"),
        (hook("replace", file_path="@/src/a.py"), "/workspace/src/a.py"),
        (hook("write_file", file_path="@types/a.ts"), "/workspace/@types/a.ts"),
        (hook("glob", dir_path="src", pattern="../../mnt/**/*.py"), "/mnt"),
        (hook("read_many_files", include=["a.py", "/mnt/lib/*.key"]), "/mnt/lib"),
        (hook("grep_search", pattern="x"), "/workspace"),
    ],
)
def test_a_path_is_judged_in_each_way_that_gemini_cli_may_read_it(call, path):
    assert path in call.paths


def test_an_mcp_tool_has_the_name_that_rules_use_and_taints():
    context = {"mcp_context": {"server_name": "my_hub", "tool_name": "get_issue"}}
    call = hook("mcp_my_hub_get_issue", extra=context)
    assert (call.common_name, call.brings_untrusted_input) == ("mcp__my_hub__get_issue", True)


def test_a_question_is_shown():
    assert hook("ask_user", questions=[{"question": "Which one?"}]).detail == "Which one?"


def test_a_verdict_is_worded_for_gemini_cli_and_an_allow_is_left_unsaid():
    replies = {each: json.loads(AGENT.hook_reply(Decision(each, "r", "why"))) for each in Verdict}
    assert replies.pop(Verdict.ALLOW) == {}
    assert all(reply["decision"] == verdict for verdict, reply in replies.items())


KEYS = st.sampled_from(["questions", "include", "error", "message", "type", "server_name", "title"])
VALUES = st.recursive(
    st.none() | st.integers() | st.text(max_size=3),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(KEYS, inner, max_size=3),
    max_leaves=6,
)


@given(
    st.sampled_from(["BeforeTool", "AfterTool", "Notification"]),
    st.sampled_from(["ask_user", "read_many_files", "glob", ""]),
    st.dictionaries(
        st.sampled_from(["tool_input", "tool_response", "mcp_context", "details"]), VALUES
    ),
)
def test_a_payload_of_any_shape_is_read_as_text(event, tool, extra):
    parsed = hook(tool, event, extra)
    assert all(isinstance(each, str) for each in (parsed.tool, parsed.detail, *parsed.paths))


def test_only_a_conversation_with_a_prompt_is_listed(tmp_path):
    def write(name, conversation, *said):
        messages = ({"type": "user", "content": [{"text": text}]} for text in said)
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(
            "\n".join(map(json.dumps, ({"sessionId": conversation}, *messages)))
        )

    write("session-1.jsonl", ID, "<session_context>", "Add retries")
    write("session-2.jsonl", ID.replace("f", "e"), "<session_context>", "/quit")
    write("session-3.jsonl", "../../escape", "Hello")
    write(f"{ID}/session-4.jsonl", ID.replace("f", "d"), "A subagent's task")
    listed = AGENT.read_conversations(tmp_path).newest()
    assert [(each.id, each.title) for each in listed] == [(ID, "Add retries")]
    write("session-1.jsonl", ID, "Explain this log: " + "x" * 1_000_000)
    assert [each.id for each in AGENT.read_conversations(tmp_path).newest()] == [ID]
