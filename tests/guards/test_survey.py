"""The survey's guards say what its rulings say, at the cost of one walk."""

import os
import pickle
import tempfile
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from claude_box.errors import BoxError
from claude_box.folders import Folders
from claude_box.guards.guard_set import GuardSet
from claude_box.guards.survey import survey
from claude_box.policy.layout import is_within
from claude_box.policy.mounts import Mount, routes
from claude_box.policy.paths import ancestors
from claude_box.policy.plan import Plan
from claude_box.policy.profile import Access, Label, PathRule, Secrets
from tests.policy.test_paths import relative_paths, rules
from tests.support.workspaces import DOTENV


def plan_for(root, files=(), **more):
    for name in files:
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(DOTENV)
    more.setdefault("mounts", (Mount(root, "/workspace", True),))
    return Plan(Path.home(), **more)


@settings(max_examples=150)
@given(st.lists(relative_paths, max_size=6), rules, st.booleans(), st.booleans())
def test_the_mounts_give_each_path_the_access_that_the_survey_says(
    tmp_path, folders, rules, outer_writable, inner_writable
):
    root = Path(tempfile.mkdtemp(dir=tmp_path))
    files = [f"{folder}/{name}" for folder in ("a/b", *folders) for name in ("x.c", ".env")]
    mounts = (
        Mount(root, "/workspace", outer_writable),
        Mount(root / "a/b", "/mnt/b", inner_writable),
    )
    surveyed = survey(plan_for(root, files, mounts=mounts, paths=tuple(rules)), Folders.of_user())
    laid = {m.target: (Access.WRITE if m.writable else Access.READ, None) for m in mounts}
    laid |= {pin.path: (Access.WRITE, None) for pin in surveyed.pins}
    laid |= {g.path: (Access.MASK if g.masked else g.access, g.label) for g in surveyed.guards}
    for path in (route for host in root.rglob("*") for route in routes(mounts, str(host))):
        deepest = max((each for each in laid if is_within(path, each)), key=len)
        assert surveyed.access(path)[:2] == laid[deepest]
    for guard in surveyed.guards:
        for parent in ancestors(guard.path):
            assert parent in laid or surveyed.access(parent)[0] is not Access.WRITE


def test_each_folder_is_listed_once_whatever_the_number_of_rules(tmp_path, monkeypatch):
    many = tuple(PathRule(f"{kind}{n}", Access.HIDE) for n in range(200) for kind in ("", "*."))
    plan = plan_for(tmp_path, ["a/b/7", "node_modules/c/d.9"], paths=many)
    listed, scandir = [], os.scandir
    monkeypatch.setattr(os, "scandir", lambda folder: listed.append(folder) or scandir(folder))
    assert len(survey(plan, Folders.of_user()).guards) == 2
    assert len(listed) == len(set(listed)) == 5
    listed.clear()
    survey(plan_for(tmp_path, paths=(PathRule("a/b", Access.READ),)), Folders.of_user())
    assert not any("node_modules" in folder for folder in listed)


def test_a_survey_is_pickled_whole_and_names_each_treatment(tmp_path):
    given_rules = (PathRule("*.shown", show=True), PathRule(".env.w", label=Label.SECRET))
    plan = plan_for(tmp_path, [".env", ".env.shown", ".env.w"], paths=given_rules)
    surveyed = pickle.loads(pickle.dumps(survey(plan, Folders.of_user())))
    assert list(map(surveyed.treatment, surveyed.scan.findings)) == ["hidden", "shown", "watched"]
    assert surveyed.access("/workspace/.env") == (Access.HIDE, None, "hidden-secret")
    assert surveyed.access("/workspace/new") == (Access.WRITE, None, "mount")
    assert surveyed.access("/etc/shadow") == (None, None, "outside-roots")
    assert not survey(plan_for(tmp_path, secrets=Secrets.SHOW), Folders.of_user()).guards


def test_the_agent_is_told_what_becomes_of_its_git_config(tmp_path):
    plan = plan_for(tmp_path, [".git/HEAD", ".git/config", ".git/objects/x", ".git/refs/x"])
    grant = survey(plan, Folders.of_user()).grants[-1]
    assert "own copies" in grant.briefing
    assert "Only upstreams" in grant.briefing


@pytest.mark.parametrize("moment", ["before staging", "while mounting"])
def test_a_path_swapped_for_a_symlink_after_the_survey_refuses_the_launch(tmp_path, moment):
    shop, staging = tmp_path / "shop", tmp_path / "staging"
    plan = plan_for(shop, ["a/b/file"], paths=(PathRule("a/b", Access.READ),))
    staging.mkdir()
    guard_set = GuardSet(plan, survey(plan, Folders.of_user()), staging, print, print)
    if moment == "while mounting":
        guard_set.stage()
    (shop / "a").rename(shop / "old")
    (shop / "a").symlink_to(Path.home())
    with pytest.raises(BoxError, match="shop/a was moved or replaced"):
        if moment == "before staging":
            guard_set.stage()
        (shop / "a").unlink()  # Swapped back, so only the events tell.
        (shop / "old").rename(shop / "a")
        guard_set.start(box=None)
