"""A session outlasts what happens on its host: a logout, a full disk, an upgrade, a busy editor."""

import importlib.util
import os
import resource
import shutil
import signal
import sys
from pathlib import Path

import pytest

import claude_box
from tests.e2e.test_faults import fill, small_state  # noqa: F401
from tests.support.servers import wait_for
from tests.support.sessions import detached, listed, pid_of, shell
from tests.support.workspaces import (
    DOTENV,
    STAND_IN,
    LiveBox,
    alerts,
    repository,
    taints,
    watchdog_of,
)

MAIN = "from claude_box.cli.main import run_program; raise SystemExit(run_program())"


def test_a_session_stays_guarded_and_controllable_after_a_logout(
    engine_machine, terminals, http_server
):
    machine, runtime = engine_machine, engine_machine.folder("runtime")
    runtime.chmod(0o700)
    machine.env["XDG_RUNTIME_DIR"] = str(runtime)
    shop = machine.folder("shop", {".env": DOTENV})
    shell(machine, terminals, "--no-ask", "--add-host", "site.test:127.0.0.1").detach()
    assert (runtime / "claude-box").exists()
    shutil.rmtree(runtime)
    if machine.engine != "docker":  # Docker cannot put a guard back.
        machine.shell("cp .env new; mv new .env", cwd=shop)
    wait_for(lambda: STAND_IN in machine.run("exec", "shop", "cat", ".env").stdout, 15)
    assert machine.run("allow", "shop", f"site.test:{http_server.port}").returncode == 0
    terminal = terminals(machine, "attach", "shop")
    terminal.wait_for("box>")
    terminal.type(f"curl -s http://site.test:{http_server.port}/\n")
    terminal.wait_for("hello")
    assert machine.run("stop", "shop").returncode == 0
    assert alerts(machine, "guard-lost") == []


def test_stop_ends_a_session_whose_socket_is_gone(one_machine):
    """That is how a logout leaves a session of the first release."""
    session = detached(one_machine, "--exec", "sleep 600")
    shutil.rmtree(one_machine.state / "run")
    assert one_machine.run("stop", session, timeout=30).returncode == 0
    assert listed(one_machine, session)["exit_code"] == 143


def test_ls_tells_stopped_from_terminated_from_failed(one_machine):
    terminated = detached(one_machine, "--exec", "sleep 600")
    os.kill(pid_of(one_machine), signal.SIGTERM)
    wait_for(lambda: listed(one_machine, terminated)["state"] == "exited")
    stopped = detached(one_machine, "--exec", "sleep 600")
    one_machine.run("stop", stopped)
    one_machine.run("shop", "--exec", "exit 143")
    rows = one_machine.run("ls").stdout.splitlines()[1:]
    assert [row.split()[2] for row in rows] == ["exit", "stopped", "terminated"]
    assert [(s["state"], s["exit_code"], s["end_reason"]) for s in one_machine.sessions()] == [
        ("exited", 143, reason) for reason in (None, "stopped", "signal")
    ]
    assert "SIGTERM from outside" in one_machine.events(terminated)[-1]["reason"]


@pytest.mark.parametrize("engine_machine", ["bubblewrap-root", "docker-user"], indirect=True)
def test_an_out_of_memory_kill_is_named_with_its_remedy(engine_machine):
    shop, allocate = engine_machine.folder("shop"), "exec python3 -c 'b\"x\" * (160 << 20)'"
    killed = engine_machine.run(shop, "--memory", "96m", "--exec", "kill -KILL $$")
    assert (killed.returncode, "memory" in killed.stderr) == (137, False)
    done = engine_machine.run(shop, "--memory", "96m", "--exec", allocate)
    if "no memory limit" in done.stderr:
        pytest.skip("needs a memory cgroup")
    assert done.returncode == 137
    assert "memory limit of 96 MiB. Raise the limit with --memory" in done.stderr
    assert [each["end_reason"] for each in engine_machine.sessions()] == ["out-of-memory", None]


