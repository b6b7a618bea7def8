"""An undo beside an editor or a prompt that keeps running git."""

import subprocess

from tests.support.recording import Recording


def test_git_status_during_an_undo_makes_no_conflict_of_the_index(tmp_path):
    session = Recording(tmp_path)
    session.shell("git init -q; mkdir src; cd src; touch $(seq 70); git add .; git commit -qm a")
    session.begin()
    session.shell("echo x > new; git add .; git commit -qm b")
    session.turn()
    session.shell("rm -rf src .git")
    session.end()
    script = "until [ -e ../stop ]; do git status; done >/dev/null 2>&1"
    with subprocess.Popen(["sh", "-c", script], cwd=session.tree):
        try:
            assert session.undo(turn=2) == {}
        finally:
            (tmp_path / "stop").touch()
    assert session.undo() == {}
    assert session.shell("git status -s; git log --format=%s") == "a\n"
