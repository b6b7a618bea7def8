"""Each edit gives the plan that the key promises, and a command line that gives it again."""

import os
import subprocess
from dataclasses import replace
from pathlib import Path

import pytest

from claude_box.config.command_line import command_line
from claude_box.config.project import Project
from claude_box.errors import UsageError
from claude_box.folders import Folders
from claude_box.guards.survey import survey
from claude_box.launch.planning import make_plan
from claude_box.ui.launcher.draft import Draft
from claude_box.ui.launcher.preflight.report import Secret
from tests.support.arguments import parse_request
from tests.support.launcher import DOTENV

MOUNTS = "mounts: [{path: ~/reference, mode: ro}, {path: ~/notes, mode: rw}]\n"


def draft_of(*arguments):
    return Draft.of(parse_request(list(map(str, arguments))), Folders.of_user(), Path.cwd())


def plan_of(request):
    return make_plan(request, Folders.of_user(), os.environ, terminal=True)


def modes(draft):
    return {mount.target: mount.writable for mount in plan_of(draft.request).mounts}


def secrets(draft):
    found = survey(plan_of(draft.request), Folders.of_user())
    return {f.path: Secret(f.path, f.kind, found.treatment(f)) for f in found.scan.findings}


def states(draft):
    return {path: secret.treatment for path, secret in secrets(draft).items()}


@pytest.fixture
def profile(shop, one_machine):
    return lambda text: one_machine.write(".config/claude-box/profiles/mine.yaml", text)


def test_a_profiles_mount_can_be_flipped_and_renamed(profile, one_machine):
    one_machine.folder("reference")
    profile("mounts: [{path: ~/reference, mode: ro}]")
    draft = draft_of("--profile", "mine")
    draft = draft.toggling(draft.entries[1])
    draft = draft.renaming(draft.entries[1], "docs")
    assert modes(draft) == {"/workspace": True, "/mnt/docs": True}
    assert [entry.target for entry in draft.entries] == ["/workspace", "/mnt/docs"]


@pytest.mark.parametrize(
    ("text", "flags"),
    [
        ("network: {allow: [a.test]}", ()),
        ("extends: governed\npaths: [{path: src, access: read}]", ("--ro", "~/notes")),
        ("extends: team\nlimits: {pids: 99}", ("--rw", "docs=~/reference")),
        ("claude: {prompt: Hello, args: [--effort, low]}", ("-p", "--effort=high")),
        ("engine: podman\nimage: mine", ("--engine", "bubblewrap")),
        ("claude: {settings: {theme: dark}}", ()),
    ],
)
def test_removing_a_profiles_mount_changes_nothing_else(profile, one_machine, text, flags):
    reference, _ = map(one_machine.folder, ("reference", "notes"))
    one_machine.write(".config/claude-box/profiles/team.yaml", MOUNTS)
    profile(MOUNTS + text)
    draft = draft_of("--profile", "mine", *flags)
    before = plan_of(draft.request)
    entry = next(each for each in draft.entries if each.mount.path == reference)
    draft = draft.removing(entry)
    mounts = tuple(mount for mount in before.mounts if mount.source != reference)
    assert len(mounts) == 2
    for request in (draft.request, parse_request(command_line(draft.request))):
        assert plan_of(request) == replace(before, mounts=mounts)


def test_what_a_profile_brings_can_be_taken_out_and_put_back(profile):
    profile("extends: review\nclaude: {model: opus}\nnetwork: {allow: [a.test, b.test]}")
    first = draft_of("--profile", "mine")
    draft = first.with_value("model", None).with_entries("allow", ["b.test", "c.test"])
    plan = plan_of(parse_request(command_line(draft.request)))
    assert plan.claude.model is None
    assert [rule.host for rule in plan.network.allow] == ["b.test", "c.test"]
    assert draft.with_value("model", "opus").with_entries("allow", ["a.test", "b.test"]) == first


