"""`--copy`: the box works on its own copy, and the user's folder is not touched."""

import json
import os
import socket
import threading

import pytest

from tests.support.engines import answers
from tests.support.servers import wait_for
from tests.support.trees import account
from tests.support.workspaces import (
    DOTENV,
    PRIVATE_KEY,
    SECRET,
    STAND_IN,
    LiveBox,
    alerts,
    attempts,
    repository,
    taints,
)

LISTING = "find . -name .git -prune -o -printf '%p %y %m %T@ %l\\n' | LC_ALL=C sort"


def copies(machine):
    return sorted(machine.state.glob("workspaces/*/copies/*"))


def stored_anywhere(machine, text):
    return machine.shell(f"grep -rlsF -- {text} {machine.state}", check=False).stdout.split()


def test_the_box_gets_a_true_copy_and_the_hosts_folder_stays_as_it_is(engine_machine):
    machine = engine_machine
    shop = repository(
        machine,
        tracked={".gitignore": "node_modules\n", "src/a.py": "a\n"},
        untracked={"src/a.py": "edited\n", "notes": "n\n", "node_modules/x/cli": "echo ran\n"},
    )
    machine.shell(
        "chmod 750 node_modules/x/cli; mkdir -m 500 empty; ln -s src/a.py link\n"
        "ln -s /etc/hostname out; touch -d 2001-02-03 notes src\n"
        "git stash store $(git stash create)",
        cwd=shop,
    )
    same = {"files": LISTING, "git": "git status -s; git log --oneline; git stash list"}
    on_host = {name: machine.shell(text, cwd=shop).stdout.strip() for name, text in same.items()}
    before = account(shop)
    said = answers(
        machine,
        *("--copy", shop),
        **same,
        where="pwd; sh node_modules/x/cli",
        work=f"echo more >> {shop}/notes && git commit -qam boxed && cat notes && rm -rf src .git",
    )
    assert said == {**on_host, "where": "/workspace\nran", "work": "n\nmore"}
    assert account(shop) == before
    assert [(each / "notes").read_text() for each in copies(machine)] == ["n\nmore\n"]


def test_the_user_goes_on_working_unseen(one_machine):
    shop = repository(one_machine)
    box = LiveBox(one_machine, "--copy", shop)
    one_machine.shell("echo host >> README; git commit -qam host; git switch -qc new", cwd=shop)
    assert box.run("cat README; git branch; git log --format=%s") == "shop\n* main\nfirst"
    box.finish()


def test_hidden_secrets_are_in_neither_the_copy_nor_its_snapshots(engine_machine):
    machine = engine_machine
    secrets = {".env": DOTENV, ".env~": DOTENV, "api/.env": DOTENV, "id_rsa": PRIVATE_KEY}
    shop = repository(machine, untracked={**secrets, "app.p12": SECRET, "exports/all": SECRET})
    machine.shell(
        f"ln .env other-name; git remote add origin https://ada:{SECRET}@example.org/shop", cwd=shop
    )
    with socket.socket(socket.AF_UNIX) as listener:
        listener.bind(str(shop / "daemon.sock"))
        said = answers(
            machine,
            *("--copy", "--hide", "exports", shop),
            found=f"grep -rlF {SECRET} .; find . -type s",
            dotenv="cat .env",
            write="(echo A=b >> .env) 2>/dev/null || echo refused",
            git="git add -A; git status -s; git remote get-url origin",
        )
    assert STAND_IN in said.pop("dotenv")
    assert said == {"found": "", "write": "refused", "git": "https://example.org/shop"}
    assert "hid 8 secret-shaped files" in said.stderr  # With the link, socket and git config.
    assert stored_anywhere(machine, SECRET) == []
    assert stored_anywhere(machine, "ada@example.org") != []


def test_a_secret_that_is_shown_is_copied(one_machine):
    shop = repository(one_machine, untracked={".env": DOTENV})
    assert answers(one_machine, "--copy", "--show", ".env", shop, read="cat .env") == {
        "read": DOTENV.strip()
    }


