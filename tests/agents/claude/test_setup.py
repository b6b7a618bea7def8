"""What `setup` offers, and what each answer gives a box. No box is started."""

import json
import os
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from claude_box.agents.choice import choose_workload
from claude_box.agents.claude.setup import tokens
from claude_box.agents.claude.wrapper import wrapped
from claude_box.config.profiles import Profiles
from claude_box.errors import BoxError, UsageError
from claude_box.folders import Folders
from claude_box.launch import setup
from claude_box.launch.planning import make_plan
from claude_box.policy.layout import Bind, File
from claude_box.policy.profile import Profile
from claude_box.policy.request import Request

SECRET = "made4up9secret7value"


@pytest.fixture(autouse=True)
def only_the_wheels_claude_code(monkeypatch, cleared_environment):
    monkeypatch.setenv("PATH", "")
    monkeypatch.setenv("ANTHROPIC_API_KEY", "made-up-key")
    monkeypatch.setattr("claude_box.host.programs.SYSTEM_PATH", ())


def write(name, content=""):
    path = Path.home() / name
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(content if isinstance(content, str) else json.dumps(content))
    return path


def hooks(*commands):
    return {"hooks": {"Stop": [{"hooks": [{"type": "command", "command": c} for c in commands]}]}}


def answer(choose=lambda offer: offer.suggested):
    offers = setup.offers(Folders.of_user(), os.environ)
    setup.save(Folders.of_user(), [(offer, choose(offer)) for offer in offers])
    return offers


def workload(workspace="shop", **overrides):
    folder = write(f"{workspace}/file").parent
    request = Request(overrides=Profile(workspace=folder, **overrides))
    plan = make_plan(request, Folders.of_user(), os.environ, terminal=False)
    return choose_workload(plan, Folders.of_user(), os.environ)


def readable(agent):
    """All the text that the grants put in a box."""
    texts = [repr(dict(grant.env)) for grant in agent.grants()]
    for each in (placement for grant in agent.grants() for placement in grant.placements):
        if isinstance(each, File):
            texts.append(each.content.decode())
        elif isinstance(each, Bind) and each.source.is_relative_to(Path.home()):
            files = (each.source, *each.source.rglob("*"))
            texts += (file.read_text() for file in files if file.is_file())
    return "\n".join(texts)


def test_no_token_comes_unasked_wherever_it_is_written(monkeypatch):
    monkeypatch.setenv("TILL_LOGIN", SECRET)
    home = Path.home()
    write("till/package.json", "{}")
    write("till/.env", f"API_TOKEN={SECRET}")
    write("till/.git/config", f"url = https://me:{SECRET}@example.org")
    write("notify.sh", f"curl https://hooks.example.org/{SECRET}")
    write("secrets.sh", f"export CHAT_TOKEN={SECRET}")
    write("sources.sh", "source ~/secrets.sh")
    write("plain", SECRET)
    servers = {
        "env": {"command": "till", "env": {"SHOP": SECRET, "LEVEL": "debug"}},
        "args": {"command": "till", "args": ["--api-key", SECRET]},
        "reference": {"command": "till", "env": {"A": "${TILL_LOGIN}", "B": f"${{X:-{SECRET}}}"}},
        "package": {"command": "node", "args": [str(write("till/dist/main.js"))]},
        "url": {"type": "http", "url": f"https://mcp.example.org/?key={SECRET}"},
        "header": {"url": "http://mcp.example.org/", "headers": {"X-Shop": SECRET}},
    }
    servers["variables"] = servers.pop("env")
    write(".claude.json", {"mcpServers": servers})
    commands = ("~/notify.sh", "sh ~/sources.sh", f"cat {home}/plain", f"TOKEN={SECRET} x", "fine")
    write(".claude/settings.json", {**hooks(*commands), "env": {"DB_PASSWORD": SECRET}})
    assert SECRET not in repr([(each.choice.title, each.choice.needs) for each in answer()])
    agent = workload()
    assert SECRET not in readable(agent) + repr(agent.notes())
    assert SECRET not in (Folders.of_user().profiles / "default.yaml").read_text()
    assert '"LEVEL": "debug"' in readable(agent)
    assert '"command": "fine"' in readable(agent)
    assert "MCP server args, for want of its token" in agent.notes()[0]

    answer(lambda offer: True)
    assert readable(workload()).count(SECRET) == 11  # And the header is injected.
    assert workload().notes() == ()


def test_what_is_added_on_the_host_later_is_named_once_and_waits_for_an_answer():
    write(".claude.json", {"mcpServers": {"till": {"command": "till"}}})
    answer()
    assert workload().notes() == ()
    till = {"command": "till2", "env": {"KEY": SECRET}}
    write(".claude.json", {"mcpServers": {"till": till, "new": {"command": "newer"}}})
    assert "till2" in readable(workload())
    assert SECRET not in readable(workload())
    assert "newer" not in readable(workload())
    (note,) = workload().notes()
    assert "the token in KEY of MCP server till, MCP server new; to choose, run" in note


def test_a_no_takes_back_the_host_unless_another_yes_needs_it():
    remote = {"type": "http", "url": "https://mcp.example.org/"}
    write(".claude.json", {"mcpServers": {"a": remote, "b": remote}})
    write(".config/claude-box/profiles/default.yaml", "# mine\nnetwork: {allow: [github]}\n")
    for kept, allowed in ((("a", "b"), 2), (("a",), 2), ((), 1)):
        answer(lambda offer: offer.choice.title.removeprefix("MCP server ") in kept)  # noqa: B023
        assert len(Profiles(Folders.of_user()).load("default").allow) == allowed
    assert "# mine" in (Folders.of_user().profiles / "default.yaml").read_text()


