"""An undo or an apply that is cut short is finished or rolled back by the next command."""

import errno
import itertools
import os
import signal
from functools import partial

import pytest

from claude_box.changes.writer import Writer
from claude_box.errors import ClaudeBoxError
from tests.support.recording import Recording
from tests.support.trees import account

WRITING = ("rename", "replace", "unlink", "rmdir", "mkdir", "symlink", "fchmod", "chmod")


def ready_to_apply(folder):
    folder.mkdir()
    session = Recording(folder)
    session.shell("mkdir d; echo 1 | tee a b d/c")
    session.begin(copy=True)
    session.shell("echo 2 >a; rm -r b d; mkdir -p b/e; echo 3 | tee b/e/f d; ln -s a link")
    session.end()
    return session


def interrupt(at, action):
    """Runs `action` before the at-th call that changes the file system."""
    calls = itertools.count()

    def counted(real):
        def call(*args, **keywords):
            if next(calls) == at:
                action()
            return real(*args, **keywords)

        return call

    for name in WRITING:
        setattr(os, name, counted(getattr(os, name)))


def test_sigkill_at_every_step_leaves_the_old_tree_or_the_new(tmp_path):
    outcomes = set()
    for at in itertools.count():
        session = ready_to_apply(tmp_path / str(at))
        old, new = account(session.source), account(session.tree)
        if (child := os.fork()) == 0:
            try:
                interrupt(at, lambda: os.kill(os.getpid(), signal.SIGKILL))
                session.apply()
            finally:
                os._exit(0)
        was_killed = os.WIFSIGNALED(os.waitpid(child, 0)[1])
        with session.review() as review:
            assert account(session.source) == (new if review.history.applies else old)
            outcomes.add((was_killed, bool(review.history.applies)))
        assert session.apply() == {}
        assert session.undo() == {}
        assert account(session.source) == old
        if not was_killed:
            break
    assert outcomes == {(True, False), (True, True), (False, True)}


def test_no_room_while_staging_changes_nothing(tmp_path, monkeypatch):
    session = ready_to_apply(tmp_path / "full")
    old = account(session.source)

    def fail(*arguments, **keywords):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    with monkeypatch.context() as patch, pytest.raises(ClaudeBoxError, match=r"link: No space"):
        patch.setattr(os, "symlink", fail)
        session.apply()
    assert account(session.source) == old
    assert session.apply() == {}
    assert account(session.source) == account(session.tree)


def test_finishing_leaves_alone_what_the_user_has_changed_since(tmp_path, monkeypatch):
    session = ready_to_apply(tmp_path / "late")

    def crash(self):
        raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Writer, "commit", crash)
        session.apply()
    (session.source / "a").write_text("mine\n")
    with session.review() as review:
        assert review.notes[0].endswith(f"changed since: {session.source}/a")
    assert account(session.source, ["a"]) == account(session.tree, ["a"])
    assert (session.source / "a").read_text() == "mine\n"


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
def test_a_signal_that_can_wait_leaves_nothing_for_the_next_command(tmp_path, number):
    outcomes = set()
    for at in itertools.count(0, 7):
        session = ready_to_apply(tmp_path / str(at))
        old, new = account(session.source), account(session.tree)
        if (child := os.fork()) == 0:
            try:
                interrupt(at, partial(signal.raise_signal, number))
                session.apply()
                os._exit(0)
            finally:
                os._exit(1)
        if os.waitpid(child, 0)[1] == 0:
            break
        assert account(session.source) in (old, new)
        outcomes.add(account(session.source) == new)
    assert True in outcomes
