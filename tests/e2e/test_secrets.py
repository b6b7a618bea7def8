"""Secret-shaped files are hidden by default, and stay hidden."""

import contextlib
import json
import os
import shutil
import socket
import sys
from pathlib import Path

from tests.support.machine import Machine, account
from tests.support.remotes import need
from tests.support.servers import wait_for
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


def test_a_finding_is_replaced_by_a_read_only_stand_in(machine):
    shop = machine.folder("shop", {".env": DOTENV, "keys/id_ed25519": PRIVATE_KEY})
    before = (shop / ".env").stat()
    done = machine.run(shop, "--exec", "cat .env keys/*; . ./.env && echo loads; echo x > .env")
    assert done.stdout.count(STAND_IN) == 2
    assert SECRET not in done.stdout + done.stderr
    assert "loads" in done.stdout
    assert "Read-only file system" in done.stderr
    assert "hid 2 secret-shaped files: /workspace/.env, /workspace/keys/id_ed25519 (--show" in (
        done.stderr
    )
    after = (shop / ".env").stat()
    assert (after.st_mtime_ns, after.st_ctime_ns) == (before.st_mtime_ns, before.st_ctime_ns)


def test_show_leaves_findings_readable(one_machine):
    shop = one_machine.folder("shop", {".env": DOTENV, "api/.env.local": DOTENV})
    reads = [f"grep {SECRET} .env", f"grep {SECRET} api/.env.local"]
    assert attempts(one_machine, ["--show", "api/.env.local", shop], *reads) == reads[1:]
    assert attempts(one_machine, ["--secrets", "show", shop], *reads) == reads
    assert attempts(one_machine, ["--write", "api", "--protect", ".env", shop], *reads) == []


def test_a_json_stand_in_is_json(one_machine):
    shop = one_machine.folder("shop", {"credentials.json": json.dumps({"api_key": SECRET})})
    assert STAND_IN in json.loads(one_machine.run(shop, "--exec", "cat *.json").stdout)["//"]


def test_npm_and_a_dotenv_loader_take_a_stand_in_for_an_empty_file(one_machine):
    need("npm")
    files = {
        ".env": DOTENV,
        ".npmrc": f"//registry.example.org/:_authToken={SECRET}\ninit-license={SECRET}\n",
        "package.json": '{"scripts": {"test": "echo tested"}}',
    }
    shop = one_machine.folder("shop", files)
    shutil.copy(Path(sys.executable).with_name("uv"), shop)
    script = (
        "npm install --offline -s && npm test -s && npm config get init-license && "
        "./uv run --no-project --env-file .env sh -c 'echo ${API_TOKEN-unset}'"
    )
    done = one_machine.run(shop, "--exec", script)
    assert done.stdout.split() == ["tested", "ISC", "unset"], done.stderr
    assert "warn" not in done.stderr
    done = one_machine.run("--secrets", "show", shop, "--exec", script)
    assert done.stdout.split() == ["tested", SECRET, SECRET], done.stderr


def test_a_socket_in_a_mount_cannot_be_connected_to(machine):
    shop, run = machine.folder("shop"), machine.folder("run")
    connect = "python3 -c \"import socket; socket.socket(1).connect('/mnt/run/db.sock')\""
    with socket.socket(socket.AF_UNIX) as listener:
        listener.bind(str(run / "db.sock"))
        listener.listen()
        machine.own(run)
        assert attempts(machine, ["--ro", run, shop], connect) == []
        assert attempts(machine, ["--show", "/mnt/run/db.sock", "--ro", run, shop], connect)


def test_git_add_never_stages_a_stand_in(machine):
    odd = "odd [name]*/.env"
    shop = repository(machine, untracked={".env": DOTENV, odd: DOTENV, "data/x": "", "new": ""})
    script = (
        "git add -A && git status -s && git init -q /tmp/other && cd /tmp/other && "
        "touch .env && git add -A && git status -s"
    )
    done = machine.run("--hide", "data", shop, "--exec", script)
    assert done.stdout == "A  new\nA  .env\n", done.stderr


def test_git_add_leaves_out_a_stand_in_that_a_gitignore_lets_through(machine):
    lists = {".gitignore": ".env*\n!.env.example\n!data/**\n"}
    files = {"a [b]/.env.example": DOTENV, ".env.example": "A=\n", "data/x": "", "new": ""}
    shop = repository(machine, tracked=lists, untracked=files)
    script = "cd a* && git add -A && git commit -qm x && git show --format= --name-only; git add no"
    done = machine.run("--hide", "data", shop, "--exec", script)
    assert (done.returncode, done.stdout) == (128, ".env.example\nnew\n"), done.stderr
    assert alerts(machine) == []


