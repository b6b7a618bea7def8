"""Finding, extending and saving profiles."""

import os
from dataclasses import replace
from pathlib import Path

import pytest

from claude_box.config.profiles import Profiles
from claude_box.errors import UsageError
from claude_box.folders import Folders
from claude_box.policy.profile import MountRequest, Profile
from claude_box.policy.request import Request
from claude_box.policy.verdict import Verdict


@pytest.fixture
def profiles():
    folders = Folders.of_user()
    folders.profiles.mkdir(parents=True)
    return Profiles(folders)


@pytest.fixture
def own(profiles):
    def write(name, text):
        file = profiles.folders.profiles / f"{name}.yaml"
        file.write_bytes(text.encode())
        return file

    return write


def test_the_built_in_default_sets_nothing_so_a_launch_need_not_read_it(profiles):
    assert replace(profiles.load("default"), description=None) == profiles.for_launch("default")[0]


def test_a_users_default_applies_to_every_launch(profiles, own):
    own("default", "limits: {pids: 7}")
    assert profiles.for_launch("default")[0].pids == 7


def test_governed_is_dev_with_a_floor_after_untrusted_input(profiles, own):
    own("dev", "extends: dev\nnetwork: {allow: a.test}")
    governed = profiles.load("governed")
    assert (governed.allow, governed.after_untrusted) == (("github", "pypi", "npm"), Verdict.DENY)
    assert profiles.load("dev").allow == ("github", "pypi", "npm", "a.test")