def test_another_workspace_brings_its_own_settings_and_not_the_last_ones(shop, one_machine):
    Project(Folders.of_user(), shop).add_allow("a.test")
    draft = draft_of()
    assert draft.profile.allow == ("a.test",)
    assert draft.with_workspace(one_machine.folder("other")).profile.allow == ()


def test_a_read_only_profile_is_not_reopened(shop):
    draft = draft_of("--profile", "review")
    with pytest.raises(UsageError, match="read-only under this profile"):
        draft.toggling(draft.entries[0])


def test_a_profiles_workspace_comes_before_the_current_directory(profile, one_machine):
    other = one_machine.folder("other")
    profile("workspace: {path: ~/other}")
    assert plan_of(draft_of("--profile", "mine").request).workspace.source == other


@pytest.mark.parametrize(
    ("text", "order"),
    [
        ("{}", ["hidden", "shown", "watched"]),
        ("secrets: show", ["shown", "watched", "hidden"]),
        ("secrets: watch", ["watched", "hidden", "shown"]),
        ("paths: [{path: '.env*', label: secret}]", ["watched", "hidden", "watched"]),
    ],
)
def test_cycling_starts_from_what_the_profile_gives(profile, text, order):
    profile(text)
    draft, seen = draft_of("--profile", "mine"), []
    for _ in range(4):
        secret = secrets(draft)["/workspace/.env"]
        seen.append(secret.treatment)
        draft = draft.cycling(secret)
    assert seen == [*order, order[0]]


def test_cycling_one_file_leaves_those_that_its_name_would_match(shop, one_machine):
    for folder in ("[ab]", "a", "*"):
        one_machine.write(shop / folder / ".env", DOTENV)
    draft = draft_of()
    for path in ("/workspace/[ab]/.env", "/workspace/*/.env"):
        draft = draft.cycling(secrets(draft)[path])
    shown = [path for path, state in states(draft).items() if state == "shown"]
    assert sorted(shown) == ["/workspace/*/.env", "/workspace/[ab]/.env"]


def test_a_full_cycle_leaves_no_flag(shop):
    first = draft = draft_of()
    for _ in range(3):
        draft = draft.cycling(secrets(first)["/workspace/.env"])
    assert draft == first


def test_a_secret_that_was_shown_is_not_shown_in_the_next_directory(shop, one_machine):
    other = one_machine.folder("other", {".env": DOTENV})
    old, new = (one_machine.folder(f"{each}/utils", {".env": DOTENV}) for each in "ab")
    draft = draft_of("--ro", old)
    for secret in secrets(draft).values():
        draft = draft.cycling(secret)
    assert set(states(draft).values()) == {"shown"}
    draft = draft.with_workspace(other).removing(draft.entries[1]).adding(new)
    assert states(draft) == {"/workspace/.env": "hidden", "/mnt/utils/.env": "hidden"}


def test_a_renamed_mount_keeps_its_rules(shop, one_machine):
    utils = one_machine.folder("utils", {".env": DOTENV})
    draft = draft_of("--secrets", "show", "--ro", utils, "--hide", "/mnt/utils/.env")
    assert states(draft.renaming(draft.entries[1], "tools"))["/mnt/tools/.env"] == "hidden"


@pytest.mark.parametrize("name", ["it's $HOME", "a=b, c", "\x1b[2J\n'\\f", os.fsdecode(b"caf\xe9")])
def test_a_shell_turns_the_command_line_into_the_same_plan(shop, one_machine, name):
    draft = draft_of("--model", "opus").adding(one_machine.folder(name))
    script = draft.command().replace("claude-box", r"printf '%s\0'", 1)
    assert script.isprintable()
    words = subprocess.run(["bash", "-c", script], capture_output=True, check=True).stdout
    again = parse_request([os.fsdecode(word) for word in words.split(b"\0")[:-1]])
    assert plan_of(again) == plan_of(draft.request)
