"""`profile edit`, `copy`, `rename` and `rm`, and saving with `--without`."""

from pathlib import Path

import pytest

from claude_box.cli.main import main
from claude_box.config.profiles import Profiles
from claude_box.config.project import Project
from claude_box.folders import Folders

SHOP = "# Mine.\nextends: dev\nnetwork: {allow: [a.test]}\n"


@pytest.fixture
def profiles():
    profiles = Profiles(Folders.of_user())
    profiles.write(profiles.folders.profiles / "shop.yaml", SHOP)
    profiles.write(profiles.folders.profiles / "night.yaml", "extends: shop\n")
    return profiles


def profile(*words):
    return main(["profile", *words])


def test_what_extends_a_profile_follows_its_new_name(profiles):
    project = Project(profiles.folders, Path.home() / "shop")
    project.save(profiles.load("default"), "shop")
    assert profile("rename", "shop", "store") == 0
    assert profiles.own("store").read_text() == SHOP and not profiles.own("shop")
    assert "a.test" in profiles.load("night").allow and "a.test" in project.saved()[0].allow


def test_a_copy_means_the_same(profiles):
    assert profile("copy", "shop", "two") == profile("copy", "governed", "three") == 0
    assert profiles.own("two").read_text() == SHOP
    assert profiles.load("three") == profiles.load("governed")


@pytest.mark.parametrize(
    ("words", "problem"),
    [
        ("rename shop night", "already have"),
        ("copy dev shop", "already have"),
        ("rename shop ../x", "not a profile's name"),
        ("rename night dev", "a cycle"),
        ("rm dev", "built in"),
        ("rm shpo", "did you mean shop"),
        ("rm shop", "night.yaml"),
    ],
)
def test_a_refusal_says_why_and_changes_nothing(profiles, capsys, words, problem):
    before = profiles.list()
    assert profile(*words.split()) == 2
    assert problem in capsys.readouterr().err and profiles.list() == before


def test_a_deleted_profile_can_be_had_back(profiles):
    assert profile("rm", "night") == profile("rm", "shop") == 0
    [kept] = profiles.folders.state.glob("deleted-profiles/shop-*")
    assert kept.read_text() == SHOP and "shop" not in profiles.names()


def test_a_bad_edit_is_not_saved_and_not_lost(profiles, monkeypatch, capsys):
    monkeypatch.setenv("EDITOR", "sed -i -e s/allow/alow/ -e s/a.test/b.test/")
    assert profile("edit", "shop") == 2
    assert "shop.yaml:3" in capsys.readouterr().err and profiles.own("shop").read_text() == SHOP
    monkeypatch.setenv("EDITOR", "sed -i s/alow/allow/")
    assert profile("edit", "shop") == 0
    assert profiles.own("shop").read_text() == SHOP.replace("a.test", "b.test")
    assert profile("edit", "dev") == 0 and not profiles.own("dev")


def test_saving_takes_out_an_own_item_or_an_inherited_one(profiles):
    assert profile("save", "shop", "--without", "network.allow=a.test", "--model", "opus") == 0
    assert "extends: dev" in profiles.own("shop").read_text()
    assert profile("save", "shop", "--without", "network.allow=github") == 0
    saved = profiles.load("shop")
    assert (set(saved.allow), saved.model) == ({"pypi", "npm"}, "opus")
    assert "# Mine." in profiles.own("shop").read_text()
