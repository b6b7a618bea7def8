"""Everyday life on the host ends no session, and raises only the alerts that it must."""

import os
import signal
import subprocess
import sys

import pytest

from tests.e2e.test_descriptors import hard_limit
from tests.e2e.test_guard_lifetime import copies_of_the_secret, log_in
from tests.e2e.test_host_events import MAIN
from tests.support.machine import account
from tests.support.model import bash
from tests.support.remotes import need
from tests.support.servers import wait_for
from tests.support.workspaces import (
    DOTENV,
    STAND_IN,
    LiveBox,
    alerts,
    repository,
    state_of_process,
    watchdog_of,
)


def wait_for_mount(box, path):
    wait_for(lambda: f"/workspace/{path} " in box.run("cat /proc/self/mountinfo"))


@pytest.mark.parametrize(("name", "rule"), [(".envrc", ()), ("notes", ("--protect", "notes"))])
def test_a_protected_file_that_becomes_a_symlink_stays_protected(machine, name, rule):
    shop = repository(machine, untracked={name: "old\n", "shared/file": "new\n"})
    box = LiveBox(machine, *rule, shop)
    assert box.run("echo more >> shared/file") == ""
    machine.shell(f"ln -sf shared/file {name}", cwd=shop)
    wait_for_mount(box, "shared/file")
    assert box.run(f"cat {name}") == "new\nmore"
    assert "Read-only" in box.run(f"echo evil >> {name}")
    assert "busy" in box.run(f"rm {name}")
    machine.shell(f"rm {name}; echo back > {name}", cwd=shop)
    wait_for(lambda: box.run(f"cat {name}") == "back" and "Read-only" in box.run(f"touch {name}"))
    box.finish()
    assert alerts(machine, "guard-lost") == []


def test_hooks_that_become_a_symlink_are_still_watched(one_machine):
    shop = repository(one_machine, tracked={"hooks/pre-commit": "true\n"})
    box = LiveBox(one_machine, shop)
    one_machine.shell("rm -r .git/hooks; ln -s ../hooks .git/hooks", cwd=shop)
    wait_for_mount(box, ".git/hooks")
    assert "busy" in box.run("rm .git/hooks")
    box.run("echo evil > hooks/pre-push")
    box.finish()
    assert "/workspace/.git/hooks/pre-push" in alerts(one_machine, "host-run-file")
    assert alerts(one_machine, "guard-lost") == []


def test_a_symlink_from_a_protected_path_uncovers_no_secret(one_machine):
    shop = one_machine.folder("shop", {"notes": "x", ".env": DOTENV})
    box = LiveBox(one_machine, "--protect", "notes", shop)
    one_machine.shell("ln -sf .env notes", cwd=shop)
    wait_for_mount(box, "notes")
    assert box.run("cat notes .env").count(STAND_IN) == 2
    box.finish()


def test_a_change_that_only_the_host_can_have_made_raises_no_alert(one_machine):
    files = {".vscode/settings.json": "{}", ".envrc": "true\n", ".mcp.json": "{}"}
    shop = repository(one_machine, untracked=files)
    os.link(shop / ".envrc", shop / "other-name")
    box = LiveBox(one_machine, shop)
    one_machine.shell("echo >> .vscode/settings.json; echo true > .git/hooks/pre-push", cwd=shop)
    one_machine.shell("rm .mcp.json", cwd=shop)
    box.run("echo evil >> other-name; rm other-name; echo evil > .mcp.json")
    box.finish()
    expected = ["/workspace/.envrc", "/workspace/.mcp.json"]
    assert sorted(alerts(one_machine, "host-run-file")) == expected


def test_the_first_use_of_lfs_in_a_box_names_the_hook_that_the_host_lacks(one_machine):
    need("git-lfs")
    shop = repository(one_machine)
    one_machine.shell("git lfs install --skip-repo")
    plain = one_machine.run(shop, "--exec", "echo x > a; git add a")
    assert (plain.returncode, alerts(one_machine)) == (0, [])
    done = one_machine.run(shop, "--exec", "git lfs track '*.bin'; echo x > a.bin; git add -A")
    assert alerts(one_machine, "lfs-hook-missing") == ["/workspace"]
    assert "git lfs update" in done.stderr


