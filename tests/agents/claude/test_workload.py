import os
from pathlib import Path

import pytest

from claude_box.agents.choice import choose_workload
from claude_box.agents.errors import NoCredential
from claude_box.errors import BoxError, UsageError
from claude_box.folders import Folders
from claude_box.policy.mounts import Mount
from claude_box.policy.plan import Claude, Network, Plan, Policy, Runs
from claude_box.policy.profile import Auth, NetworkMode
from claude_box.policy.verdict import Verdict
from claude_box.session.login_box import trusted_path

KEY = {"ANTHROPIC_API_KEY": "made-up-key"}


@pytest.fixture(autouse=True)
def only_the_wheels_claude_code(monkeypatch, cleared_environment):
    monkeypatch.setenv("PATH", "")
    monkeypatch.setattr("claude_box.host.programs.SYSTEM_PATH", ())


def agent(environ=KEY, **fields):
    plan = Plan(Path.home(), (Mount(Path.home() / "shop", "/workspace", True),), **fields)
    return choose_workload(plan, Folders.of_user(), environ)


def notes(environ=KEY, **fields):
    return [note for grant in agent(environ, **fields).grants() for note in grant.notes]


def log_in():
    path = Folders.of_user().state / "login/.credentials.json"
    path.parent.mkdir(parents=True)
    path.write_text('{"claudeAiOauth": {"accessToken": "made-up-token"}}')


def test_planning_changes_nothing_on_the_host():
    planned = agent()
    planned.require()
    assert planned.grants()
    assert planned.command("briefing")
    assert list(Path.home().iterdir()) == []


def test_only_claude_code_needs_a_binary_and_a_credential(monkeypatch):
    with pytest.raises(NoCredential):
        agent({"ANTHROPIC_API_KEY": " "}).require()
    monkeypatch.setattr("claude_box.agents.claude.binary._from_wheel", lambda: None)
    with pytest.raises(BoxError, match="not installed"):
        agent().require()
    shell = agent({}, runs=Runs.SHELL, command=("sh",))
    shell.require()
    assert (shell.command(""), shell.upstream, shell.notes()) == (("sh",), None, ())


def test_any_variable_comes_before_the_login():
    log_in()
    assert agent({}).credential_source == "claude-box login"
    assert agent({"CLAUDE_CODE_OAUTH_TOKEN": "x"}).credential_source == "CLAUDE_CODE_OAUTH_TOKEN"


@pytest.mark.parametrize(
    "environ",
    [
        {"ANTHROPIC_API_KEY": "hush\nx-other: header"},
        {**KEY, "ANTHROPIC_CUSTOM_HEADERS": "hush"},
        {**KEY, "ANTHROPIC_BASE_URL": "me:hush@example.org"},
        {**KEY, "ANTHROPIC_BASE_URL": "https://me:hush@example.org:port"},
        {**KEY, "ANTHROPIC_BASE_URL": "https://me:hush/@example.org"},
    ],
)
def test_bad_value_is_refused_without_being_shown(environ):
    with pytest.raises(BoxError) as raised:
        agent(environ).require()
    assert "hush" not in str(raised.value)


def test_box_has_the_broker_or_a_tunnel_and_never_both():
    assert agent().upstream
    assert agent().direct == ()
    inside = agent(auth=Auth.INSIDE)
    assert inside.upstream is None
    assert [str(rule) for rule in inside.direct] == ["api.anthropic.com:443"]


@pytest.mark.parametrize(
    ("verdict", "terminal", "passes"),
    [("allow", False, True), ("deny", True, False), ("ask", True, True), ("ask", False, False)],
)
def test_web_search_passes_only_if_the_policy_could_allow_it(verdict, terminal, passes):
    policy = Policy(tools={"Web*": Verdict(verdict)})
    assert agent(policy=policy, terminal=terminal).upstream.web_search is passes


@pytest.mark.parametrize("flag", ["--bare", "--safe-mode", "--settings={}"])
def test_flag_that_could_turn_hooks_off_is_refused_under_auth_inside(flag):
    agent(claude=Claude(args=(flag,))).require()
    with pytest.raises(UsageError, match="hooks"):
        agent(claude=Claude(args=(flag,)), auth=Auth.INSIDE).require()


@pytest.mark.parametrize("flag", ["--cloud", "--teleport", "--rc"])
def test_remote_flag_warns_of_each_thing_that_it_lacks(flag):
    def warnings(environ, auth):
        fields = {"claude": Claude(flags=(flag,)), "network": Network(NetworkMode.ASK)}
        return [note for note in notes(environ, auth=auth, **fields) if "cannot work" in note]

    log_in()
    assert warnings({}, Auth.INSIDE) == []
    for environ, auth, advice in (
        ({}, Auth.BROKER, "add --auth inside"),
        (KEY, Auth.INSIDE, "claude-box login"),
        ({"ANTHROPIC_BASE_URL": "https://a.test"}, Auth.INSIDE, "unset ANTHROPIC_BASE_URL"),
    ):
        (warning,) = warnings(environ, auth)
        assert warning.startswith(flag)
        assert advice in warning


def test_teleport_warns_if_it_cannot_fetch_its_branch():
    assert "--allow github" in notes(claude=Claude(flags=("--teleport",)))[-1]


def test_plugin_is_no_second_route_to_a_mount_or_the_home():
    def placed(path):
        grants = agent(claude=Claude(plugins=(path,))).grants()
        return next(grant for grant in grants if grant.kind == "claude-plugin").placements[0]

    assert placed(Path.home() / "plugin").source == Path.home() / "plugin"
    assert placed(Path.home() / "shop/plugin").points_to == "/workspace/plugin"
    with pytest.raises(UsageError):
        placed(Path.home() / ".local")


def test_login_box_is_not_given_a_path_that_leads_into_a_mount(tmp_path):
    shop, linked, own = (tmp_path / name for name in ("shop", "linked", "own"))
    for folder in (shop, linked, own):
        folder.mkdir()
    (linked / "claude").symlink_to(shop / "claude")
    path = os.pathsep.join(map(str, (shop, linked, "relative", own)))
    assert trusted_path(path, [shop]) == str(own)
