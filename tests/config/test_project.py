"""A project's settings: the order of the layers, trust by content, and saving."""

import os
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import settings as examples

from claude_box.cli.main import main
from claude_box.config.allowing import keep_allow
from claude_box.config.effects import Stake, effects_of
from claude_box.config.items import items_of, read_word, without
from claude_box.config.profiles import Profiles
from claude_box.errors import UsageError
from claude_box.folders import Folders
from claude_box.launch.planning import make_plan
from claude_box.policy.profile import Profile
from tests.support.arguments import parse_request
from tests.support.strategies import profiles


@pytest.fixture
def project(monkeypatch):
    folder = Path.home() / "code/shop"
    for each in (folder / "docs", folder.parent / "shared", Folders.of_user().profiles):
        each.mkdir(parents=True)
    monkeypatch.chdir(folder)
    return folder


def plan(*arguments):
    return make_plan(parse_request(list(arguments)), Folders.of_user(), os.environ, terminal=False)


def hosts(*arguments):
    return [rule.host for rule in plan(*arguments).network.allow]


def own(name, text):
    (Folders.of_user().profiles / f"{name}.yaml").write_text(text)


def trusted(text):
    Path(".claude-box.yaml").write_text(text)
    assert main(["trust", "--yes"]) == 0


def test_the_layers_apply_in_order_and_only_without_a_profile(project):
    own("default", "network: {allow: [a.test]}\nclaude: {model: a}\nlimits: {pids: 11}")
    assert plan().notes == ()
    trusted("network: {allow: [b.test]}\nclaude: {model: b}\nlimits: {pids: 22}")
    assert main(["project", "save", "--private", "--allow", "c.test", "--model", "c"]) == 0
    assert hosts("--allow", "d.test") == ["a.test", "b.test", "c.test", "d.test"]
    assert (plan().limits.pids, plan().claude.model) == (22, "c")
    assert plan("--model", "d").claude.model == "d"
    assert plan().notes == ("settings from .claude-box.yaml and what you saved for this folder",)
    assert hosts("--profile", "default") == hosts("../shared") == ["a.test"]


def test_a_host_that_is_kept_opens_for_that_project_alone(project):
    file = keep_allow(Folders.of_user(), "default", project, "a.test")
    assert "version: 1" in file.read_text() and os.listdir(project) == ["docs"]
    assert (hosts(), hosts("../shared")) == (["a.test"], [])


@pytest.mark.parametrize("text", ["network: {allow: [a.test]}", "{{{", "extends: /dev/zero"])
def test_an_untrusted_file_is_mentioned_and_ignored(project, text):
    Path(".claude-box.yaml").write_text(text)
    assert main(["trust"]) == 2  # There is no terminal to ask on.
    [note] = plan().notes
    assert hosts() == [] and "not trusted" in note and "claude-box trust" in note


def swap_for_link(project):
    (project / "docs").rmdir()
    (project / "docs").symlink_to(project.parent / "shared")


@pytest.mark.parametrize(
    "change",
    [
        lambda project: (project / ".claude-box.yaml").write_text("network: {allow: [b.test]}"),
        lambda project: (project / ".claude-box.yaml").unlink(),
        lambda project: (project / "base.yaml").write_text("extends: team\nssh_agent: true"),
        lambda project: (project / "base.yaml").unlink(),
        lambda project: own("team", "network: {allow: [a.test, b.test]}"),
        lambda project: (project / "ca.pem").write_text("another"),
        swap_for_link,
    ],
)
def test_trust_ends_when_the_file_or_anything_that_it_names_changes(project, change):
    own("team", "network: {allow: [a.test]}")
    Path("base.yaml").write_text("extends: team")
    Path("ca.pem").write_text("one")
    trusted("extends: ./base.yaml\nmounts: [docs]\nnetwork: {ca_file: ca.pem}")
    assert hosts() == ["a.test"]
    change(project)
    [note] = plan().notes
    assert hosts() == [] and len(plan().mounts) == 1 and "since you trusted it" in note


def test_trust_is_for_one_folder_and_can_be_revoked(project):
    trusted("network: {allow: [a.test]}")
    Path("../shared/.claude-box.yaml").write_text("network: {allow: [a.test]}")
    assert (hosts(), hosts("../shared")) == (["a.test"], [])
    assert main(["trust", "--revoke"]) == 0 and hosts() == []


def test_no_file_in_a_project_can_name_what_runs_on_the_host(project, capsys):
    Path("base.yaml").write_text("notify: ./tell")
    own("default", "notify: mine")
    for text in ("notify: ./tell", "extends: ./base.yaml"):
        Path(".claude-box.yaml").write_text(text)
        assert main(["trust", "--yes"]) == 2
        assert "notify runs a program on the host" in capsys.readouterr().err
    for mode in ("--rw-workspace", "--ro-workspace"):
        with pytest.raises(UsageError, match="runs a program on the host"):
            plan("--profile", "./base.yaml", mode)
    trusted("extends: default")
    assert plan().notify == "mine"


