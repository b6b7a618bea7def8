"""Merging a copy into a folder that the user has gone on working in."""

import os

import pytest
from hypothesis import given, settings

from claude_box.changes import unapplied
from claude_box.changes.writer import Writer
from tests.support.recording import Recording
from tests.support.trees import account, edit, edits


def session_after(folder, start, work):
    session = Recording(folder)
    session.shell(start)
    session.begin(copy=True)
    session.shell(work)
    session.end()
    return session


def left_in_copy(session):
    with session.review() as review:
        return [change.path for change in unapplied.find(review).changes[0]]


@settings(max_examples=50)
@given(edits, edits, edits)
def test_apply_beside_the_users_edits_loses_nothing(tmp_path_factory, start, agents, users):
    def files(top):
        return {path: each for path, each in account(top).items() if each[1] is not None}

    session = Recording(tmp_path_factory.mktemp("both"))
    edit(session.source, start)
    base = files(session.source)
    session.begin(copy=True)
    edit(session.tree, agents)
    session.end()
    edit(session.source, users)
    before, ours, theirs = account(session.source), files(session.source), files(session.tree)

    if session.apply():
        assert account(session.source) == before
        return
    merged = files(session.source)
    is_renaming = bool((base.keys() - theirs.keys()) & ours.keys())
    for path in base.keys() | ours.keys() | theirs.keys():
        if theirs.get(path) == base.get(path):
            assert merged.get(path) == ours.get(path)
        elif ours.get(path) == base.get(path) and not is_renaming:
            assert merged.get(path) == theirs.get(path)
    assert left_in_copy(session) == []
    if account(session.source) != before:
        assert session.undo() == {}
        assert account(session.source) == before


@settings(max_examples=25)
@given(edits, edits, edits)
def test_apply_gives_what_editing_in_place_beside_the_user_gives(
    tmp_path_factory, start, agents, users
):
    session, in_place = Recording(tmp_path_factory.mktemp("copy")), tmp_path_factory.mktemp("own")
    for top in (session.source, in_place):
        edit(top, [("folder", "mine", None), *start])
    session.begin(copy=True)
    for agents_top, users_top in ((session.tree, session.source), (in_place, in_place)):
        edit(agents_top, agents)
        edit(users_top / "mine", users)
    session.end()
    assert session.apply() == {}
    assert account(session.source) == account(in_place)


def test_the_users_edit_follows_a_file_that_the_agent_renamed(tmp_path):
    session = session_after(tmp_path, "seq 30 >a", "mkdir d; mv a d/b; echo agent >>d/b")
    session.shell("sed -i 1s/.*/user/ a", cwd=session.source)
    before = account(session.source)
    assert session.apply() == {}
    assert session.shell("ls; sed -n '1p;$p' d/b", cwd=session.source) == "d\nuser\nagent\n"
    assert session.undo() == {}
    assert account(session.source) == before


def test_overlapping_edits_of_a_renamed_file_are_a_conflict(tmp_path):
    session = session_after(tmp_path, "seq 30 >a", "mv a b; sed -i 1s/.*/agent/ b")
    session.shell("sed -i 1s/.*/user/ a", cwd=session.source)
    assert list(session.apply()) == ["a"]


def test_undo_by_path_reaches_an_earlier_apply_and_that_work_is_unapplied_again(tmp_path):
    session = session_after(tmp_path, "echo 1 | tee a b", "echo 2 | tee a b")
    assert session.apply("a") == session.apply("b") == {}
    assert session.undo("a") == {}
    assert session.shell("cat a b", cwd=session.source) == "1\n2\n"
    assert session.undo() == {}
    assert left_in_copy(session) == ["a", "b"]
    assert session.redo() == session.redo() == {}
    assert (left_in_copy(session), account(session.source)) == ([], account(session.tree))


@pytest.fixture
def interrupted(tmp_path, monkeypatch):
    """An apply that was cut short once its files were staged."""
    session = session_after(tmp_path, "echo 1 | tee a b", "echo 2 >a; mv b c")

    def crash(self):
        raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Writer, "commit", crash)
        session.apply()
    return session


def test_a_path_that_is_left_alone_at_the_last_moment_stays_unapplied(interrupted):
    (interrupted.source / "a").write_text("mine\n")
    assert left_in_copy(interrupted) == ["a"]


def test_work_stays_unapplied_if_the_folder_is_away_when_the_apply_is_finished(interrupted):
    interrupted.source.rename(interrupted.source.with_name("away"))
    assert left_in_copy(interrupted) == ["a", "b", "c"]


def test_finishing_writes_again_the_staged_files_that_were_cleaned_away(interrupted):
    interrupted.shell("rm .claude-box-*-0; truncate -s0 .claude-box-*", cwd=interrupted.source)
    assert left_in_copy(interrupted) == []
    assert account(interrupted.source) == account(interrupted.tree)


def test_ctrl_c_just_after_the_point_of_no_return_still_finishes(tmp_path, monkeypatch):
    session = session_after(tmp_path, "echo 1 >b", "mv b c")
    rename = os.rename

    def rename_and_stop(old, new, **keywords):
        rename(old, new, **keywords)
        if str(new).endswith("committed.json"):
            raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(os, "rename", rename_and_stop)
        session.apply()
    with session.review() as review:
        assert len(review.history.applies) == 1
    assert account(session.source) == account(session.tree)


def test_going_back_one_turn_does_not_revive_what_was_undone_of_an_earlier_one(tmp_path):
    session = Recording(tmp_path)
    session.begin()
    for name in "ab":
        session.shell(f"touch {name}")
        session.turn()
    session.end()
    assert session.undo("a") == session.undo(turn=2) == {}
    assert account(session.source) == {}
