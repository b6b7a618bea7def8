"""`diff` and `undo`, after real sessions."""

import json
import os

import pytest

from tests.support.changes import changed, recorded, stored, undo
from tests.support.model import bash
from tests.support.trees import account
from tests.support.workspaces import LiveBox, alerts, repository

GIT_STATE = "git status --porcelain -b; git log --all --format='%H %d'; git stash list; git fsck"


def project(machine):
    """With history, a stash, and staged, unstaged, untracked and ignored work."""
    shop = repository(machine, tracked={"src/a.py": "one\n", ".gitignore": "*.db\n"})
    machine.shell(
        "git branch side; echo stashed >> src/a.py; git stash -q; echo staged >> src/a.py\n"
        "git add src; echo unstaged >> src/a.py; echo new > src/b.py; echo rows > src/local.db",
        cwd=shop,
    )
    return shop


def test_undo_gives_back_what_claude_code_deleted_with_its_history(machine, model):
    shop = project(machine)
    before = machine.shell(GIT_STATE, cwd=shop).stdout, account(shop, [".git"])
    model.script(bash("rm -rf src .git; ls -A . .git"))
    done = machine.run(shop, "-p", "tidy up", env=model.env)
    session = machine.sessions()[0]
    assert machine.shell("git status", cwd=shop, check=False).returncode != 0
    assert "git history is lost in .git" in done.stderr
    assert "changed 3 files (+0 −5)" in done.stderr
    assert f"claude-box undo {session['id']}" in done.stderr
    assert session["changes"] == {"files": 3, "added": 0, "removed": 5, "turns": 1}

    undo(machine, session["id"])
    assert (machine.shell(GIT_STATE, cwd=shop).stdout, account(shop, [".git"])) == before
    assert {path.lstat().st_uid for path in shop.rglob("*")} == {machine.uid}
    undo(machine, session["id"], "--redo")
    assert not (shop / "src").exists()


def test_undo_works_on_a_container_engine(container_machine):
    machine, shop = container_machine, project(container_machine)
    before = machine.shell(GIT_STATE, cwd=shop).stdout, account(shop, [".git"])
    session, said = recorded(machine, shop, script="echo x > new; rm -rf src .git || true")
    assert "changed 4 files (+1 −5)" in said and alerts(machine, "git-history-lost")
    undo(machine, session)
    assert (machine.shell(GIT_STATE, cwd=shop).stdout, account(shop, [".git"])) == before


def test_modes_that_lock_the_owner_out_stop_neither_snapshot_nor_undo(machine):
    shop = machine.folder(
        "shop", {"closed/a": "a", "sealed/b": "b", "secretive": "c", "open/d": "d"}
    )
    machine.shell("chmod 000 closed/a secretive; chmod 555 sealed", cwd=shop)
    listing = "find . -printf '%p %m %s %y\\n' | grep -v ' d$' | sort; stat -c '%n %a' *"
    before = machine.shell(listing, cwd=shop).stdout
    script = "chmod -R u+rwX .; rm -r sealed closed; echo x > secretive; echo e > open/e"
    session, _ = recorded(machine, shop, script=f"{script}; chmod 000 open/e open secretive")
    assert changed(machine, session)["/workspace/open/e"] == "added"
    assert (shop / "open").stat().st_mode & 0o777 == 0
    undo(machine, session)
    assert machine.shell(listing, cwd=shop).stdout == before
    assert machine.shell("chmod 400 secretive; cat secretive sealed/b", cwd=shop).stdout == "cb"


@pytest.mark.parametrize("machine", ["root"], indirect=True)
def test_root_restores_another_users_files_as_theirs(machine):
    shop = machine.folder("shop", {"src/a": "a", "b": "b"})
    machine.shell("chown -R 4321:4321 .", cwd=shop)
    session, _ = recorded(machine, shop, script="true")
    box = LiveBox(machine, "--snapshot", shop)
    machine.shell("rm -r src; echo x > b", cwd=shop)
    box.finish()
    assert changed(machine, session) == {}
    undo(machine, machine.sessions()[0]["id"])
    assert {(path.stat().st_uid, path.stat().st_gid) for path in shop.rglob("*")} == {(4321, 4321)}
    assert (shop / "src/a").read_text() == "a"