@pytest.mark.parametrize("room", ["returns", "never returns"])
def test_alerts_taint_and_the_exit_survive_a_full_disk(one_machine, small_state, room):  # noqa: F811
    shop = one_machine.folder("shop", {"rows": "1"})
    box = LiveBox(one_machine, "--watch", "rows", shop)
    fill(small_state)
    # The log's last block still has room, so the first alerts use that up.
    box.run("for n in $(seq 40); do mkdir $n; echo evil > $n/.envrc; done")
    while "No space left" not in (line := box.process.stderr.readline()):
        assert line
    box.run("cat rows")
    if room == "returns":
        (small_state / "filler").unlink()
        wait_for(lambda: one_machine.sessions()[0]["taint"], 15)
        wait_for(lambda: taints(one_machine), 15)
    box.finish()
    assert [(each["state"], each["exit_code"]) for each in one_machine.sessions()] == [
        ("exited", 0)
    ]
    assert taints(one_machine) == [("secret", "/workspace/rows")]
    assert len({path for _, path in alerts(one_machine) if path and ".envrc" in path}) == 40
    assert one_machine.events()[-1]["kind"] == "exit"


@pytest.fixture
def installation(one_machine):
    """The program runs from copies of the package and of a library, which a test may replace."""
    packages = one_machine.folder("site-packages")
    package = Path(claude_box.__file__).parent
    shutil.copytree(package, packages / "claude_box")
    shutil.copytree(package.parents[1] / "profiles", packages / "claude_box/profiles")
    shutil.copytree(package.parents[1] / "container", packages / "claude_box/container")
    shutil.copytree(Path(importlib.util.find_spec("h11").origin).parent, packages / "h11")
    one_machine.program = [sys.executable, "-P", "-c", MAIN]
    one_machine.env["PYTHONPATH"] = str(packages)
    return packages


def upgrade(machine, packages):
    """Spoil every installed file. From here on, commands run from the checkout."""
    for path in packages.rglob("*"):
        if path.is_file():
            path.write_text("raise SystemExit('this is the new release')\n")
    del machine.env["PYTHONPATH"]


def test_a_session_runs_to_its_end_on_the_code_that_it_started_with(
    one_machine, installation, model
):
    one_machine.env |= model.env
    box = LiveBox(one_machine, "--label", "shop", one_machine.folder("shop"))
    upgrade(one_machine, installation)
    assert one_machine.run("exec", "shop", "echo", "inside").stdout == "inside\n"
    assert one_machine.run("allow", "shop", "github").returncode == 0
    assert box.run("claude -p Hello") == "Done."
    box.finish()


def test_a_helper_process_runs_on_its_sessions_code(one_machine, installation):
    script = """
import subprocess, sys
from claude_box.folders import Folders
from claude_box.launch.pinning import module_command, pin_code
pin_code(Folders.of_user())
print("pinned", flush=True)
input()
subprocess.run([*module_command("claude_box.__main__"), "profile", "show", "dev"], check=True)
"""
    one_machine.program[-1] = script
    child = one_machine.spawn()
    assert child.stdout.readline() == "pinned\n"
    upgrade(one_machine, installation)
    shown, said = child.communicate("\n")
    assert "github" in shown, said


def test_the_next_launch_runs_the_new_code_and_old_copies_go(one_machine, installation):
    shop = one_machine.folder("shop")
    box = LiveBox(one_machine, "--label", "shop", shop)
    (held,) = one_machine.state.glob("code/*")
    for release in range(4):
        with (installation / "claude_box/gateway/gateway.py").open("a") as module:
            print(f"print('release {release}')", file=module)
        assert f"release {release}" in one_machine.run(shop, "--exec", "true").stdout
    assert len(list(one_machine.state.glob("code/*"))) == 4
    assert held.exists()
    assert {"pip", "pytest", "textual"}.isdisjoint(each.name for each in held.iterdir())
    box.finish()


FAULTS = {
    "callback": "loop.call_soon(lambda: 1 / 0)",
    "thread": "threading.Thread(target=lambda: 1 / 0).start()",
    "task": "held.append(tasks.start_background(fail()))",
    "descriptors": "loop.call_soon(lambda: [open('/dev/null') for _ in range(256)])",
    "hang": "loop.call_soon(lambda: open('fifo').read())",
}
INJECT = """
import asyncio, signal, threading
from claude_box import tasks
held = []
async def fail():
    1 / 0
def inject(*_):
    loop = asyncio.get_running_loop()
    {}
signal.signal(signal.SIGUSR1, inject)
"""