def test_a_tracked_finding_is_left_and_said(one_machine):
    shop = repository(one_machine, tracked={".env": DOTENV})
    done = one_machine.run(shop, "--exec", "cat .env; git status -s")
    assert done.stdout == DOTENV
    assert "not hidden, because tracked by git" in done.stderr


def test_a_tracked_finding_is_hidden_when_its_repository_is_not_in_the_box(one_machine):
    shop = repository(one_machine, tracked={"api/.env": DOTENV})
    assert STAND_IN in one_machine.run(shop / "api", "--exec", "cat .env").stdout


def test_staging_a_stand_in_does_not_get_the_file_shown_next_time(machine):
    shop = repository(machine, untracked={".env": DOTENV})
    assert attempts(machine, [shop], "git add -f .env")
    assert alerts(machine, "stand-in-staged") == ["/workspace/.env"]
    done = machine.run(shop, "--exec", "cat .env")
    assert STAND_IN in done.stdout
    assert "still hidden" in done.stderr
    machine.shell("git add -f .env", cwd=shop)  # The user's own choice is respected.
    assert machine.run(shop, "--exec", "cat .env").stdout == DOTENV


def test_closing_a_folder_does_not_keep_the_next_scan_out():
    with contextlib.closing(Machine(account("user"))) as machine:
        shop = machine.folder("shop", {"a/.env": DOTENV, "b/.env": DOTENV, "c/.env": DOTENV})
        assert attempts(machine, [shop], "chmod 0 a && chmod 400 b && touch c/pyvenv.cfg")
        scanned = json.loads(machine.run("scan", "--json", shop).stdout)
        assert not scanned["complete"]
        reads = [f"chmod 700 {name}; grep {SECRET} {name}/.env" for name in "abc"]
        assert attempts(machine, [shop], *reads, "mv c node_modules") == []
        assert attempts(machine, ["--secrets", "show", shop], *reads) == reads


def test_other_hard_links_are_warned_about(one_machine):
    shop = one_machine.folder("shop", {".env": DOTENV})
    assert "hard links" not in one_machine.run(shop, "--exec", "true").stderr
    os.link(shop / ".env", shop / "copy")
    assert "hard links lead to /workspace/.env" in one_machine.run(shop, "--exec", "true").stderr


def test_a_login_in_git_config_is_taken_out_and_git_still_works(one_machine):
    shop = repository(one_machine)
    one_machine.shell(f"git remote add origin https://ada:{SECRET}@git.example.org/a", cwd=shop)
    script = f"! grep {SECRET} .git/config && git commit -qm x --allow-empty && git remote -v"
    assert "origin\thttps://git.example.org/a" in one_machine.run(shop, "--exec", script).stdout


def test_a_login_is_taken_out_of_a_submodules_and_a_bare_repositorys_config(one_machine):
    library, shop = repository(one_machine, "library"), repository(one_machine)
    one_machine.shell(
        f"git -c protocol.file.allow=always submodule -q add {library} lib\n"
        f"git clone -q --bare {library} ../bare; git -C ../bare worktree add -q ../feature\n"
        "for each in lib ../bare; do\n"
        f"git -C $each remote set-url origin https://ada:{SECRET}@git.example.org/a; done",
        cwd=shop,
    )
    script = "git submodule -q update; cd lib; git remote get-url origin"
    for workspace in (shop, shop / "lib", one_machine.home / "feature"):
        done = one_machine.run(workspace, "--exec", script)
        assert done.stdout == "https://git.example.org/a\n", done.stderr
        assert "fatal" not in done.stderr
    assert SECRET in one_machine.run("--secrets", "show", shop, "--exec", script).stdout


def test_a_guard_is_put_back_when_the_host_saves_the_file(machine):
    shop = machine.folder("shop", {"api/.env": DOTENV, "schema": "old"})
    box = LiveBox(machine, "--protect", "schema", shop)
    saves = ["echo $0 > new; mv new $1", "mv $1 old; echo $0 > $1; rm old", "rm $1; echo $0 > $1"]
    for save in saves:
        for path in ("api/.env", "schema"):
            machine.shell(f"sh -c '{save}' {DOTENV.strip()} {path}", cwd=shop)
            wait_for(lambda: box.run(f"grep -c ' /workspace/{path} ' /proc/self/mountinfo") == "1")  # noqa: B023
        assert STAND_IN in box.run("cat api/.env")
        assert SECRET in box.run("cat schema")
        assert "Read-only" in box.run("echo x > schema")
    box.finish()
    assert "/workspace/api/.env" not in alerts(machine, "guard-gap")
    assert taints(machine) == []


