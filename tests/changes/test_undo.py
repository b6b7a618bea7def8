import os

import pytest

from claude_box.changes.snapshots import capture
from claude_box.changes.snapshots.roots import Fingerprint
from claude_box.changes.snapshots.trees import Omission
from tests.support.recording import Recording
from tests.support.trees import account

REPOSITORY = """
git init -qb main; mkdir src; echo one >src/a.py; echo '*.log' >.gitignore; git add -A
git commit -qm one; git gc -q; echo two >>src/a.py; git commit -qam two; git branch side
echo stashed >>src/a.py; git stash -q; echo staged >src/b.py; git add src
echo new >new; echo x >x.log
"""
STATE = (
    "git status -sb --ignored; git log --all --format=%H%d; git stash list; git fsck --no-dangling"
)


@pytest.fixture
def session(tmp_path):
    return Recording(tmp_path)


def ran(session, before, script, **root):
    session.shell(before)
    session.begin(**root)
    session.shell(script)
    return session.end()


def stored(session):
    return b"".join(pack.read_bytes() for pack in session.store.folder.glob("objects/*"))


@pytest.mark.parametrize(
    "damage",
    [
        "rm -rf src .git",
        "git stash clear; git reset -q --hard HEAD~; git reflog expire --expire=now --all;"
        "git branch -qD side; git gc -q --prune=now; git clean -qfdx",
        "git checkout -qb work; git add -A; git commit -qm work; git tag v1",
        "rm -rf .git; git init -qb other; git add -A; git commit -qm other",
    ],
)
def test_undo_gives_back_gits_own_state(session, damage):
    session.shell(REPOSITORY)
    before = account(session.tree, [".git"]), session.shell(STATE)
    ran(session, ":", damage)
    session.shell("git status || true")  # The user has a look, which rewrites the index.
    assert session.undo() == {}
    assert (account(session.tree, [".git"]), session.shell(STATE)) == before


def test_a_later_commit_of_the_users_survives(session):
    ran(session, REPOSITORY, "echo agent >agent; git add -A; git commit -qm agent")
    session.shell("echo mine >mine; git add mine; git commit -qm mine")
    assert ".git/refs/heads/main" in session.undo()
    assert session.shell("git fsck --no-dangling; git log --format=%s") == "mine\nagent\ntwo\none\n"


def test_objects_that_a_later_gc_took_come_back(session):
    ran(session, REPOSITORY, "git stash clear")
    session.shell("git prune --expire=now")
    assert session.undo() == {}
    assert "stashed" in session.shell("git stash show -p")


def test_a_repository_that_the_session_made_goes_whole(session):
    ran(session, "echo a >a", "git init -q; git add a; git commit -qm a")
    assert session.undo() == {}
    assert os.listdir(session.tree) == ["a"]


def test_a_path_changed_since_is_named_and_left_alone(session):
    ran(session, "echo 1 | tee a b", "echo 2 | tee a b; mkdir d; echo 2 >d/x")
    session.shell("echo 3 | tee a d/mine")
    assert session.undo() == {"a": "it has changed since the session ended"}
    assert session.shell("cat a b; ls d") == "3\n1\nmine\n"


def test_undo_of_a_path_leaves_the_rest_and_git(session):
    ran(session, REPOSITORY, "git commit -qm more; rm -r src new")
    assert session.undo("src/a.py") == {}
    assert (
        session.shell("ls . src; git log -1 --format=%s") == ".:\nsrc\nx.log\n\nsrc:\na.py\nmore\n"
    )


def test_a_symlink_put_in_a_folders_place_is_not_followed(session, tmp_path):
    (tmp_path / "outside").mkdir()
    ran(session, "mkdir d; echo 1 >d/x", "rm d/x")
    session.shell("rmdir d; ln -s ../outside d")
    assert session.undo() == {"d/x": "its folder is gone"}
    assert os.listdir(tmp_path / "outside") == []


def test_guarded_files_are_never_stored_even_if_their_folder_moves(session):
    session.shell("mkdir conf; echo s3cret >conf/.env; echo harmless >conf/app")
    status = (session.tree / "conf/.env").stat()
    secrets = (Fingerprint(status.st_ino, status.st_mtime_ns),)
    ran(session, ":", "mv conf moved", guarded=("conf/.env",), secrets=secrets)
    assert b"harmless" in stored(session)
    assert b"s3cret" not in stored(session)


def test_what_is_left_out_is_named(session, monkeypatch):
    monkeypatch.setattr(capture, "LARGEST_FILE", 10_000)
    setup = """git init -q; mkdir node_modules dist build env; echo dist/ >.gitignore; mkfifo pipe
    touch {node_modules,dist,build}/x env/pyvenv.cfg; head -c 20000 /dev/zero >big
    mkdir -p kept/node_modules; touch kept/node_modules/x; git add kept"""
    assert ran(session, setup, ":").omitted == {
        "/workspace/node_modules": Omission.DEPENDENCIES,
        "/workspace/dist": Omission.DEPENDENCIES,
        "/workspace/env": Omission.DEPENDENCIES,
        "/workspace/big": Omission.LARGE,
        "/workspace/pipe": Omission.SPECIAL,
    }


def test_a_planted_marker_hides_no_change(session):
    ran(session, "mkdir src; echo 1 >src/a", "echo 2 >src/a; touch src/pyvenv.cfg")
    assert session.undo() == {}
    assert session.shell("ls src; cat src/a") == "a\n1\n"


def test_a_change_that_keeps_size_and_mtime_is_seen(session):
    ran(session, "echo 1 >a; touch -d 2020-01-01 a; sleep .05", "echo 2 >a; touch -d 2020-01-01 a")
    assert session.undo() == {}
    assert session.shell("cat a") == "1\n"