def test_a_bare_name_is_never_looked_up_in_the_current_directory(profiles, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ("shop", "shop.yaml", "dev", "dev.yaml"):
        (tmp_path / name).write_text("limits: {pids: 7}")
    assert profiles.load("shop.yaml").pids == profiles.load("./dev").pids == 7
    assert profiles.load("dev").pids is None
    with pytest.raises(UsageError, match="no profile named shop"):
        profiles.load("shop")


def test_an_extended_file_is_found_from_the_file_that_extends_it(profiles, tmp_path):
    (tmp_path / "team").mkdir()
    (tmp_path / "team/base.yml").write_text("mounts: [docs]\nlimits: {pids: 1}")
    (tmp_path / "shop.yaml").write_text("extends: team/base.yml\nlimits: {pids: 2}")
    profile = profiles.load(str(tmp_path / "shop.yaml"))
    assert (profile.pids, profile.mounts[0].path) == (2, tmp_path / "team/docs")


def test_an_extends_cycle_and_a_missing_parent_name_the_line(profiles, own):
    own("a", "extends: b")
    own("b", "\nextends: a")
    own("c", "extends: reveiw")
    with pytest.raises(UsageError, match=r"b.yaml:2: extends: a cycle: a -> b -> a"):
        profiles.load("a")
    with pytest.raises(UsageError, match=r"c.yaml:1: .* did you mean review\?"):
        profiles.load("c")


def test_an_endless_file_is_refused_and_a_fifo_is_not_waited_for(profiles, tmp_path):
    os.mkfifo(tmp_path / "fifo")
    assert profiles.load(str(tmp_path / "fifo")) == Profile()
    with pytest.raises(UsageError, match="at most"):
        profiles.load("/dev/zero")


def test_a_broken_profile_is_listed_with_its_error_beside_the_others(profiles, own):
    own("broken", "nonsense: 1")
    listed = {each.name: each for each in profiles.list()}
    assert list(listed) == ["default", "dev", "governed", "review", "broken"]
    assert "unknown key nonsense" in listed["broken"].description
    assert listed["dev"].builtin and not listed["broken"].builtin


def test_saving_to_a_built_in_name_extends_the_built_in(profiles):
    file = profiles.save("dev", Request(overrides=Profile(allow=("a.test",))))
    assert "extends: dev" in file.read_text()
    assert profiles.load("dev").allow == ("github", "pypi", "npm", "a.test")
    assert file.stat().st_mode & 0o777 == 0o600


def test_saving_over_the_profile_in_use_keeps_what_it_said(profiles, own):
    own("shop", "extends: Review\nmounts: [/a, /b]")
    profiles.save("shop", Request("shop", Profile(mounts=(MountRequest(Path("/a"), True),))))
    saved = profiles.load("shop")
    assert saved.read_only
    assert saved.mounts == (MountRequest(Path("/a"), True), MountRequest(Path("/b"), False))


def test_a_save_that_would_not_load_or_cannot_finish_leaves_the_old_file(
    profiles, own, monkeypatch
):
    file = own("a", "limits: {pids: 1}")
    own("b", "extends: a")
    with pytest.raises(UsageError, match="cycle"):
        profiles.save("a", Request("b"))

    def full(descriptor):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(UsageError, match="No space left"):
        profiles.save("a", Request("a", Profile(pids=2)))
    assert file.read_text() == "limits: {pids: 1}"
    assert sorted(os.listdir(file.parent)) == ["a.yaml", "b.yaml"]


@pytest.mark.parametrize("name", ["../x", "a.yaml", ".hidden", ""])
def test_a_name_that_could_not_be_looked_up_is_not_saved(profiles, name):
    with pytest.raises(UsageError, match="a profile's name"):
        profiles.save(name, Request())


@pytest.mark.parametrize(
    "text",
    [
        "",
        "engine: auto",
        "network:\n  allow: [github]  # code\n",
        "network:\n  allow: []\n",
        "network:\r\n  allow:\r\n    - github  # code\r\n  mode: ask\r\n",
        "network:\n  allow:\n  - github",
        "network:\n  mode: ask\n",
        "network: {mode: ask}\n",
    ],
)
def test_allowing_a_host_for_good_keeps_the_users_comments(profiles, own, text):
    file = own("shop", "# Café\n" + text)
    before = profiles.load("shop")
    for _ in range(2):
        profiles.add_allow("shop", "*.a.test")
    assert profiles.load("shop") == replace(before, allow=(*before.allow, "*.a.test"))
    assert file.read_text().count("#") == 1 + text.count("#")


def test_allowing_a_host_works_on_any_layout_and_through_a_link(profiles, tmp_path):
    (tmp_path / "dotfile").write_text("{network: {allow: github}}")
    link = profiles.folders.profiles / "shop.yaml"
    link.symlink_to(tmp_path / "dotfile")
    profiles.add_allow("shop", "a.test")
    assert profiles.load("shop").allow == ("github", "a.test")
    assert link.is_symlink()


def test_adding_with_another_base_changes_only_what_the_profile_extends(profiles, own):
    file = own("shop", "extends: review  # for now\nnetwork: {deny: a.test}\n")
    profiles.add("shop", Profile(), "dev")
    assert file.read_text() == "extends: dev  # for now\nnetwork: {deny: a.test}\n"


def test_adding_to_a_built_in_name_extends_the_profile_that_was_named(profiles):
    profiles.add("dev", Profile(pids=7), "default")
    assert profiles.load("dev") == Profile(pids=7)


def test_adding_the_same_twice_changes_nothing(profiles):
    addition = Profile(allow=("a.test",), claude_args=("--append-system-prompt=Be brief",))
    for _ in range(2):
        profiles.add("shop", addition, "default")
    assert profiles.load("shop") == addition


def test_what_is_not_text_is_refused_by_its_key(profiles):
    with pytest.raises(UsageError, match="cannot save env: a profile holds only UTF-8"):
        profiles.add("shop", Profile(env={"A": "caf\udce9"}))
    profiles.add("shop", Profile(env={"A": "café"}))
    assert profiles.load("shop").env == {"A": "café"}


def test_sixteen_profiles_may_extend_one_another_and_no_more(profiles, own):
    own("p1", "limits: {pids: 7}")
    for number in range(2, 18):
        own(f"p{number}", f"extends: p{number - 1}")
    assert profiles.load("p16").pids == 7
    with pytest.raises(UsageError, match="more than 16"):
        profiles.load("p17")


def test_a_users_default_that_cannot_be_seen_is_not_passed_over(profiles, own, monkeypatch):
    own("default", "read_only: true")
    assert profiles.for_launch("default")[0].read_only

    def locked(path):
        raise PermissionError(13, "Permission denied")

    with monkeypatch.context() as patch, pytest.raises(UsageError, match="Permission denied"):
        patch.setattr(Path, "lstat", locked)  # Root could search a folder of any mode.
        profiles.for_launch("default")
