"""Which folders a session records, and what it never reads."""

import os

from tests.support.changes import changed, recorded, stored, undo
from tests.support.trees import account
from tests.support.workspaces import LiveBox, alerts, repository, taints


def test_nested_and_duplicate_mounts_are_listed_once(one_machine):
    shop = one_machine.folder("work/shop", {"lib/a": "a"})
    work, docs = one_machine.folder("work", {"b": "b"}), one_machine.folder("docs", {"c": "c"})
    before = account(work)
    mounts = ("--rw", shop / "lib", "--rw", f"again={shop}", "--rw", work, "--ro", docs)
    box = LiveBox(one_machine, "--snapshot", "--label", "x", shop, *mounts)
    box.run("echo x > /mnt/lib/a; echo x > /mnt/again/new; echo x > /mnt/work/b")
    (docs / "c").write_text("the user's")
    assert "changed 3 files" in box.finish()
    assert list(changed(one_machine, "x")) == ["/workspace/lib/a", "/workspace/new", "/mnt/work/b"]
    undo(one_machine, "x")
    assert account(work) == before and (docs / "c").read_text() == "the user's"


def test_linked_worktrees_git_folder_is_restored(one_machine):
    shop = repository(one_machine)
    one_machine.shell("git worktree add -qb side ../side; git branch kept", cwd=shop)
    side, state = one_machine.home / "side", "git status -sb; git log --all --format='%H %d'"
    before = one_machine.shell(state, cwd=side).stdout
    script = "echo x > a; git add a; git commit -qm a; git branch -D kept"
    session, _ = recorded(one_machine, side, script=script)
    assert changed(one_machine, session) == {"/workspace/a": "added"}
    undo(one_machine, session)
    assert one_machine.shell(state, cwd=side).stdout == before


def test_what_a_rule_reopens_is_recorded_and_its_neighbours_are_not(one_machine):
    files = {"src/open/a": "a\n", "src/b": "b\n", "src/shut": "protected text"}
    shop = one_machine.folder("shop", files)
    rules = ("--protect", "/workspace/src", "--write", "src/open", "--write", "src/b")
    session, _ = recorded(one_machine, shop, *rules, script="echo x > src/open/a; echo x > src/b")
    assert set(changed(one_machine, session, "src", cwd=shop)) == {
        "/workspace/src/open/a",
        "/workspace/src/b",
    }
    patch = one_machine.run("diff", session).stdout
    one_machine.shell("git apply -R --check", cwd=shop, input=patch)
    assert b"protected text" not in stored(one_machine)
    undo(one_machine, session)
    assert {path: (shop / path).read_text() for path in files} == files


def test_secrets_are_never_stored_and_a_snapshot_taints_nothing(machine):
    secrets = {".env": "KEY=hush-env\n", "private/plan": "hush-plan", "watched": "hush-watched"}
    many = {f"inbox/{number}": "hush-mail" for number in range(1100)}  # So it is watched in place.
    shop = repository(machine, untracked={**secrets, **many, ".env.bak": "KEY=hush-old\n"})
    machine.shell("git remote add origin https://ada:hush-login@example.org/shop", cwd=shop)
    rules = ("--hide", "private", "--watch", "watched", "--untrusted", "inbox")
    box = LiveBox(machine, "--snapshot", "--label", "x", *rules, shop)
    with box.supervisor_paused():
        machine.shell("echo hush-swap > .env.swp; cp .env .env~; ln .env linked", cwd=shop)
    box.run("echo plain-text > a")
    assert changed(machine, "x") == {"/workspace/a": "added"}
    box.finish()
    assert b"plain-text" in stored(machine) and b"hush" not in stored(machine)
    assert ("untrusted", "/workspace/inbox") not in [(k, s[:16]) for k, s in taints(machine)]
    assert ".env~" in machine.run("diff", "x").stderr
    undo(machine, "x")
    assert {".env", ".env~", ".env.swp", "linked"} <= set(os.listdir(shop))


def test_snapshots_trip_no_guard(one_machine):
    shop = repository(one_machine, untracked={".env": "KEY=hush\n", "watched": "x", ".envrc": ""})
    recorded(one_machine, shop, "--watch", "watched", script="touch a")
    assert taints(one_machine) == alerts(one_machine) == []
    recorded(one_machine, shop, "--watch", "watched", script="cat watched")
    assert taints(one_machine) == [("secret", "/workspace/watched")]


def test_login_in_a_git_config_that_the_box_may_write_is_not_stored(one_machine):
    shop = repository(one_machine)
    one_machine.shell("git remote add origin https://ada:hush-login@example.org/shop", cwd=shop)
    recorded(one_machine, shop, "--secrets", "show", "--write", ".git", script="git config a.b c")
    assert b"hush-login" not in stored(one_machine)
