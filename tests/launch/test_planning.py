"""From arguments to a plan."""

import os
from pathlib import Path

import pytest

from claude_box.errors import UsageError
from claude_box.folders import Folders
from claude_box.launch.mounts import MountCollision
from claude_box.launch.planning import make_plan
from claude_box.policy.mounts import Mount
from claude_box.policy.plan import PROXY_PORT, Limits
from claude_box.policy.profile import NetworkMode
from claude_box.policy.verdict import Verdict
from tests.support.arguments import parse_request


@pytest.fixture(autouse=True)
def home(cleared_environment, monkeypatch):
    for name in ("shop", "docs", "office/utils", "personal/utils"):
        (Path.home() / name).mkdir(parents=True)
    monkeypatch.chdir(Path.home() / "shop")
    return Path.home()


def plan(*words, terminal=False):
    request = parse_request([str(word) for word in words])
    return make_plan(request, Folders.of_user(), os.environ, terminal=terminal)


def refusal(*words):
    with pytest.raises(UsageError) as refused:
        plan(*words)
    return str(refused.value)


def profile(text, folder=None):
    file = (folder or Path.home()) / "profile.yaml"
    file.write_text(text)
    return "--profile", file


def test_by_default_the_current_directory_is_writable_and_no_host_is_allowed(home):
    made = plan()
    assert made.mounts == (Mount(home / "shop", "/workspace", True),)
    assert (made.network.allow, made.limits, made.notes) == ((), Limits(4 << 30, 2048, None), ())


def test_two_mounts_with_one_basename_are_refused_with_both_paths_until_one_is_named():
    with pytest.raises(MountCollision) as collision:
        plan("--ro", "~/office/utils", "--ro", "~/personal/utils")
    assert collision.value.lines == (
        "two directories would both be mounted at /mnt/utils",
        "  ~/office/utils",
        "  ~/personal/utils",
        "Name one of them: --ro mine=~/personal/utils",
    )
    named = plan("--ro", "~/office/utils", "--ro", "mine=~/personal/utils")
    assert [mount.target for mount in named.mounts[1:]] == ["/mnt/utils", "/mnt/mine"]


@pytest.mark.parametrize("flag", [(), ("--ro",)])
@pytest.mark.parametrize(
    ("path", "reason"),
    [
        ("/", "the whole file system"),
        ("~", "your home directory"),
        ("~/..", "a parent of your home"),
        ("/proc/self", "lead out of any box"),
        ("/sys/kernel", "lead out of any box"),
        ("/dev", "lead out of any box"),
        ("~/.config/claude-box", "its own files"),
        ("~/.local/state/claude-box/sessions", "its own files"),
        ("~/missing", "no such directory"),
        ("/etc/passwd", "not a directory"),
    ],
)
def test_an_unsafe_or_missing_directory_is_refused_also_behind_a_symlink(home, flag, path, reason):
    Folders.of_user().sessions.mkdir(parents=True)
    Folders.of_user().config.mkdir(parents=True)
    (home / "link").symlink_to(os.path.expanduser(path))
    assert reason in refusal(*flag, path)
    assert reason in refusal(*flag, home / "link")


def test_a_mount_keeps_the_name_that_it_was_given_by(home):
    (home / "a b:c,'é").symlink_to("docs")
    assert plan("--ro", "~/a b:c,'é").mounts[1] == Mount(
        home / "docs", "/mnt/a b:c,'é", False, home / "a b:c,'é"
    )


def test_a_deleted_current_directory_is_a_message(home):
    (home / "shop").rmdir()
    assert "no longer exists" in refusal()


def test_a_link_that_a_box_could_plant_cannot_redirect_a_profiles_mount(home):
    words = profile("mounts: [shop/vendor]")
    (home / "shop/vendor").mkdir()
    assert plan(*words).mounts[1].source == home / "shop/vendor"
    (home / "shop/vendor").rmdir()
    (home / "shop/vendor").symlink_to(home / "personal")
    assert "a link that a box can change" in refusal(*words)
    assert "it leads to ~/personal" in plan("--ro", "vendor").notes[0]


def test_flags_override_single_values_and_add_to_lists(home):
    words = profile("mounts: [docs]\nlimits: {pids: 5, memory: 1g}\nnetwork: {allow: a.test}")
    made = plan(*words, "--pids", "none", "--allow", "B.test.", "--rw", "notes=~/docs")
    assert made.limits == Limits(1 << 30, None, None)
    assert list(map(str, made.network.allow)) == ["a.test", "b.test"]
    assert made.mounts[1:] == (Mount(home / "docs", "/mnt/notes", True),)


def test_one_directory_given_in_both_modes_is_refused():
    assert "both read-only and writable" in refusal("--ro", "~/docs", "--rw", "~/docs")


def test_review_makes_every_mount_read_only_denies_web_tools_and_never_asks():
    made = plan("--profile", "review", ".", "~/docs", terminal=True)
    assert [mount.writable for mount in made.mounts] == [False, False]
    assert made.network.mode is NetworkMode.ALLOWLIST
    assert made.policy.tools == {"WebSearch": Verdict.DENY, "WebFetch": Verdict.DENY}
    assert "/mnt/docs is read-only" in made.notes[0]