def test_a_folders_own_server_comes_to_that_folder_alone():
    shop = write("shop/file").parent
    write(".claude.json", {"projects": {str(shop): {"mcpServers": {"x": {"command": "till"}}}}})
    answer()
    assert "till" in readable(workload())
    assert "till" not in readable(workload("other"))


def test_no_command_brings_in_the_home_a_mount_or_claude_boxs_own_files():
    write(".local/state/claude-box/x.sh")
    write(".ssh/id_ed25519", SECRET)
    write("shop/run.sh")
    (Path.home() / "shop/planted.sh").symlink_to(write("private.sh", SECRET))
    (Path.home() / "key.sh").symlink_to(Path.home() / ".ssh/id_ed25519")
    paths = "~/ ~/.claude ~/.local ~/.local/state/claude-box/x.sh ~/shop/run.sh ~/shop/planted.sh"
    write(".claude/settings.json", hooks(f"ls {paths} ~/key.sh"))
    answer(lambda offer: "key.sh" not in offer.choice.title)
    (grant,) = (each for each in workload().grants() if each.kind == "claude-from-host")
    assert grant.placements == ()


json_values = st.recursive(
    st.none() | st.booleans() | st.text(max_size=8),
    lambda inner: (
        st.lists(inner, max_size=2)
        | st.dictionaries(
            st.sampled_from(["hooks", "command", "args", "env", "url", "Stop", "mcpServers"]), inner
        )
    ),
    max_leaves=8,
)


@given(json_values)
def test_any_json_is_read_without_a_crash(value):
    write(".claude/settings.json", dict.fromkeys(("hooks", "statusLine", "env", "x"), value))
    write(".claude.json", {"mcpServers": {"a": value}, "projects": {"/": value}})
    assert setup.offers(Folders.of_user(), os.environ)


@pytest.mark.parametrize(
    "command",
    [
        "jq -r '.context_window.total_input_tokens'",
        "npx -y @scope/server-files@2025.1.14 /nix/store/0c9rqy1n2fz1a3b8k7m5w4x6p2d8v9hs-x",
        'curl -H "Authorization: Bearer $TOKEN" https://api.example.org/v1/ping',
        "server --api-key ${KEY} --max-tokens 4000",
    ],
)
def test_ordinary_command_holds_no_token(command):
    assert not tokens.in_command(command)


def test_address_in_the_users_settings_gets_the_key_unless_a_box_could_have_written_it(monkeypatch):
    env = {"ANTHROPIC_BASE_URL": "https://gateway.test", "ANTHROPIC_AUTH_TOKEN": SECRET}
    write("dotfiles/settings.json", {"env": env})
    write(".claude/x")
    (Path.home() / ".claude/settings.json").symlink_to("../dotfiles/settings.json")
    answer(lambda offer: True)
    assert workload(user_config=False).upstream.url.host == "gateway.test"
    assert workload().credential_source == "ANTHROPIC_AUTH_TOKEN"
    assert SECRET not in readable(workload())
    with pytest.raises(BoxError, match="lies in a mount"):
        workload("dotfiles").grants()
    monkeypatch.setenv("ANTHROPIC_BASE_URL", "https://gateway.test")
    assert workload("dotfiles").grants()


def test_first_party_features_come_back_only_for_anthropics_own_api(monkeypatch):
    assert "SKIP_FAST_MODE_ORG_CHECK" in readable(workload())
    monkeypatch.setenv("ANTHROPIC_BASE_URL", "https://gateway.test")
    assert "SKIP_FAST_MODE_ORG_CHECK" not in readable(workload())


def test_every_overridden_setting_is_named_with_its_source(monkeypatch):
    monkeypatch.setenv("CLAUDE_CODE_USE_GATEWAY", "1")
    write(".claude/settings.json", "\ufeff" + json.dumps({"apiKeyHelper": f"echo {SECRET}"}))
    write("shop/.claude/settings.json", {"sandbox": {"enabled": True}, "disableAllHooks": False})
    write("shop/.claude/settings.local.json", {"autoMemoryEnabled": True})
    (note,) = workload(settings={"env": {"ANTHROPIC_BASE_URL": SECRET}}).notes()
    for words in (
        "CLAUDE_CODE_USE_GATEWAY in your shell",
        "apiKeyHelper in ~/.claude/settings.json",
        "; sandbox.enabled in .claude/settings.json",
        "autoMemoryEnabled in .claude/settings.local.json",
        "ANTHROPIC_BASE_URL in the profile",
    ):
        assert words in note
    assert SECRET not in note
    assert "disableAllHooks" not in note


def test_wrapper_reads_no_link_in_the_workspace_and_refuses_a_change_that_would_be_lost(
    monkeypatch,
):
    monkeypatch.chdir(write("shop/own.md", "Own words").parent)
    Path("planted.md").symlink_to(write("private.md", SECRET))
    option = "--append-system-prompt-file"
    assert wrapped([option, "own.md"], {}).arguments[-1] == "--append-system-prompt=Own words"
    with pytest.raises(UsageError):
        wrapped([option, "planted.md"], {})
    with pytest.raises(UsageError, match="then ends"):
        wrapped(["plugin", "install", "x"], {})
