"""Undo, redo, apply and the patch, over random trees and random edits."""

import subprocess
from itertools import pairwise

from hypothesis import given, settings

from tests.support.recording import Recording
from tests.support.trees import account, edit, edits


@settings(max_examples=60)
@given(edits, edits, edits)
def test_undo_gives_back_the_same_tree_and_redo_the_edited_one(tmp_path_factory, start, one, two):
    session = Recording(tmp_path_factory.mktemp("undo"))
    edit(session.tree, start)
    states = [account(session.tree)]
    session.begin()
    for turn in (one, two):
        edit(session.tree, turn)
        states.append(account(session.tree))
        session.turn()
    session.end()

    assert session.undo(turn=2) == {}
    assert account(session.tree) == states[1]
    assert session.undo() == {}
    assert account(session.tree) == states[0]
    for before, after in pairwise(states):
        if before != after:
            assert session.redo() == {}
            assert account(session.tree) == after


@settings(max_examples=40)
@given(edits, edits, edits)
def test_applying_a_copy_gives_the_tree_that_was_edited(tmp_path_factory, start, one, two):
    session = Recording(tmp_path_factory.mktemp("apply"))
    edit(session.source, start)
    states = [account(session.source)]
    session.begin(copy=True)
    for turn in (one, two):
        edit(session.tree, turn)
        assert account(session.source) == states[-1]
        assert session.apply(is_running=True) == {}
        states.append(account(session.tree))
        assert account(session.source) == states[-1]
    session.end()

    for before, after in reversed(list(pairwise(states))):
        if before != after:
            assert session.undo() == {}
            assert account(session.source) == before
    assert session.apply() == {}
    assert account(session.source) == states[-1]


@settings(max_examples=25)
@given(edits, edits)
def test_git_apply_takes_the_patch_and_gives_the_same_files(tmp_path_factory, start, work):
    def files(top):
        listed = account(top).items()
        return {path: (mode & 0o170100, held) for path, (mode, held) in listed if held is not None}

    session = Recording(tmp_path_factory.mktemp("patch"))
    edit(session.source, start)
    session.begin(copy=True)
    edit(session.tree, work)
    session.end()
    with session.review() as review:
        patch = review.git.patch(review.changes()[0])
    session.shell("find . -mindepth 1 -type d -empty -delete", cwd=session.source)
    if patch:
        subprocess.run(["git", "apply"], input=patch, cwd=session.source, check=True)
    assert files(session.source) == files(session.tree)