def with_fault(machine, fault, *arguments):
    machine.program = [sys.executable, "-P", "-c", INJECT.format(FAULTS[fault]) + MAIN]
    box = LiveBox(machine, *arguments)
    return box, lambda: box.process.send_signal(signal.SIGUSR1)


@pytest.mark.parametrize("fault", ["callback", "thread", "task"])
def test_an_unhandled_error_in_the_supervisor_ends_the_box(one_machine, fault):
    box, inject = with_fault(one_machine, fault, one_machine.folder("shop"))
    inject()
    assert box.process.wait(15) == 125
    assert "the supervisor failed with ZeroDivisionError" in box.process.stderr.read()
    assert one_machine.sessions()[0]["end_reason"] == "fault"
    (log,) = one_machine.state.glob("sessions/*/supervisor.log")
    assert "Traceback" in log.read_text()


def test_a_supervisor_that_runs_out_of_descriptors_says_so(one_machine):
    box, inject = with_fault(one_machine, "descriptors", one_machine.folder("shop"))
    resource.prlimit(box.process.pid, resource.RLIMIT_NOFILE, (256, 256))
    inject()
    assert box.process.wait(15) == 125
    assert (
        "is ended, because claude-box has used up its file descriptors" in box.process.stderr.read()
    )


def test_a_box_does_not_outlive_its_watchdog(one_machine):
    box = LiveBox(one_machine, one_machine.folder("shop"))
    os.kill(watchdog_of(box.process.pid), signal.SIGKILL)
    assert box.process.wait(15) == 125
    assert "watchdog process has ended" in box.process.stderr.read()


def test_the_box_is_paused_while_the_supervisor_hangs(one_machine):
    shop = one_machine.folder("shop")
    os.mkfifo(one_machine.home / "fifo")
    box, inject = with_fault(one_machine, "hang", shop)
    box.run("while sleep 0.02; do echo >>ticks; done >/dev/null 2>&1 &")
    inject()
    wait_for(lambda: (shop / "ticks").exists())
    watch = "a=$(wc -c <ticks); sleep 1; [ $a = $(wc -c <ticks) ]"
    wait_for(lambda: one_machine.shell(watch, check=False, cwd=shop).returncode == 0, 20)
    (one_machine.home / "fifo").write_text("")
    assert box.run("echo running") == "running"
    assert "the box was paused while its supervisor did not respond" in box.finish()


def replace_config_during_launches(machine, shop, times):
    """A `bwrap` that first does what `git config` on the host would."""
    count = machine.write("count", "")
    machine.write(
        machine.root / "bin/bwrap",
        f"""#!/bin/sh
if [ "$1" = --args ] && [ "$(/usr/bin/wc -l <{count})" -lt {times} ]; then
    echo >>{count}
    /bin/cp {shop}/.git/config {shop}/.git/new && /bin/mv {shop}/.git/new {shop}/.git/config
fi
exec {shutil.which("bwrap")} "$@"
""",
    ).chmod(0o755)
    return count


@pytest.mark.parametrize("how", [("--exec", "true"), ("--detach", "--exec", "true"), ("verify",)])
def test_launch_is_tried_again_when_the_host_replaces_a_guarded_file(one_machine, how):
    shop = repository(one_machine)
    count = replace_config_during_launches(one_machine, shop, 2)
    done = one_machine.run(*how, shop)
    assert done.returncode == 0, done.stderr
    assert count.read_text() == "\n\n"
    assert len(one_machine.sessions()) == (how != ("verify",))


def test_launch_gives_up_on_a_file_that_is_replaced_every_time(one_machine):
    shop = repository(one_machine)
    replace_config_during_launches(one_machine, shop, 99)
    done = one_machine.run(shop, "--exec", "touch ran")
    assert done.returncode == 125
    assert "in all 10 attempts" in done.stderr
    assert not (shop / "ran").exists()


def test_a_full_descriptor_table_is_answered_with_ulimit(one_machine):
    shop, program, refusals = one_machine.folder("shop"), one_machine.program[0], 0
    for limit in (10, 14, 18, 24):
        script = f"ulimit -n {limit}; exec {program} {shop} --exec true"
        done = one_machine.shell(script, check=False)
        assert "folder exists" not in done.stderr
        assert "Traceback" not in done.stderr
        refusals += "ulimit -n" in done.stderr
    assert refusals