class SavingEditor(threading.Thread):
    """Saves a secret again and again by way of temporary files, as editors and tools do."""

    def __init__(self, folder):
        super().__init__()
        self.folder, self.saves, self.stopped = folder, 0, threading.Event()

    def run(self):
        names = (".env~", "tmpq81zk", ".env.tmp.1.2", "sedAb12Cd", ".env___jb_tmp___")
        while not self.stopped.wait(0.002):
            draft = self.folder / names[self.saves % len(names)]
            draft.write_text(f"{DOTENV}SAVE={self.saves}\n")
            self.stopped.wait(0.002)
            draft.replace(self.folder / ".env")
            self.saves += 1

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self.stopped.set()
        self.join()


READING_LOOP = f"""
until [ -e /mnt/signals/stop ]; do
    for file in .env* tmp* sed*; do
        read -r line < "$file" && case $line in *{SECRET}*) echo leaked; exit; esac
    done 2>/dev/null
done; echo unseen
"""


@pytest.mark.parametrize(("mode", "seen"), [([], "leaked"), (["--copy"], "unseen")])
def test_a_reading_loop_beside_a_saving_editor_gets_the_secret_only_in_place(
    one_machine, mode, seen
):
    shop = repository(one_machine, untracked={".env": DOTENV})
    signals = one_machine.folder("signals")
    box = LiveBox(one_machine, *mode, "--ro", signals, shop)
    with SavingEditor(shop) as editor:
        if mode:
            stop = lambda: (wait_for(lambda: editor.saves > 100), (signals / "stop").touch())  # noqa: E731
            threading.Thread(target=stop).start()
        assert box.run(READING_LOOP) == seen
    if mode:
        box.finish()
        assert (alerts(one_machine), taints(one_machine)) == ([], [])


def test_a_secret_that_is_saved_while_the_copy_is_made_stays_out(one_machine):
    shop = repository(one_machine, untracked={".env": DOTENV})
    with SavingEditor(shop):
        for _ in range(6):
            said = answers(one_machine, "--copy", shop, found=f"grep -rl {SECRET} .; cat README")
            assert said == {"found": "shop"}
    assert stored_anywhere(one_machine, SECRET) == []


def test_path_rules_and_labels_hold_in_the_copy(engine_machine):
    machine = engine_machine
    files = {
        "db/schema": "s",
        "data/raw": SECRET,
        "data/out/x": "x",
        "ledger": "l",
        "vendor/v": "v",
    }
    shop = repository(machine, tracked={"tracked.txt": SECRET}, untracked={**files, "real": "r"})
    machine.shell(f"ln -s {shop}/real linked", cwd=shop)
    rules = ["--protect", "db", "--hide", "data", "--write", "data/out", "--watch", "ledger"]
    rules += ["--hide", "tracked.txt", "--protect", "linked", "--ro", shop / "vendor"]
    allowed = ["cat db/schema ledger", "echo y >> data/out/x", "git diff --quiet", "touch new"]
    blocked = [f"touch {path}" for path in ("db/schema", "ledger", "real", "vendor/v", "data/new")]
    blocked += ["cat data/raw", f"grep {SECRET} tracked.txt", "mv db moved"]
    assert attempts(machine, ["--copy", *rules, shop], *allowed, *blocked) == allowed
    assert taints(machine) == [("secret", "/workspace/ledger")]
    assert stored_anywhere(machine, SECRET) == []


def test_a_rule_holds_in_a_read_only_mount_of_the_users_folder(one_machine):
    shop = repository(one_machine, "code/shop", untracked={"exports/all": SECRET, ".env": DOTENV})
    arguments = ["--copy", "--hide", "exports", "--ro", shop.parent, shop]
    tries = ["cat /mnt/code/shop/README", f"grep -r {SECRET} /mnt/code/ /workspace/"]
    assert attempts(one_machine, arguments, *tries) == tries[:1]


def test_a_mount_that_would_write_the_users_folder_is_refused(one_machine):
    shop = repository(one_machine, "code/shop")
    done = one_machine.run("--copy", "--rw", shop.parent, shop, "--exec", "true")
    assert done.returncode == 2
    assert "would let the box write in ~/code/shop" in done.stderr


