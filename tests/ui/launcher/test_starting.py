"""How the launcher starts, and its dialogs for profiles, a project's settings and setup."""

import json
import os
import subprocess
import uuid
from pathlib import Path

import pytest

from claude_box.agents.claude.conversations import conversations_folder
from claude_box.config.profiles import Profiles
from claude_box.errors import BoxError
from claude_box.folders import Folders
from claude_box.launch import setup
from claude_box.launch.last_launch import remember_launch
from claude_box.launch.planning import make_plan
from claude_box.policy.choice import Choice
from claude_box.policy.profile import Profile
from claude_box.session import daemon
from claude_box.ui.launcher.dialogs.finder import matching
from claude_box.ui.launcher.places import Place, is_project
from claude_box.ui.launcher.preflight import client
from claude_box.ui.launcher.preflight.report import Report, Stage
from claude_box.ui.launcher.starting import first_draft
from tests.support.arguments import parse_request
from tests.support.launcher import launching


def plan_of(request):
    return make_plan(request, Folders.of_user(), os.environ, terminal=True)


def launched(*arguments):
    request = parse_request(list(map(str, arguments)))
    remember_launch(request, plan_of(request), Folders.of_user())


@pytest.fixture(autouse=True)
def plans_only(monkeypatch):
    """These tests are about the request, so no box is probed."""

    async def reports(request, folders):
        yield Report(
            Stage.DONE,
            plan=plan_of(request) if request.overrides.workspace != Path.home() else None,
        )

    monkeypatch.setattr(client, "reports", reports)


def test_the_last_launch_comes_back_without_what_was_for_one_run(shop, one_machine):
    flags = "--profile review --allow a.test --memory 1g --hide x --env A --env B=made-up"
    launched(*flags.split(), "--prompt", "hi", "--label", "one", "-c")
    launched("--exec", "true", "--allow", "script.test")
    draft, origin = first_draft(Folders.of_user(), shop)
    assert draft.request == parse_request([*flags.split()[:-2], str(shop)])
    assert "without the value of B" in origin
    assert "made-up" not in next(one_machine.state.rglob("last-launch.json")).read_text()


def test_a_mount_that_became_a_link_is_not_mounted_again(shop, one_machine):
    docs = one_machine.folder("shop/docs")
    launched("--ro", docs)
    assert len(first_draft(Folders.of_user(), shop)[0].entries) == 2
    docs.rmdir()
    docs.symlink_to(one_machine.folder("private"))
    draft, origin = first_draft(Folders.of_user(), shop)
    assert len(draft.entries) == 1 and "leads somewhere else" in origin


def test_a_folder_of_repositories_is_not_a_project(shop, one_machine):
    one_machine.folder("code/api/.git")
    one_machine.folder("code/api/src")
    verdicts = {"": False, "code": False, "code/api": True, "code/api/src": True, "shop": True}
    for name, verdict in verdicts.items():
        assert is_project(one_machine.home / name, Folders.of_user()) is verdict, name


def test_the_closest_match_comes_first():
    found = [Place("recent", name) for name in ("~/s/h/o/p", "~/workshop", "~/[x]", "~/Shop")]
    assert [each.name for each in matching("shop", found)] == ["~/Shop", "~/workshop", "~/s/h/o/p"]
    assert matching("[] ^", found) == [] and matching("[]", found) == [found[2]]


async def test_from_the_home_one_list_finds_projects_and_profiles(shop, one_machine, monkeypatch):
    launched("--model", "opus")
    one_machine.folder("code/billing/.git")
    monkeypatch.chdir(one_machine.home)
    async with launching(bare=True) as user:
        await user.see("~/code/billing", "repository")
        await user.see("~/shop", "recent")
        await user.press("escape")
        await user.see("claude-box › sessions")
        await user.press("n")
        await user.see("governed", "profile")
        await user.fill_in(None, "revw")
        await user.see("The project for review")
        await user.fill_in(None, "blng")
        await user.see("$ claude-box --profile review ~/code/billing")
        await user.fill_in("f", "shop")
        await user.see("As last launched")
        assert user.command == "claude-box --model opus ~/shop"
        await user.click("Press N")
        await user.until(lambda: "opus" not in user.command)
        assert user.command == "claude-box ~/shop"


@pytest.mark.box
async def test_a_new_session_does_not_keep_the_last_resume(shop, model, monkeypatch):
    for name, value in model.env.items():
        monkeypatch.setenv(name, str(value))
    async with launching("--detach", "-c", "--prompt", "hi", "--label", "one", "--pids=99") as user:
        await user.press("enter")
        await user.see("claude-box › sessions")
        await user.press("n")
        await user.see("$ claude-box --pids 99 --detach ~/shop")
    assert first_draft(Folders.of_user(), shop)[0].command() == "claude-box --pids 99 ~/shop"