@pytest.mark.parametrize(
    ("make", "problem"),
    [
        (lambda file: file.write_text("workspace: ../shared"), "workspace.path cannot be set"),
        (lambda file: file.symlink_to("docs"), "is a symlink"),
        (os.mkfifo, "not a regular file"),
        (lambda file: file.write_text("#" * 300_000), "at most 256 KiB"),
    ],
)
def test_a_file_that_cannot_be_trusted_says_why(project, capsys, make, problem):
    make(project / ".claude-box.yaml")
    assert main(["trust", "--yes"]) == 2
    assert problem in capsys.readouterr().err and hosts() == []


def test_the_review_names_what_is_taken_from_the_host_as_plain_text(project, capsys, monkeypatch):
    monkeypatch.setenv("TOKEN", "made-up")
    Path("base.yaml").write_text("ssh_agent: true\nmounts: [{path: docs, mode: rw}]")
    swap_for_link(project)
    trusted('\ufeffextends: ./base.yaml\r\nenv: {TOKEN: null, A: "\\e[2J"}  # \u202e\r\n')
    shown = capsys.readouterr().out
    taken = shown.partition("Takes from this machine:")[2].partition("Restricts")[0]
    assert "your $TOKEN" in taken and "ssh agent" in taken
    assert "~/code/shared (by the link ~/code/shop/docs), to read and WRITE" in taken
    assert "made-up" not in shown and shown.replace("\n", "").isprintable()


def test_a_saved_file_holds_in_another_checkout_and_keeps_its_comments(project, capsys):
    trusted("# Ours.\nmounts:\n  - path: docs  # The manual.\n")
    assert main(["project", "save", "--ro", "../shared", "--allow", "a.test", "--env", "A=b"]) == 0
    assert "Do not commit it if that is a secret" in capsys.readouterr().err
    text = Path(".claude-box.yaml").read_text()
    assert "docs  # The manual." in text and str(Path.home()) not in text and "~" not in text
    assert hosts() == ["a.test"]
    moved = project.parent.rename(Path.home() / "elsewhere")
    assert main(["trust", "--yes"]) == 0
    assert [m.source for m in plan().mounts[1:]] == [moved / "shop/docs", moved / "shared"]
    assert main(["project", "save", "--without", "network.allow=a.test"]) == 0
    assert hosts() == []


def test_saving_does_not_trust_what_was_not_seen(project):
    Path(".claude-box.yaml").write_text("ssh_agent: true\n")
    assert main(["project", "save", "--allow", "a.test"]) == 2
    assert not plan().ssh_agent and Path(".claude-box.yaml").read_text() == "ssh_agent: true\n"


def test_a_profile_that_names_another_workspace_says_so(project):
    own("other", "workspace: ~/code/shared")
    own("here", "workspace: ~/code/shop")
    assert "the workspace is ~/code/shared, not this folder" in plan("--profile", "other").notes[0]
    assert plan("--profile", "here").notes == plan("--profile", "other", ".").notes == ()


def test_a_word_that_takes_nothing_out_is_refused(project):
    own("mine", "network: {allow: [a.test, b.test]}")
    assert hosts("--profile", "mine", "--without", "network.allow=a.test") == ["b.test"]
    with pytest.raises(UsageError, match=r"did you mean network\.allow=a\.test"):
        plan("--profile", "mine", "--without", "network.allow=a.tset")


@examples(max_examples=30)
@given(profiles)
def test_every_item_is_described_and_can_be_taken_out(profile):
    words = [item.word for item in items_of(profile)]
    assert without(profile, map(read_word, words)) == Profile(description=profile.description)
    assert len([each for each in effects_of(profile) if each.text.isprintable()]) == len(words)


def test_the_review_profile_widens_nothing():
    effects = effects_of(Profiles(Folders.of_user()).load("review"))
    assert {each.stake for each in effects} == {Stake.OTHER}


def test_the_review_shows_where_an_injected_file_really_is(project, capsys):
    (Path.home() / "private.env").write_text("KEY=made-up\n")
    Path(".env").symlink_to(Path.home() / "private.env")
    trusted("inject: [{name: KEY, hosts: [a.test], from: .env}]")
    assert "~/private.env" in capsys.readouterr().out.partition("Takes from this machine:")[2]
    Path(".env").unlink()
    assert "since you trusted it" in plan().notes[0]
    by_command = "inject: [{name: KEY, hosts: [a.test], from: {command: [x]}}]"
    Path(".claude-box.yaml").write_text(by_command)
    assert main(["trust", "--yes"]) == 2
    assert "inject runs a program on the host" in capsys.readouterr().err
