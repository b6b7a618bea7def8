"""The rules that hold between agents, and the readers that their adapters share."""

import json
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from claude_box.agents.table import load_agent
from claude_box.folders import Folders
from claude_box.host import jsonc
from claude_box.launch.planning import make_plan
from claude_box.policy.profile import AgentName, Label
from claude_box.policy.taint import Taint
from claude_box.store.taint_records import TaintRecords
from tests.support.arguments import parse_request

JSON = st.recursive(
    st.text('"\\/*,]} \na'),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text('/*"'), inner, max_size=3),
    max_leaves=6,
)


@pytest.mark.parametrize(
    ("profile", "flags", "expected"),
    [
        ("", "", ("claude", "theirs", ("-x",))),
        ("", "--agent claude", ("claude", "theirs", ("-x",))),
        ("", "--agent codex", ("codex", None, ())),
        ("", "--agent codex --model mine -- -y", ("codex", "mine", ("-y",))),
        ("agent: gemini", "", ("gemini", "theirs", ("-x",))),
        ("agent: gemini", "--agent claude", ("claude", None, ())),
    ],
)
def test_a_model_and_arguments_stay_with_their_agent(profile, flags, expected):
    (shop := Path.home() / "shop").mkdir()
    (file := Path.home() / "p.yaml").write_text(f"{profile}\nclaude: {{model: theirs, args: [-x]}}")
    request = parse_request([str(shop), "--profile", str(file), *flags.split()])
    plan = make_plan(request, Folders.of_user(), {"HOME": str(Path.home())}, terminal=False)
    assert (plan.agent, plan.claude.model, plan.claude.args) == expected


def test_each_agent_has_its_own_taint_and_claude_codes_is_where_it_was():
    folders, taint = Folders.of_user(), (Taint(Label.SECRET, ".env"),)
    TaintRecords(folders, Path.home()).add("same-id", "session", taint)
    found = [TaintRecords.of_agent(folders, Path.home(), name).of("same-id") for name in AgentName]
    assert found == [taint, (), (), ()]


@given(JSON)
def test_comments_and_a_trailing_comma_change_no_value(value):
    assert jsonc.parse(f'// "a\n[/* ] " */ {json.dumps(value)}, // ,\n]') == [value]


def test_every_path_of_an_opencode_patch_is_judged_and_no_content_is_logged():
    patch = "*** Begin Patch\n*** Update File: a\r\n*** Move to: ../b\n+text\n*** Delete File: /c"
    call = {"tool_name": "apply_patch", "tool_input": {"patchText": patch}, "cwd": "/w/x"}
    body = json.dumps({"hook_event_name": "tool.execute.before", **call}).encode()
    hook = load_agent("opencode").parse_hook(body, "/home/me")
    assert hook.writes and not hook.detail
    assert set(hook.paths) == {"/w/x/a", "/w/b", "/w/x/../b", "/c"}


def test_a_kept_conversation_is_never_read_through_a_link():
    folders, workspace = Folders.of_user(), Path.home().resolve()
    (index := folders.workspace_state(workspace) / "conversations-opencode/index").mkdir(
        parents=True
    )
    (index / "ses_11111111.jsonl").write_text('{"prompt": "a\\u001b[2Jb"}\nnot json\n[]')
    (secret := workspace / "secret").write_text('{"prompt": "of the host"}')
    (index / "ses_22222222.jsonl").symlink_to(secret)
    (kept,) = load_agent("opencode").conversations(folders, workspace).newest()
    assert kept.id == "ses_11111111" and "\x1b" not in kept.title
