"""Undo and redo, after the user has gone on using git."""

import pytest

from tests.support.recording import Recording

REPOSITORY = "git init -qb main; echo one >a; git add a; git commit -qm one; git branch old/side"
WORK = """
echo two >>a; git commit -qam two; git tag -a v1 -m v1; git branch new/side; git branch -qD old/side
"""
STATE = "git status -sb; git for-each-ref; git log --format=%s; git fsck --no-dangling"
GC = "git reflog expire --expire=now --all; git gc -q --prune=now"


@pytest.fixture
def session(tmp_path):
    return Recording(tmp_path)


def ran(session, before, script):
    """Returns git's state before and after the session."""
    states = [session.shell(f"{before}\n{STATE}")]
    session.begin()
    states.append(session.shell(f"{script}\n{STATE}"))
    session.end()
    return states


@pytest.mark.parametrize(("before", "during"), [(":", ":"), (GC, ":"), (":", GC)])
def test_git_gc_is_no_conflict_for_undo_or_redo(session, before, during):
    first, last = ran(session, f"{REPOSITORY}; {before}", WORK + during)
    session.shell("git branch mine $(git rev-list --max-parents=0 HEAD)")
    mine = session.shell("git for-each-ref refs/heads/mine")
    for action, state in [(session.undo, first), (session.redo, last), (session.undo, first)]:
        session.shell(GC)
        assert action() == {}
        now = session.shell(STATE)
        assert mine in now and now.replace(mine, "") == state
    assert session.undo() == {} and session.shell(STATE) == now


@pytest.mark.parametrize("then", [":", GC])
def test_a_branch_that_the_user_went_on_with_stays_checked_out(session, then):
    ran(session, REPOSITORY, "git checkout -qb work; git branch -qD old/side; echo two >>a")
    session.shell(f"echo mine >mine; git add mine; git commit -qm mine; {then}")
    assert list(session.undo()) == [".git/refs/heads/work"]
    assert session.shell("git status -sb; git log --format=%s") == "## work\nmine\none\n"
    assert "old/side" in session.shell("git branch")


@pytest.mark.parametrize("later", ["git commit -qm mine --allow-empty", "git tag mine", GC])
def test_a_repository_that_the_session_made_stays_whole_once_it_is_used(session, later):
    session.begin()
    session.shell(REPOSITORY)
    session.end()
    history = "git log --all --format=%H%d; git fsck --no-dangling"
    before = session.shell(f"{later}; {history}")
    assert list(session.undo()) == [".git"]
    assert session.shell(history) == before and not (session.tree / "a").exists()


def test_changes_that_were_stashed_during_an_undo_can_be_undone_once_they_are_back(session):
    ran(session, REPOSITORY, "echo two >>a; echo new >new")
    session.shell("git stash -q")
    assert session.undo() == {}
    session.shell("git stash pop -q")
    assert session.undo() == {}
    assert session.shell("git status -s") == ""


def test_a_name_in_packed_refs_leads_nowhere_but_to_a_ref(session):
    line = "$(git rev-parse HEAD) refs/../../planted"
    session.shell(REPOSITORY)
    session.begin()
    session.shell(f'echo "{line}" >.git/packed-refs')
    session.turn()
    session.shell("rm .git/packed-refs")
    session.end()
    session.shell(GC)
    session.undo(turn=2)
    assert not (session.tree / "planted").exists()