@pytest.mark.parametrize(
    ("words", "at_hand", "terminal", "mode"),
    [
        ([], True, True, "ask"),
        ([], False, False, "allowlist"),
        (["-p", "hi"], True, False, "allowlist"),
        (["-p", "hi", "--ask"], True, False, "ask"),
        (["--no-ask"], True, True, "allowlist"),
        (["--detach"], False, True, "ask"),
        (["--detach", "--shell"], False, True, "ask"),
        (["--detach", "--exec", "true"], True, False, "allowlist"),
    ],
)
def test_interactive_runs_ask_and_headless_ones_deny(words, at_hand, terminal, mode):
    made = plan(*words, terminal=at_hand)
    assert (made.terminal, made.network.mode) == (terminal, mode)


def test_a_profiles_prompt_opens_an_interactive_run_and_leaves_print_to_stdin():
    words = profile("claude: {prompt: Fix it}")
    assert (plan(*words).claude.prompt, plan(*words, "-p").claude.prompt) == ("Fix it", None)


def test_a_group_becomes_rules_that_remember_it():
    network = plan("--allow", "github", "--deny", "anthropic-auth").network
    assert {"github.com", "github.com:22"} <= set(map(str, network.allow))
    assert {rule.origin for rule in network.allow} == {"group github"}
    assert "platform.claude.com:443" in map(str, network.deny)


def test_only_named_variables_enter_the_plan(monkeypatch):
    monkeypatch.setenv("KEPT", "1")
    monkeypatch.setenv("OTHER", "2")
    made = plan("--env", "KEPT", "--env", "SET=a=b", "--env", "UNSET")
    assert made.env == {"KEPT": "1", "SET": "a=b"}
    assert made.notes == ("UNSET is not set on the host, so the box does not get it",)


def test_a_profile_in_a_writable_mount_gets_a_warning(home):
    words = profile("limits: {pids: 5}", home / "shop")
    assert "is in a writable mount" in plan(*words).notes[0]
    assert plan(*words, "--ro-workspace").notes == ()
    assert "is in a writable mount" in plan(*profile("extends: shop/profile.yaml")).notes[0]


@pytest.mark.parametrize(
    ("words", "reason"),
    [
        (["--env", "ANTHROPIC_API_KEY"], "--auth inside"),
        (["--host-port", PROXY_PORT], "claude-box's own"),
        (["--host-port", 80, "--publish", 80], "in a circle"),
        (["--ca-file", "missing.pem"], "no such CA file"),
        (["--toolchain", "missing"], "no such directory"),
        (["--toolchain", "~"], "your home directory"),
        (["--toolchain", "."], "overlaps a mount"),
        (["--toolchain", "~/office", "~/office/utils"], "overlaps a mount"),
        (["--engine", "bubblewrap", "--image", "debian"], "runs no image"),
    ],
)
def test_what_cannot_hold_is_refused_and_never_ignored(words, reason):
    assert reason in refusal(*words)


@pytest.mark.parametrize("saved", ["--effort=high", "--effort, high"])
def test_a_flag_of_claude_codes_overrides_the_one_that_a_profile_keeps(saved):
    words = profile(f"claude: {{args: [{saved}, --name, shop, --append-system-prompt=a]}}")
    assert "high" in " ".join(plan(*words).claude.args)
    claude = plan(*words, "--effort", "low", "--append-system-prompt", "b", "--", "-x").claude
    assert claude.flags == ("--effort=low", "--append-system-prompt=b")
    assert claude.args == ("--name", "shop", "--append-system-prompt=a", "-x")


def test_a_writable_workspace_that_review_overrules_gets_a_warning():
    made = plan("--profile", "review", "--rw-workspace")
    assert not made.workspace.writable and "--no-read-only" in made.notes[0]
    assert plan("--profile", "review", "--no-read-only").workspace.writable


def test_the_hosts_proxy_is_not_passed_on_over_the_gateways(monkeypatch):
    monkeypatch.setenv("https_proxy", "http://ann:made-up@proxy.test:3128")
    made = plan("--env", "https_proxy", "--env", "ALL_PROXY=socks5h://127.0.0.1:24680")
    assert made.env == {"ALL_PROXY": "socks5h://127.0.0.1:24680"}
    assert "its gateway follows that" in made.notes[0]


def test_the_users_node_options_are_passed_unchanged():
    options = plan("--env", "NODE_OPTIONS=--no-warnings").env["NODE_OPTIONS"]
    assert options == "--require=/opt/claude-box/node_fetch.cjs --no-warnings"


def test_allowing_localhost_says_what_reaches_the_host():
    assert "use --host-port 5432" in plan("--allow", "localhost:5432").notes[0]
    assert plan("--allow", "localhost:5432", "--host-port", 5432).notes == ()


def test_a_ca_file_in_a_writable_mount_gets_a_warning_however_it_is_named(home, monkeypatch):
    (home / "shop/ca.pem").touch()
    assert "is in a writable mount" in plan("--ca-file", "ca.pem").notes[0]
    monkeypatch.setenv("NODE_EXTRA_CA_CERTS", "ca.pem")
    assert "is in a writable mount" in plan().notes[0]
    assert plan("--ro-workspace").notes == ()


def test_protecting_a_profile_ends_the_warning_unless_a_link_in_the_mount_leads_to_it(home):
    words = profile("limits: {pids: 5}", home / "shop")
    assert plan(*words, "--protect", "profile.yaml").notes == ()
    assert plan(*words, "--protect", "other.yaml").notes != ()
    (home / "shop/link.yaml").symlink_to("profile.yaml")
    assert plan("--profile", "link.yaml", "--protect", "*.yaml").notes != ()