def test_stdout_is_exactly_a_patch_and_notes_go_to_stderr(one_machine):
    machine = one_machine
    shop = repository(
        machine, tracked={"a": "1\n", "gone": "x\n"}, untracked={"node_modules/m": ""}
    )
    machine.shell("cp -a shop twin")
    script = (
        r"printf '2\r\n\377' > a; rm gone; printf '\0\1' > 'odd name'; ln -s a link; "
        "chmod +x README; echo all: > Makefile; git branch side"
    )
    session, said = recorded(machine, shop, script=script)
    assert "runs outside the box: Makefile" in said
    done = machine.run("diff", session, text=False)
    machine.shell("git apply", cwd=machine.home / "twin", input=done.stdout, text=False)
    assert account(machine.home / "twin", [".git"]) == account(shop, [".git"])
    for note in ("runs outside the box: Makefile", "refs/heads/side", "output): node_modules"):
        assert note in done.stderr.decode()
    stat = machine.run("diff", session, "--stat").stdout.splitlines()
    assert stat[0] == "A Makefile  +1  (runs outside the box)"
    assert stat[-1] == "changed 6 files (+4 −2)"
    assert changed(machine, session, "a", cwd=shop) == {"/workspace/a": "modified"}
    assert machine.run("diff", session, "--stat", "--json").returncode == 2
    assert machine.run("diff", session, "--turn", "2").returncode == 2


def test_terminal_gets_colour_and_none_of_the_agents_escapes(one_machine, terminals):
    script = r"""printf 'a\033]0;title\007b\302\233c\n' > "$(printf 'f\033[2Jx')" """
    session, _ = recorded(one_machine, one_machine.folder("shop"), script=script)
    patch = terminals(one_machine, "diff", session)
    assert patch.wait() == 0 and r"+a\x1b]0;title\x07b\x9bc" in patch.text
    assert b"\x1b[32m+a" in patch.output
    for arguments in (("diff", session, "--stat"), ("undo", session, "--yes")):
        terminal = terminals(one_machine, *arguments)
        assert terminal.wait() == 0 and r"f\x1b[2Jx" in terminal.text


def test_undo_asks_and_with_no_terminal_needs_yes(one_machine, terminals):
    shop = one_machine.folder("shop", {"a": "old\n"})
    session, _ = recorded(one_machine, shop, script="echo new > a")
    done = one_machine.run("undo", session, input="y\n")
    assert done.returncode == 2 and "--yes" in done.stderr and "M a" in done.stderr
    for answer, status, content in (("\r", 1, "new\n"), ("y\r", 0, "old\n")):
        terminal = terminals(one_machine, "undo", session)
        terminal.wait_for("[y/N]")
        terminal.type(answer)
        assert terminal.wait() == status and (shop / "a").read_text() == content
    assert "nothing to undo" in one_machine.run("undo", session).stderr


def test_conflict_is_named_and_left_alone_and_exits_1(one_machine):
    shop = one_machine.folder("shop", {"a": "old", "b": "old"})
    session, _ = recorded(one_machine, shop, script="echo agent | tee a b")
    (shop / "a").write_text("mine")
    done = one_machine.run("undo", session, "--yes")
    assert done.returncode == 1 and "conflict: ~/shop/a" in done.stderr
    assert [(shop / name).read_text() for name in "ab"] == ["mine", "old"]


@pytest.mark.parametrize("other", ["shop", "shop/src", "."])
def test_undo_is_refused_while_any_session_can_write_there(one_machine, other):
    machine, shop = one_machine, one_machine.folder("work/shop", {"src/a": "old"})
    session, _ = recorded(machine, shop, script="echo new > src/a")
    folder = machine.home / "work" / other
    writer = LiveBox(machine, machine.folder("elsewhere"), "--rw", folder)
    reader = LiveBox(machine, "--read-only", folder)
    done = machine.run("undo", session, "--yes")
    assert done.returncode == 1 and "claude-box stop" in done.stderr
    writer.finish()
    undo(machine, session)
    reader.finish()
    assert (shop / "src/a").read_text() == "old"


def test_diff_works_while_the_session_runs_and_undo_does_not(one_machine):
    box = LiveBox(one_machine, "--snapshot", "--label", "live", one_machine.folder("shop"))
    box.run("echo 1 > a")
    assert changed(one_machine, "live") == {"/workspace/a": "added"}
    assert "is running" in one_machine.run("undo", "live", "--yes").stderr
    assert "changed 1 file (+1 −0)" in box.finish()


def test_rm_frees_a_sessions_snapshots_and_doctor_shows_their_size(one_machine):
    machine, content = one_machine, os.urandom(3 << 20)
    session, _ = recorded(machine, machine.folder("shop", {"big": content}), script="rm big")
    checks = json.loads(machine.run("doctor", "--json").stdout)["checks"]
    assert "3.0 MiB" in next(each["reason"] for each in checks if each["name"] == "snapshots")
    assert content in stored(machine)
    assert machine.run("rm", session).returncode == 0
    assert stored(machine) == b""
