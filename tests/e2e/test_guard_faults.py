"""The guards when things go wrong around them."""

import shutil

from tests.support.servers import wait_for
from tests.support.workspaces import (
    DOTENV,
    STAND_IN,
    LiveBox,
    alerts,
    repository,
    taints,
)

# The limit is set in a user namespace of the test's own, so the machine's stays as it is.
WITH_FEW_WATCHES = 'echo $0 > /proc/sys/user/max_inotify_watches && exec "$@"'


def limit_watches(machine, watches):
    unshare = [shutil.which("unshare"), "--user", "--map-root-user"]
    machine.program = [*unshare, "sh", "-c", WITH_FEW_WATCHES, str(watches), *machine.program]


def test_nothing_is_left_in_the_workspace_after_sigkill(machine):
    files = {".env": DOTENV, "data/a": "", "rows": "", ".mcp.json": "{}"}
    shop = repository(machine, untracked=files)
    shutil.rmtree(shop / ".git/hooks")

    def look():
        return {path: path.lstat().st_ctime_ns for path in (shop, *shop.rglob("*"))}

    before = look()
    box = LiveBox(machine, "--hide", "data", "--hide", "missing", "--watch", "rows", shop)
    assert STAND_IN in box.run("cat .env")
    box.process.kill()
    box.process.wait()
    assert look() == before
    assert STAND_IN in machine.run(shop, "--exec", "cat .env").stdout


def test_a_mount_deleted_mid_run_raises_an_alert(machine):
    shop, notes = machine.folder("shop"), machine.folder("a/notes", {".env": DOTENV, "b/c": ""})
    box = LiveBox(machine, shop, notes)
    box.wait_until_watching(notes / "b")
    shutil.rmtree(notes)
    wait_for(lambda: alerts(machine) == [("mount-gone", "/mnt/notes")])
    assert box.run("touch still-works && echo yes") == "yes"
    assert "~/a/notes was deleted or moved on the host" in box.finish()


def test_at_the_inotify_limit_guards_are_polled_and_err_toward_taint(one_machine):
    shop = one_machine.folder("shop", {".env": DOTENV})
    limit_watches(one_machine, 0)
    box = LiveBox(one_machine, shop)
    one_machine.shell("cp .env new; mv new .env; cp .env .env.new", cwd=shop)
    wait_for(lambda: alerts(one_machine, "new-secret") == ["/workspace/.env.new"])
    wait_for(lambda: STAND_IN in box.run("cat .env"))
    assert "raise fs.inotify.max_user_watches" in box.finish()
    assert taints(one_machine) == [("secret", "/workspace/.env")]


def test_at_the_inotify_limit_a_label_refuses_the_launch(one_machine):
    shop = one_machine.folder("shop", {"rows": ""})
    limit_watches(one_machine, 0)
    refused = one_machine.run("--watch", "rows", shop, "--exec", "touch ran")
    assert refused.returncode == 125
    assert "fs.inotify.max_user_watches" in refused.stderr
    assert not (shop / "ran").exists()
    assert one_machine.run(shop, "--exec", "touch ran").returncode == 0


def test_a_flood_of_planted_files_is_bounded_and_said(one_machine):
    script = "for n in $(seq 300); do mkdir $n; echo evil > $n/.envrc; done"
    one_machine.run(one_machine.folder("shop"), "--exec", script)
    raised = [event for event in one_machine.events() if event["kind"] == "alert"]
    assert len(raised) == 101
    assert "No more alerts of this kind" in raised[-1]["reason"]


def test_guards_survive_the_host_saving_over_and_over(machine):
    shop = repository(machine, untracked={".env": DOTENV})
    box = LiveBox(machine, shop)
    save = f"echo {DOTENV.strip()} > new; mv new .env; git config user.name $n"
    machine.shell(f"for n in $(seq 100); do {save}; done", cwd=shop)
    wait_for(lambda: "/workspace/.env " in box.run("cat /proc/self/mountinfo"))
    wait_for(lambda: "/workspace/.git/config " in box.run("cat /proc/self/mountinfo"))
    assert STAND_IN in box.run("cat .env")
    assert box.run("readlink .git/config").startswith("/opt/claude-box/")
    box.finish()
    # The scan may catch the secret under the name `new`, which nothing guards.
    assert set(alerts(machine)) <= {("new-secret", "/workspace/new")}
    assert taints(machine) == []


def test_a_guard_is_never_put_back_through_a_symlink(machine):
    shop = machine.folder("shop", {"api/schema": "", "api/rows": ""})
    bank = machine.folder("bank", {"schema": DOTENV, "rows": DOTENV})
    box = LiveBox(machine, "--protect", "schema", "--watch", "rows", shop)
    shutil.rmtree(shop / "api")
    with box.supervisor_paused():
        box.run(f"mkdir {bank} && touch {bank}/schema {bank}/rows && ln -s {bank} api")
    wait_for(lambda: "/workspace/api/schema" in alerts(machine, "guard-lost"))
    (bank / "schema").unlink()  # The box is paused until nothing is left to guard.
    assert box.run("cat api/schema api/rows") == ""
