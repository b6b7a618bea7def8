"""What raises an alert about lost history or a mass deletion, and what does not."""

import pytest

from claude_box.changes.losses import watch
from claude_box.changes.losses.watch import HISTORY_LOST, MASS_DELETION, LossWatch
from tests.support.recording import Recording

PROJECT = """
git init -qb main {options}; printf 'site/\\nnode_modules/\\n' > .gitignore
echo 0 > a; git add -A; git commit -qm first --date '2020-01-01 10:00'; git branch empty
mkdir src site notes node_modules
for n in $(seq 60); do for f in src site notes node_modules; do echo $f $n > $f/$n; done; done
git add src; git commit -qm second --date '2020-01-02 10:00'
git checkout -qb side; echo 1 > b; git add b; git commit -qm side --date '2020-01-03 10:00'
git checkout -q main; echo 3 > a; git stash -q; echo 4 > a; git stash -q
echo 2 > a; git commit -qam third --date '2020-01-04 10:00'
"""


@pytest.fixture(autouse=True)
def no_pause(monkeypatch):
    monkeypatch.setattr(watch, "_SECOND_LOOK_SECONDS", 0)


def begun(tmp_path, options=""):
    recording = Recording(tmp_path)
    recording.shell(PROJECT.format(options=options))
    recording.begin()
    return recording, LossWatch(recording.store, recording.name)


@pytest.mark.parametrize(
    "script",
    [
        "echo 5 > a; git commit -qam fourth",
        "git commit -q --amend -m reworded",
        "git gc -q --prune=now",
        "git checkout -q empty",
        "git checkout -q --detach; git branch -m main trunk; git branch -d empty",
        "git rebase -q main side",
        "git merge -q --no-edit side; git branch -d side",
        "echo 5 > a; git stash -q; git stash pop -q",
        "mv src lib",
        "mkdir inner; mv .git inner/",
        "rm -rf node_modules",
        "rm src/1 src/2 notes/1*",
    ],
)
def test_ordinary_work_raises_no_alert(tmp_path, script):
    recording, losses = begun(tmp_path)
    recording.shell(script)
    assert losses.look() == []
    assert losses.after_checkpoint(recording.turn()) == []


@pytest.mark.parametrize(
    ("script", "rule", "words"),
    [
        ("rm -rf .git", HISTORY_LOST, "deleted or emptied"),
        ("rm -rf .git; git init -q", HISTORY_LOST, "are gone"),
        ("rm -rf .git/objects/*", HISTORY_LOST, "commits that its branches need are gone"),
        ("git branch -qD side", HISTORY_LOST, "nothing leads to 1 commit of side"),
        ("git reset -q --hard HEAD~", HISTORY_LOST, "nothing leads to 1 commit of main"),
        ("git pack-refs --all; git branch -qD side", HISTORY_LOST, "1 commit of side"),
        ("git stash drop -q 'stash@{1}'", HISTORY_LOST, "1 stash is gone"),
        ("git stash clear", HISTORY_LOST, "2 stashes are gone"),
        ("rm -rf src", MASS_DELETION, "60 files were deleted in src"),
        ("git rm -qr src; git commit -qm tidy", MASS_DELETION, "60 files were deleted in src"),
        ("git reset -q --hard; git clean -qfd", MASS_DELETION, "60 files were deleted in notes"),
    ],
)
def test_loss_is_reported_in_the_middle_of_a_turn_and_only_once(tmp_path, script, rule, words):
    recording, losses = begun(tmp_path)
    recording.shell(script)
    alerts = losses.look()
    assert {alert.rule for alert in alerts} == {rule}
    assert words in alerts[-1].reason and "claude-box undo one" in alerts[-1].reason
    assert losses.look() == []
    assert losses.after_checkpoint(recording.turn()) == []
    assert losses.look() == []


def test_ignored_files_count_only_if_they_are_still_gone_when_the_turn_ends(tmp_path):
    recording, losses = begun(tmp_path)
    recording.shell("rm -rf site")
    assert losses.look() == []
    recording.shell("mkdir site; for n in $(seq 60); do echo rebuilt $n > site/$n; done")
    assert losses.after_checkpoint(recording.turn()) == []
    recording.shell("rm -rf site")
    (alert,) = losses.after_checkpoint(recording.turn())
    assert alert.path == "/workspace/site" and "undo one --turn 2" in alert.reason


def test_history_is_followed_in_a_sha256_repository(tmp_path):
    recording, losses = begun(tmp_path, "--object-format=sha256")
    recording.shell("git commit -q --amend -m reworded; git gc -q")
    assert losses.look() == []
    recording.shell("git branch -qD side")
    assert "1 commit of side" in losses.look()[0].reason


def test_shallow_clone_is_not_taken_for_a_damaged_one(tmp_path):
    recording, _ = begun(tmp_path)
    recording.shell("git clone -q --depth 1 file://$PWD shallow")
    recording.turn()
    recording.shell("cd shallow; git commit -q --amend -m new; git gc -q --prune=now")
    assert LossWatch(recording.store, recording.name).look() == []