def test_a_child_that_is_killed_for_memory_is_reported_at_once_and_once(one_machine):
    account("root")
    box = LiveBox(one_machine, "--memory", "96m", one_machine.folder("shop"))
    assert box.run("python3 -c 'b\"x\" * (160 << 20)'; echo $?").endswith("137")
    wait_for(lambda: alerts(one_machine, "out-of-memory"))
    box.finish()
    assert alerts(one_machine) == [("out-of-memory", None)]


def test_any_command_deletes_the_watched_copies_that_sigkill_left(one_machine):
    box = LiveBox(one_machine, "--watch", "keys", one_machine.folder("shop", {"keys/a": DOTENV}))
    one_machine.run("profile", "list")
    assert len(copies_of_the_secret(one_machine)) == 1
    watchdog = watchdog_of(box.process.pid)
    os.kill(watchdog, signal.SIGSTOP)
    wait_for(lambda: state_of_process(watchdog) == "T")
    box.process.kill()
    box.process.wait()
    os.kill(watchdog, signal.SIGKILL)
    assert len(copies_of_the_secret(one_machine)) == 1
    one_machine.run("profile", "list")
    assert copies_of_the_secret(one_machine) == []


def test_exec_is_refused_before_it_takes_the_guards_descriptors(one_machine):
    run = (one_machine.folder("shop"), "--label", "shop", "--exec", "echo up; cat")
    session = one_machine.spawn(*run, preexec_fn=hard_limit(480))
    assert session.stdout.readline() == "up\n", session.stderr.read()
    clients = []
    while not clients or clients[-1].stdout.readline():
        assert len(clients) < 20
        clients.append(one_machine.spawn("exec", "shop", "--", "sh", "-c", "echo up; cat"))
    assert "raise `ulimit -Hn`" in clients[-1].stderr.read()
    clients[0].communicate("")
    wait_for(lambda: one_machine.run("exec", "shop", "true").returncode == 0)


def test_a_state_folder_that_is_mounted_noexec_runs_an_agent_and_its_git(one_machine, model):
    account("root")
    files = {".gitignore": "!.env\n"}  # With this line, `git` in the box is a wrapper script.
    shop = repository(one_machine, tracked=files, untracked={".env": DOTENV})
    state = one_machine.folder(one_machine.state)
    subprocess.run(["mount", "-t", "tmpfs", "-o", "noexec", "state", state], check=True)
    try:
        model.script(bash("git add -A && git diff --cached --name-only && echo added"))
        warned = one_machine.run(shop, "--exec", "true")
        log_in(one_machine)
        done = one_machine.run(shop, "-p", "go", env=model.env)
    finally:
        subprocess.run(["umount", "--lazy", state], check=True)
    assert (done.returncode, model.results[0].text) == (0, "added"), done.stderr
    assert "the box cannot run" in warned.stderr and "the box cannot run" not in done.stderr


def test_a_supervisor_that_is_busy_with_guards_is_not_taken_to_hang(one_machine):
    slow = """
import time
from claude_box.engines.namespaces import Namespaces
cover = Namespaces.cover
Namespaces.cover = lambda *arguments: (time.sleep(0.5), cover(*arguments))
"""
    one_machine.program = [sys.executable, "-P", "-c", slow + MAIN]
    shop = one_machine.folder("shop", {f"{number}.txt": "x" for number in range(10)})
    box = LiveBox(one_machine, "--protect", "*.txt", shop)
    with box.supervisor_paused():
        one_machine.shell("sed -i s/x/y/ *.txt", cwd=shop)
    wait_for_mount(box, "9.txt")
    box.finish()
    assert alerts(one_machine, "box-paused") == []
