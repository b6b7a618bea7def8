"""A box never runs while its supervisor cannot guard it."""

import fcntl
import os
import select
import signal
import subprocess
import termios
import time

import pytest

from tests.support.engines import EVERY_ENGINE
from tests.support.processes import running_with, token
from tests.support.servers import wait_for
from tests.support.workspaces import (
    DOTENV,
    SECRET,
    STAND_IN,
    LiveBox,
    alerts,
    repository,
    state_of_process,
    taints,
)

SAVE = "cp .env new; mv new .env"
# Like a tool call of the agent's, the loop is in a session of its own. It counts in `ticks`.
LOOP = "while :; do cat .env >>seen; echo '# box' >>.git/config; echo >>ticks; sleep 0.02; done"


def busy_box(machine):
    shop = repository(machine, untracked={".env": DOTENV, "loop": LOOP, "ticks": ""})
    box = LiveBox(machine, shop)
    box.run("setsid sh loop >/dev/null 2>&1 &")
    wait_for(lambda: ticks(shop))
    return shop, box


def ticks(shop):
    return (shop / "ticks").stat().st_size


def stands_still(shop):
    before = ticks(shop)
    time.sleep(0.5)
    return ticks(shop) == before


def host_saves_while_away(machine, shop, box):
    """Save the guarded files, resume, and check that the box met only guards."""
    if machine.engine != "docker":  # Docker cannot put a guard back.
        machine.shell(f"{SAVE}; git config user.name Grace", cwd=shop)
    assert stands_still(shop)
    before = ticks(shop)
    box.process.send_signal(signal.SIGCONT)
    wait_for(lambda: ticks(shop) > before + 3)
    assert STAND_IN in (shop / "seen").read_text()
    assert SECRET not in (shop / "seen").read_text()
    assert "# box" not in (shop / ".git/config").read_text()


@pytest.mark.parametrize(
    ("engine_machine", "name"),
    [
        *((setup, "SIGTSTP") for setup in EVERY_ENGINE),
        ("bubblewrap-user", "SIGTTIN"),
        ("bubblewrap-user", "SIGTTOU"),
    ],
    indirect=["engine_machine"],
)
def test_ctrl_z_pauses_the_whole_box_until_its_guards_are_right(engine_machine, name):
    shop, box = busy_box(engine_machine)
    box.process.send_signal(signal.Signals[name])
    os.waitid(os.P_PID, box.process.pid, os.WSTOPPED)
    assert stands_still(shop)
    assert "paused" in engine_machine.run("ls").stdout
    host_saves_while_away(engine_machine, shop, box)
    box.finish()
    assert (alerts(engine_machine), taints(engine_machine)) == ([], [])


def test_sigstop_of_the_supervisor_pauses_the_box(engine_machine):
    shop, box = busy_box(engine_machine)
    box.process.send_signal(signal.SIGSTOP)
    wait_for(lambda: stands_still(shop), 15)
    host_saves_while_away(engine_machine, shop, box)
    assert "the box was paused while its supervisor was stopped" in box.finish()


def test_stop_ends_a_suspended_session(one_machine):
    _, box = busy_box(one_machine)
    box.process.send_signal(signal.SIGTSTP)
    os.waitid(os.P_PID, box.process.pid, os.WSTOPPED)
    session = one_machine.sessions()[0]["id"]
    assert "is paused" in one_machine.run("exec", session, "true", timeout=20).stderr
    assert one_machine.run("stop", session).returncode == 0
    assert box.process.wait() == 143


@pytest.mark.parametrize("name", ["SIGTSTP", "SIGSTOP"])
def test_a_paused_box_ends_when_its_supervisor_is_killed(engine_machine, name):
    mark, shop = token(), engine_machine.folder("shop", {"ticks": ""})
    child = engine_machine.spawn(
        shop, "--exec", f"while sleep 0.02; do echo >>ticks; done # {mark}"
    )
    wait_for(lambda: ticks(shop))
    child.send_signal(signal.Signals[name])
    wait_for(lambda: stands_still(shop), 15)
    child.kill()
    wait_for(lambda: not running_with(mark))
    assert list(engine_machine.state.glob("run/*")) == []


@pytest.mark.parametrize("stderr", ["full pipe", "stopped terminal"])
def test_guards_work_while_stderr_takes_nothing(one_machine, stderr):
    shop = one_machine.folder("shop", {".env": DOTENV})
    if stderr == "full pipe":  # It has room for a short line, but not for a long one.
        reader, writer = os.pipe()
        fcntl.fcntl(writer, fcntl.F_SETPIPE_SZ, 4096)
    else:
        reader, writer = os.openpty()
    child = one_machine.spawn(shop, "--exec", "exec sh", stderr=writer)

    def ask(command):
        print(command, file=child.stdin, flush=True)
        return child.stdout.readline()

    assert ask("echo ready") == "ready\n"
    if stderr == "full pipe":
        while select.select([reader], [], [], 0)[0]:  # The launch's notes.
            os.read(reader, 4096)
    else:
        termios.tcflow(writer, termios.TCOOFF)
    deep = "/".join(["\x7f" * 250] * 6)
    one_machine.write(shop / deep / ".envrc", "evil")
    wait_for(lambda: alerts(one_machine), 15)
    one_machine.shell(SAVE, cwd=shop)
    wait_for(lambda: ask("grep -c /workspace/.env /proc/self/mountinfo") == "1\n", 15)
    child.kill()
    os.close(reader)
    os.close(writer)


@pytest.fixture
def bash(one_machine, terminals):
    options = one_machine.options(env={"PS1": "host> ", "BOX": one_machine.program[0]})
    terminal = terminals().start(subprocess.Popen, ["bash", "--norc", "-b"], **options)
    terminal.wait_for("host>")
    one_machine.folder("shop")
    return terminal


def test_a_background_run_leaves_typing_to_the_shell_until_fg(one_machine, bash):
    bash.type("$BOX shop --exec 'touch began; read -r x; echo got-$x' >out &\n")
    bash.wait_for((one_machine.home / "shop/began").exists)
    bash.type("sleep 0.5\njobs; echo listed-$?\n")
    bash.wait_for("listed-0")
    assert "Running" in bash.text
    assert "Stopped" not in bash.text
    bash.type("fg\n")
    bash.wait_for(lambda: os.tcgetpgrp(bash.master) != bash.process.pid)
    bash.type("this\n")
    bash.wait_for(lambda: (one_machine.home / "out").read_text() == "got-this\n")


def test_background_output_under_tostop_pauses_the_box_until_fg(one_machine, bash):
    shop = one_machine.folder("shop", {"ticks": ""})
    script = "until [ -e go ]; do sleep 0.02; echo >>ticks; done; echo said-$?; " + (
        "until [ -e end ]; do sleep 0.02; echo >>ticks; done"
    )
    bash.type(f"$BOX shop --exec '{script}' </dev/null &\n")
    bash.wait_for(lambda: ticks(shop))
    bash.type("stty tostop; touch shop/go\n")
    bash.wait_for("Stopped")
    assert stands_still(shop)
    assert "said-0" not in bash.text
    bash.type("fg\n")
    bash.wait_for("said-0")
    assert state_of_process(os.tcgetpgrp(bash.master)) != "T"
    (shop / "end").touch()
    bash.wait_for("0 allowed")
