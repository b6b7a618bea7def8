"""A box never runs without its guards, and is not blamed for what the host does."""

import contextlib
import resource
import shutil
import time
from pathlib import Path

import pytest

from tests.support.servers import wait_for
from tests.support.workspaces import DOTENV, SECRET, STAND_IN, LiveBox, alerts, taints


def mounts(box):
    """The box's mount table, read from outside so that the box does not run."""
    return (box.root / "mountinfo").read_text()


def idle_box(machine, *arguments):
    box = LiveBox(machine, *arguments)
    namespace = box.run("readlink /proc/self/ns/mnt")
    box.root = next(path for path in Path("/proc").glob("[0-9]*") if _namespace(path) == namespace)
    time.sleep(2.5)  # Longer than the longest time between checkpoints.
    return box


def _namespace(process):
    try:
        return str((process / "ns/mnt").readlink())
    except OSError:
        return None


def log_in(machine):
    (run := machine.folder("run")).chmod(0o700)
    machine.env["XDG_RUNTIME_DIR"] = str(run)
    return run


def copies_of_the_secret(machine):
    files = (path for path in machine.home.rglob("*") if "shop" not in path.parts)
    found = []
    for path in files:
        with contextlib.suppress(OSError):
            found += [path] if path.is_file() and SECRET.encode() in path.read_bytes() else []
    return found


def test_the_hosts_own_reads_do_not_taint_a_box_that_sleeps(machine):
    shop = machine.folder("shop", {".env": DOTENV, "dist/old": "x"})
    box = idle_box(machine, "--hide", "dist", shop)
    with box.supervisor_paused():
        rebuild = "rm -r dist; mkdir dist; echo x > dist/new"
        machine.shell(f"sed -i s/API/NEW/ .env; . ./.env; {rebuild}", cwd=shop)
    wait_for(lambda: "/workspace/.env " in mounts(box) and "/workspace/dist " in mounts(box))
    machine.run("ls")
    box.finish()
    assert (alerts(machine), taints(machine)) == ([], [])


def test_an_empty_folder_taints_a_busy_box_only_once_it_has_content(one_machine):
    shop = one_machine.folder("shop", {"dist/old": "x"})
    box = LiveBox(one_machine, "--hide", "dist", shop)
    with box.supervisor_paused():
        one_machine.shell("rm -r dist; mkdir dist", cwd=shop)
        box.run("true")
    wait_for(lambda: "HIDDEN" in box.run("ls dist"))
    assert taints(one_machine) == []
    one_machine.write(shop / "dist/new", "x")
    wait_for(lambda: taints(one_machine) == [("secret", "/workspace/dist")])


def test_untaint_reopens_the_network_but_never_clears_certain_taint(one_machine, http_server):
    machine = one_machine
    shop = machine.folder("shop", {".env": DOTENV, "rows": "x"})
    box = LiveBox(machine, *http_server.allowed, "--watch", "rows", shop)
    fetch, session = f"curl -fsS {http_server.url}", machine.sessions()[0]["id"]

    def open_a_gap():
        with box.supervisor_paused():
            machine.shell("sed -i s/_/__/ .env; . ./.env", cwd=shop)
            box.run("true")

    open_a_gap()
    assert box.run(fetch) != "hello"
    assert "secret input may have been read" in machine.run("untaint", session).stderr
    assert box.run(fetch) == "hello"
    assert alerts(machine, "taint-cleared") == [None]
    open_a_gap()
    assert box.run(fetch) != "hello"
    box.run("cat rows")
    box.finish()
    assert machine.run("untaint", session).returncode == 0
    assert [each["source"] for each in machine.sessions()[0]["taint"]] == ["/workspace/rows"]


def test_a_box_is_paused_until_its_guard_can_be_put_back(one_machine):
    shop = one_machine.folder("shop", {".env": DOTENV})
    box = LiveBox(one_machine, shop)
    box.run("(while :; do echo >> ticks; sleep 0.01; done) >/dev/null 2>&1 &")
    one_machine.shell("rm .env; mkdir .env", cwd=shop)
    wait_for(lambda: alerts(one_machine, "guard-lost") == ["/workspace/.env"])
    ticks = (shop / "ticks").stat().st_size
    one_machine.sessions()
    assert (shop / "ticks").stat().st_size == ticks
    one_machine.shell(f"rmdir .env; echo {DOTENV.strip()} > .env", cwd=shop)
    wait_for(lambda: STAND_IN in box.run("cat .env"))
    box.finish()


def test_a_session_is_ended_when_descriptors_never_come_back(one_machine):
    shop = one_machine.folder("shop", {".env": DOTENV})
    box = LiveBox(one_machine, shop)
    # The command can answer before the supervisor has finished starting. This cannot.
    assert one_machine.run("rules", one_machine.sessions()[0]["id"]).returncode == 0
    resource.prlimit(box.process.pid, resource.RLIMIT_NOFILE, (3, 1024))
    one_machine.shell("sed -i s/API/NEW/ .env", cwd=shop)
    wait_for(lambda: any("is ended" in e.get("reason", "") for e in one_machine.events()))
    assert box.process.wait(60) == 125


@pytest.mark.parametrize("has_runtime", [True, False])
def test_a_watched_secret_has_one_copy_and_none_after_sigkill(one_machine, has_runtime):
    shop = one_machine.folder("shop", {".env": DOTENV})
    if has_runtime:
        log_in(one_machine)
    box = LiveBox(one_machine, "--secrets", "watch", shop)
    for number in range(3):
        one_machine.shell(f"sed -i '$a N={number}' .env", cwd=shop)
        # A slow sed's temporary file is guarded too, and that mount follows the rename.
        wait_for(lambda: int(box.run("grep -c /workspace/.env /proc/self/mountinfo")) >= 2)
    wait_for(lambda: len(copies_of_the_secret(one_machine)) == 1)
    box.process.kill()
    wait_for(lambda: not copies_of_the_secret(one_machine))


def test_guards_outlive_the_deletion_of_their_files(one_machine):
    shop = one_machine.folder("shop", {".env": DOTENV, "rows": "x", "inbox/mail": "hello"})
    run = log_in(one_machine)
    box = LiveBox(one_machine, "--watch", "rows", "--watch", "inbox", shop)
    shutil.rmtree(run)
    for staged in one_machine.state.glob("run/*/guards/*"):
        if staged.is_file():
            staged.unlink()
    one_machine.shell("sed -i s/API/NEW/ .env", cwd=shop)
    wait_for(lambda: "/workspace/.env " in box.run("cat /proc/self/mountinfo"))
    assert STAND_IN in box.run("cat .env")
    wait_for(lambda: box.run("cat inbox/mail") == "hello")
    assert box.run("cat rows") == "x"
    box.finish()
    assert [source for _, source in taints(one_machine)] == [
        "/workspace/inbox/mail",
        "/workspace/rows",
    ]