def test_what_the_host_runs_is_the_agents_own_in_the_copy(machine):
    files = {".mcp.json": "{}", ".claude/settings.local.json": "{}", ".env": DOTENV}
    shop = repository(machine, untracked={**files, "api/.env": DOTENV, "api/a": "a"})
    hook = ".git/hooks/pre-commit"
    commands = [
        "echo 1 > .mcp.json && echo 1 > .claude/settings.local.json && touch CLAUDE.md",
        "git config a.b c && git remote add origin ../x && git branch -m renamed",
        f"printf '#!/bin/sh\\ntouch ran' > {hook} && chmod +x {hook}",
        "git commit --allow-empty -m hooked && rm ran",
        "git worktree add wt && git worktree remove wt",
        "mv api moved && git stash --all && git stash pop && git clean -fdx",
    ]
    assert attempts(machine, ["--copy", shop], *commands) == commands
    assert alerts(machine) == []
    assert not (shop / hook).exists()


def test_an_identity_chosen_by_the_folder_holds_in_the_copy(one_machine):
    shop = one_machine.folder("work/shop")
    one_machine.write("work.config", "[user]\nemail = ada@work.example\n")
    one_machine.write(".gitconfig", '[includeIf "gitdir:~/work/"]\npath = work.config\n')
    one_machine.shell("git init -q", cwd=shop)
    said = answers(one_machine, "--copy", shop, email="git config user.email")
    assert said == {"email": "ada@work.example"}


def test_root_copies_another_users_folder_as_it_mounts_it(one_machine):
    if os.getuid() != 0:
        pytest.skip("needs root")
    shop = repository(one_machine, untracked={".env": DOTENV})
    one_machine.shell("chown -R 4321:4321 .", cwd=shop)
    tries = ["cat README", "git status", "echo more >> README", "git commit -am boxed"]
    in_copy = attempts(one_machine, ["--copy", shop], *tries)
    assert in_copy == attempts(one_machine, [shop], *tries)
    assert {path.lstat().st_uid for path in copies(one_machine)[0].iterdir()} == {4321}


def test_dry_run_verify_and_why_tell_of_the_copy_and_leave_none(engine_machine):
    machine = engine_machine
    shop = repository(machine, untracked={".env": DOTENV, "db/a": "a", ".mcp.json": "{}", "x": "x"})
    arguments = ["--copy", "--protect", "db", "--hide", "x", shop]
    plan = machine.run("--dry-run", *arguments).stdout
    assert "~/shop at /workspace, copy" in plan
    assert "/workspace/.env: dotenv, hidden" in plan
    assert "host-runs-it" not in plan
    assert "/copies/" in plan.splitlines()[-1]
    verified = machine.run("verify", "--json", *arguments)
    assert verified.returncode == 0, verified.stdout + verified.stderr
    assert [each["readable"] for each in json.loads(verified.stdout)["secrets"]] == [False]
    for verb, path, verdict in [("write", ".git/config", "allow"), ("read", ".env", "deny")]:
        assert machine.run("why", verb, path, *arguments).stdout.startswith(verdict)
    assert copies(machine) == []


def test_a_launch_that_fails_leaves_no_copy(one_machine):
    shop = repository(one_machine)
    running = LiveBox(one_machine, "--copy", "--label", "taken", shop)
    assert one_machine.run("--copy", "--label", "taken", shop, "--exec", "true").returncode == 2
    running.finish()
    assert len(copies(one_machine)) == 1


def test_the_next_launch_removes_the_copy_of_a_killed_launch_but_not_of_a_killed_session(
    one_machine,
):
    shop = repository(one_machine, untracked={f"many/{n}": "" for n in range(3000)})
    session = LiveBox(one_machine, "--copy", shop)
    kept = copies(one_machine)
    launch = one_machine.spawn("--copy", shop, "--exec", "true")
    while copies(one_machine) == kept:
        assert launch.poll() is None
    for process in (launch, session.process):
        process.kill()
        process.wait()
    assert len(copies(one_machine)) == 2
    elsewhere = one_machine.folder("elsewhere")
    wait_for(lambda: one_machine.run(elsewhere, "--exec", "true") and copies(one_machine) == kept)
