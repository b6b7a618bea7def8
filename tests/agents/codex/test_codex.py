import json
import tomllib
from dataclasses import replace
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from claude_box.agents.adapter.recipe import Start
from claude_box.agents.codex.agent import CodexAgent
from claude_box.agents.codex.settings import as_toml
from claude_box.agents.hooks import Moment
from claude_box.errors import BoxError, UsageError
from claude_box.policy.mounts import Mount
from claude_box.policy.plan import Plan, Policy
from claude_box.policy.verdict import Verdict

CODEX = CodexAgent()
KEY = {"OPENAI_API_KEY": "from-the-shell"}
SUBSCRIPTION = json.dumps({"OPENAI_API_KEY": None, "tokens": {"access_token": "made-up"}})
PROVIDER = 'model_provider = "x"\n[model_providers.x]\nbase_url = "https://llm.test/v1"\n'
IDS = [f"0000000{n}-0000-0000-0000-000000000000" for n in range(4)]


def plan(mounted="shop"):
    return Plan(Path.home(), (Mount(Path.home() / mounted, "/workspace", True),))


def keep(files):
    for name, content in files.items():
        (file := Path.home() / ".codex" / name).parent.mkdir(parents=True, exist_ok=True)
        file.write_text(content)


def hook(**payload):
    return CODEX.parse_hook(json.dumps({"cwd": "/workspace", **payload}).encode(), "/home/me")


@pytest.mark.parametrize(
    ("files", "environ", "expected"),
    [
        ({}, {"OPENAI_BASE_URL": "https://llm.test"}, ("llm.test", "from-the-shell")),
        (
            {},
            {"OPENAI_BASE_URL": "https://llm.test", "CODEX_API_KEY": "c"},
            ("api.openai.com", "c"),
        ),
        ({"auth.json": '{"OPENAI_API_KEY": "stored"}'}, {}, ("api.openai.com", "stored")),
        ({"auth.json": SUBSCRIPTION}, {}, ("api.openai.com", "from-the-shell")),
        ({"config.toml": f'\ufeff{PROVIDER}env_key = "K"\r\n'}, {"K": "k"}, ("llm.test", "k")),
        ({"config.toml": PROVIDER + 'http_headers.API-Key = "h"'}, {}, ("llm.test", "h")),
    ],
)
def test_each_key_goes_to_the_address_that_it_is_for(files, environ, expected):
    keep(files)
    api = CODEX.model_api(plan(), {**KEY, **environ})
    assert (api.upstream(plan()).url.host, api.key) == expected


@pytest.mark.parametrize(
    ("files", "mounted", "message"),
    [
        ({}, "shop", "no API key"),
        ({"auth.json": SUBSCRIPTION}, "shop", "ChatGPT subscription.*set OPENAI_API_KEY"),
        ({"config.toml": "model = "}, "shop", "config.toml cannot be read"),
        ({"config.toml": PROVIDER + 'env_key = "K"'}, "shop", "K is not set"),
        ({"config.toml": PROVIDER + 'auth.command = "token"'}, "shop", "it has auth"),
        ({"config.toml": PROVIDER}, ".codex", "lies in a mount"),
        ({"auth.json": '{"OPENAI_API_KEY": "planted"}'}, ".codex", "lies in a mount"),
    ],
)
def test_what_cannot_be_brokered_is_refused_with_its_cause(files, mounted, message):
    keep(files)
    with pytest.raises(BoxError) as refused:
        CODEX.model_api(plan(mounted), {})
    refused.value.args = (" ".join(refused.value.lines),)
    assert refused.match(message)