def test_an_open_in_the_gap_raises_an_alert_and_taints(machine):
    shop = machine.folder("shop", {".env": DOTENV, ".env.other": DOTENV, "schema": ""})
    box = LiveBox(machine, "--protect", "schema", shop)
    with box.supervisor_paused():
        machine.shell("for f in .env .env.other schema; do cp $f new; mv new $f; done", cwd=shop)
        assert SECRET in box.run("cat .env; echo x > schema")
    assert "/workspace/.env was replaced on the host" in box.finish()
    assert alerts(machine, "guard-gap") == ["/workspace/.env", "/workspace/schema"]
    assert taints(machine) == [("secret", "/workspace/.env")]


def test_moving_the_file_away_in_the_gap_taints(one_machine):
    shop = one_machine.folder("shop", {".env": DOTENV})
    box = LiveBox(one_machine, shop)
    with box.supervisor_paused():
        one_machine.shell("cp .env new; mv new .env", cwd=shop)
        box.run("mv .env loot")
    box.finish()
    assert taints(one_machine) == [("secret", "/workspace/.env")]


def test_guards_return_when_the_host_replaces_their_folder(machine):
    shop = machine.folder("shop", {"api/conf/.env": DOTENV})
    box = LiveBox(machine, shop)
    with box.supervisor_paused():
        machine.shell("cp -r api ../new; rm -r api; mv ../new api", cwd=shop)
        box.run("true")
    wait_for(lambda: STAND_IN in box.run("cat api/conf/.env"))
    wait_for(lambda: alerts(machine, "guard-gap") == ["/workspace/api/conf/.env"])


def test_a_hidden_file_that_becomes_a_symlink_hides_what_it_leads_to(one_machine):
    shop = one_machine.folder("shop", {".env": DOTENV, "elsewhere": DOTENV})
    box = LiveBox(one_machine, shop)
    one_machine.shell("ln -s elsewhere new; mv new .env", cwd=shop)
    wait_for(lambda: STAND_IN in box.run("cat .env"))
    box.finish()
    assert alerts(one_machine, "guard-lost") == []


def test_a_secret_that_appears_mid_session_raises_an_alert(machine):
    shop = machine.folder("shop", {"src/main": ""})
    box = LiveBox(machine, shop)
    box.wait_until_watching(shop / "src")
    machine.write(shop / "src/.env.example", "API_TOKEN=changeme\n")
    machine.write(shop / "node_modules/x/.env", DOTENV)
    machine.write(shop / "src/.env", DOTENV)
    machine.write(shop / "new/deep/id_rsa", PRIVATE_KEY)
    expected = ["/workspace/new/deep/id_rsa", "/workspace/src/.env"]
    wait_for(lambda: sorted(alerts(machine, "new-secret")) == expected)
    assert SECRET not in box.finish()
    assert sorted(alerts(machine, "new-secret")) == expected


def test_scan_command_lists_findings_and_exits_one(one_machine):
    shop = repository(one_machine, tracked={"id_rsa": PRIVATE_KEY}, untracked={".env": DOTENV})
    done = one_machine.run("scan", "--json", shop)
    assert done.returncode == 1
    assert json.loads(done.stdout)["findings"] == [
        {"path": f"/workspace/{name}", "host_path": str(shop / name), "kind": kind, "tracked": git}
        for name, kind, git in ((".env", "dotenv", False), ("id_rsa", "private-key", True))
    ]
    assert "/workspace/id_rsa  (in git)" in one_machine.run("scan", shop).stdout
    assert one_machine.run("scan", one_machine.folder("empty")).returncode == 0


def test_the_users_own_ignore_list_still_applies_beside_a_stand_in(one_machine):
    shop = repository(one_machine, untracked={".env": DOTENV, "a.swp": "", "new": ""})
    one_machine.write(".config/git/ignore", "*.swp")
    own_setting = ["--env", "GIT_CONFIG_COUNT=0"]
    assert one_machine.run(*own_setting, shop, "--exec", "git status -s").stdout == "?? new\n"


def test_removing_the_symlink_that_names_a_secret_raises_an_alert(one_machine):
    shop = one_machine.folder("shop", {"settings/live": DOTENV})
    (shop / ".env").symlink_to("settings/live")
    assert STAND_IN in one_machine.run(shop, "--exec", "cat .env").stdout
    assert alerts(one_machine) == []
    assert attempts(one_machine, [shop], "rm .env")
    assert alerts(one_machine) == [("link-changed", "/workspace/.env")]


def test_root_can_launch_beside_a_secret_in_another_users_private_folder():
    with contextlib.closing(Machine(account("root"))) as machine:
        shop = machine.folder("shop", {"db/data/.env": DOTENV})
        os.chown(shop / "db", 4242, 4242)
        (shop / "db").chmod(0o700)
        assert attempts(machine, [shop], "touch new", "ls db/data") == ["touch new"]