async def test_a_running_conversation_is_not_opened_unasked(shop, one_machine, stage, monkeypatch):
    started, name = [], str(uuid.UUID(int=7))

    def launch(plan, folders, **options):
        started.append(plan.claude.flags)
        raise BoxError("that will do")

    monkeypatch.setattr(daemon, "launch", launch)
    said = json.dumps({"type": "user", "message": {"content": "add retries"}})
    one_machine.write(conversations_folder(Folders.of_user(), shop) / f"{name}.jsonl", said)
    (stage.folders.running / "aaaaaa").mkdir(parents=True, exist_ok=True)
    stage.session("aaaaaa", workspace=str(shop), conversation=name, command="claude")
    async with launching("-c") as user:
        await user.press("enter")
        await user.see("running session aaaaaa")
        await user.press("enter")
        await user.see("that will do")
    assert started == [("--continue", "--fork-session")]


async def test_a_long_file_is_trusted_only_after_its_end_was_in_view(shop, one_machine):
    text = "network: {allow: [a.test]}\n" + "#\n" * 20
    one_machine.write(shop / ".claude-box.yaml", text)
    async with launching(size=(100, 24)) as user:
        await user.see("not trusted")
        await user.press("T")
        await user.see("can reach a.test")
        await user.press("y")
        await user.see("more to read")
        one_machine.write(shop / ".claude-box.yaml", "ssh_agent: true")
        await user.press("y")
        await user.see("has changed")  # What was shown is what was trusted.
        one_machine.write(shop / ".claude-box.yaml", text)
        assert plan_of(user.launcher.draft.request).network.allow


async def test_the_github_login_is_lent_from_the_settings(shop):
    subprocess.run(["git", "init", "-q", shop], check=True)
    remote = ["git", "-C", shop, "remote", "add", "origin", "git@github.com:acme/shop.git"]
    subprocess.run(remote, check=True)
    async with launching() as user:
        await user.press("H")
        await user.see("the box has no login")
        await user.press("down", "down", "enter")
        await user.see("your GitHub login, to push")
        assert parse_request(user.command.split()[1:]).overrides.github == "push"


async def test_settings_are_saved_for_the_project_and_left_out_again(shop):
    async with launching("--allow", "a.test", "--ssh-agent") as user:
        await user.press("S")
        await user.see("For everyone")
        await user.press("down", "enter")
        await user.see("settings from .claude-box.yaml")
        assert user.command == "claude-box ~/shop"
        await user.press("b")
        await user.see("your ssh agent")
        await user.press("space", "enter")
        await user.see("$ claude-box --without ssh_agent")
        await user.press("s", *"new", "enter")  # Typing replaces the suggested name.
        await user.see("$ claude-box --profile new")
    saved = Profiles(Folders.of_user()).load("new")
    assert (saved.allow, saved.ssh_agent) == (("a.test",), None)
    assert "ssh_agent" in (shop / ".claude-box.yaml").read_text()


async def test_a_profile_is_copied_edited_renamed_and_deleted(shop, monkeypatch):
    monkeypatch.setenv("EDITOR", "sed -i s/WebFetch/Bash/")
    async with launching("--profile", "review") as user:
        monkeypatch.setattr(user.app, "lend_terminal", lambda work, _: work())
        await user.press("p")
        await user.see("policy.tools.WebFetch: deny")
        await user.press("c", "enter")
        await user.see("profiles/review-copy.yaml")
        await user.press("e")
        await user.see("policy.tools.Bash: deny")
        await user.press("enter", "p")
        await user.see("profiles/review-copy.yaml")
        await user.press("n", "x", "enter")
        await user.see("profiles/x.yaml")
        assert user.command == "claude-box --profile x ~/shop"
        await user.press("d", "y")
        await user.until(lambda: user.command == "claude-box ~/shop")


async def test_long_text_stays_in_view_and_a_prompt_has_lines(shop):
    async with launching(size=(80, 24)) as user:
        await user.press("m")
        await user.type("x" * 100 + "END")
        await user.see("xxEND")
        await user.press("escape", "t")
        await user.type("one " * 30 + "\ntwo")
        await user.press("ctrl+j", "q")
        await user.see("two")
        await user.press("enter")
        assert user.launcher.draft.flags.prompt == "one " * 30 + "\ntwo\nq"


async def test_setup_is_offered_once(shop, monkeypatch):
    choice = Choice("Hooks", "guard.sh", (), False, Profile(model="a"), Profile(model="b"))
    monkeypatch.setattr(setup, "SOURCES", (lambda *_: [choice],))
    async with launching() as user:
        await user.see("SETUP", "Press U")
    async with launching() as user:
        await user.press("U")
        await user.see("off", "Hooks: guard.sh")
        assert not user.launcher.panes.summary.open_choices
        await user.press("space", "enter")
        await user.see("Model a")