def test_launch_names_what_is_left_out_of_the_users_set_up():
    settings = 'model = "m"\nsandbox_mode = "read-only"\n[mcp_servers.db.env]\nTOKEN = "hidden"'
    keep(
        {"config.toml": settings, "auth.json": SUBSCRIPTION, "skills/.system/a": "", "rules/r": ""}
    )
    grant = CODEX.configuration(plan(), KEY, CODEX.model_api(plan(), KEY))
    billed, left_out = grant.notes
    assert "billed apart" in billed and grant.summary == "model from ~/.codex"
    assert left_out.endswith(": sandbox_mode, the MCP server db, ~/.codex/rules")
    assert not any(b"hidden" in getattr(each, "content", b"") for each in grant.placements)


@given(
    st.dictionaries(
        st.text(),
        st.recursive(
            st.booleans() | st.integers() | st.text(),
            lambda inner: st.lists(inner) | st.dictionaries(st.text(), inner),
            max_leaves=6,
        ),
        max_size=3,
    )
)
def test_any_text_stays_text_in_the_settings(document):
    assert tomllib.loads(as_toml(document).decode()) == document


def test_a_flag_that_the_box_would_override_is_refused_and_none_is_repeated():
    def arguments(*args):
        return CODEX.arguments(plan(), Start(True, "go", None, None, False, args, ""))

    assert arguments("--yolo") == ("exec", "--skip-git-repo-check", "--yolo", "--", "go")
    with pytest.raises(UsageError, match="--sandbox does not apply"):
        arguments("--sandbox=read-only")


@given(st.lists(st.from_regex(r"[a-z]( ?[a-z*:]){0,5}", fullmatch=True), min_size=1, unique=True))
def test_every_path_of_a_patch_is_judged_and_none_of_its_content_is_kept(names):
    verbs = ("Add File", "Update File", "Move to", "Delete File")
    lines = (f" *** {verbs[n % 4]}: {name} \r\n+SECRET" for n, name in enumerate(names))
    patch = {"command": "\n".join(lines)}
    found = hook(hook_event_name="PreToolUse", tool_name="apply_patch", tool_input=patch)
    assert found.writes and found.paths == tuple(f"/workspace/{name}" for name in names)
    assert "SECRET" not in found.detail


@pytest.mark.parametrize(
    ("command", "name"),
    [({}, "WebSearch"), ({"open": [{"ref_id": "https://elsewhere.test/"}]}, "WebFetch")],
)
def test_the_web_tool_is_a_fetch_when_it_opens_a_page(command, name):
    arguments = {"search_query": [{"q": "cats"}], **command}
    call = hook(hook_event_name="PreToolUse", tool_name="webrun", tool_input=arguments)
    assert call.common_name == name


@pytest.mark.parametrize(
    ("denied", "expected"),
    [
        ("", ["can type"]),
        ("Read Write", ["can type", "reads files", "makes files"]),
        ("Bash Read Write Edit", []),
    ],
)
def test_launch_names_what_a_rule_for_tools_does_not_cover(denied, expected):
    policy = Policy(tools=dict.fromkeys(denied.split(), Verdict.DENY))
    said = CODEX.shortfalls(replace(plan(), policy=policy))
    assert [" ".join(each.split()[:2]) for each in said] == expected


def test_the_side_conversation_that_makes_up_a_title_is_no_turn():
    assert hook(hook_event_name="Stop", transcript_path="/kept").moment is Moment.TURN_END
    assert hook(hook_event_name="Stop", transcript_path=None).moment is Moment.OTHER


def test_a_fork_is_traced_to_its_origin_and_a_subagent_is_not_listed(tmp_path):
    beginnings = ({}, {"forked_from_id": IDS[0]}, {}, {"source": {"subagent": {}}})
    for conversation, payload in zip(IDS, beginnings, strict=True):
        line = json.dumps({"type": "session_meta", "payload": payload}, separators=(",", ":"))
        (tmp_path / f"rollout-2026-01-01T00-00-00-{conversation}.jsonl").write_text(line)
    kept = CODEX.read_conversations(tmp_path)
    assert {each.id for each in kept.newest()} == set(IDS[:3])
    assert kept.first_message(IDS[0]) == kept.first_message(IDS[1]) != kept.first_message(IDS[2])
