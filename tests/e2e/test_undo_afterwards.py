"""`diff` and `undo`, after what users do between a session and them."""

import json

from tests.support.changes import recorded, undo
from tests.support.servers import wait_for
from tests.support.workspaces import repository


def test_git_apply_takes_the_patch_of_a_repositorys_subfolder(one_machine):
    shop = repository(one_machine, tracked={"src/a.py": "one\n"})
    session, _ = recorded(one_machine, shop / "src", script="echo two >> a.py")
    patch = one_machine.run("diff", session).stdout
    one_machine.shell("git apply -R", input=patch, cwd=shop / "src")
    assert (shop / "src/a.py").read_text() == "one\n"
    one_machine.shell("git apply", input=patch, cwd=shop)
    assert (shop / "src/a.py").read_text() == "one\ntwo\n"


def test_edits_after_a_killed_session_are_not_the_sessions(one_machine):
    shop = one_machine.folder("shop", {"mine": "old"})
    supervisor = one_machine.spawn("--snapshot", shop, "--exec", "touch theirs; sleep 100")
    wait_for((shop / "theirs").exists)
    supervisor.kill()
    (timeline,) = one_machine.state.glob("workspaces/*/snapshots/timelines/*.json")
    wait_for(lambda: '"ended": true' in json.dumps(json.loads(timeline.read_text())))
    (shop / "mine").write_text("new")
    undo(one_machine, timeline.stem)
    assert (shop / "mine").read_text() == "new" and not (shop / "theirs").exists()


def test_undo_names_a_workspace_that_has_moved_and_works_once_it_is_back(one_machine):
    shop = one_machine.folder("shop")
    session, _ = recorded(one_machine, shop, script="touch new")
    moved = shop.rename(shop.with_name("store"))
    done = one_machine.run("undo", session, "--yes")
    assert done.returncode == 1 and "~/shop has been moved or deleted" in done.stderr
    moved.rename(shop)
    undo(one_machine, session)
    assert not (shop / "new").exists()


def test_undo_never_advises_moving_a_file_of_gits_aside(one_machine):
    shop = repository(one_machine, tracked={"a.py": "one\n"})
    commit = "git -c user.name=Ada -c user.email=ada@example.org commit -q --allow-empty -m x"
    session, _ = recorded(one_machine, shop, script=commit)
    one_machine.shell(commit, cwd=shop)
    done = one_machine.run("undo", session, "--yes")
    assert done.returncode == 1 and done.stderr.count("conflict:") == 1
    assert "in git since is kept" in done.stderr and "aside" not in done.stderr
