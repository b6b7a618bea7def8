"""What every engine promises about processes. Each test runs on all of them."""

import contextlib
import os
import signal
from pathlib import Path

import pytest

from tests.support.engines import EVERY_ENGINE, OWN_ENGINES, answers
from tests.support.model import bash
from tests.support.servers import wait_for
from tests.support.sessions import detached, shell

FORK_UP_TO_60 = """
import os, time
count = 0
try:
    while count < 60:
        if os.fork() == 0:
            os.close(1); os.close(2); time.sleep(100); os._exit(0)
        count += 1
except OSError:
    pass
print(count)
"""


def command_lines():
    lines = []
    for path in Path("/proc").glob("[0-9]*/cmdline"):
        with contextlib.suppress(OSError):
            lines.append(path.read_bytes().replace(b"\0", b" ").decode(errors="replace"))
    return lines


def is_left(machine, session, marker):
    has_container = machine.is_container and f"claude-box-{session}" in machine.containers()
    return has_container or any(marker in line for line in command_lines())


@pytest.mark.parametrize("engine_machine", [*EVERY_ENGINE, "docker-root"], indirect=True)
def test_the_box_has_no_privileges_and_orphans_are_reaped(engine_machine):
    machine = engine_machine
    said = answers(
        machine,
        machine.folder("shop"),
        user="id -u",
        capabilities="grep ^Cap /proc/self/status | cut -f2 | sort -u",
        no_new="grep NoNewPrivs /proc/self/status | cut -f2",
        namespace="unshare --user true || echo refused",
        thread="python3 -c 'import threading as t; t.Thread(target=print, args=[1]).start()'",
        kernel="test -w /proc/sys/kernel/core_pattern || echo refused",
        # To the modes that they have, so that a failure of this test harms nothing.
        modes="chmod 666 /dev/null || echo refused; chmod 444 /proc/version || echo refused",
        host_processes="grep -ls 'pytes[t]' /proc/[0-9]*/cmdline",
        descriptors="ls /proc/self/fd",
        ignored="grep ^SigIgn /proc/self/status | cut -f2",
        orphan="p=$(true & echo $!); while [ -e /proc/$p ]; do sleep 0.02; done; echo reaped",
    )

    is_root = machine.setup == "docker-root"
    assert (said["user"] == "0") == ("the box is uid 0" in said.stderr) == is_root
    assert said["capabilities"] == "0" * 16
    assert int(said["ignored"], 16) % (1 << signal.SIGSYS) == 0
    assert said["no_new"] == said["thread"] == "1"
    assert said["namespace"].endswith("refused")
    assert said["kernel"] == "refused"
    assert said["modes"].count("refused") == (1 if is_root else 2)  # Docker makes its own devices.
    assert said["host_processes"] == ""
    assert said["descriptors"].split() == ["0", "1", "2", "3"]
    assert said["orphan"] == "reaped"


def test_a_limit_holds_or_the_launch_says_that_it_does_not(engine_machine):
    machine = engine_machine
    shop = machine.folder("shop", {"fork.py": FORK_UP_TO_60})
    allocate = "python3 -c 'print(len(b\"x\" * ({} << 20)) >> 20)'"
    tasks = {
        "small": allocate.format(16),
        "large": allocate.format(160) + " 2>/dev/null; echo status $?",
        "forks": "python3 fork.py",
    }
    said = answers(machine, "--memory", "96m", "--pids", "30", shop, **tasks)
    unlimited = answers(machine, "--memory", "none", "--pids", "none", shop, **tasks)

    assert (unlimited["large"], unlimited["forks"]) == ("160\nstatus 0", "60")
    assert "limit" not in unlimited.stderr
    assert said["small"] == "16"
    assert said["large"].endswith("status 137") != ("no memory limit" in said.stderr)
    assert (15 < int(said["forks"]) < 30) != ("no pids limit" in said.stderr)
    if OWN_ENGINES:
        assert "no pids limit" not in said.stderr
        has_cgroup = machine.setup not in ("bubblewrap-user", "podman-rootless")
        assert said["large"].endswith("status 137") or not has_cgroup


@pytest.mark.parametrize("engine_machine", ["bubblewrap-root"], indirect=True)
def test_exec_keeps_its_status_when_its_children_are_killed_for_memory(engine_machine):
    """Each child is smaller than the process that waits for the command, and the largest dies."""
    machine = engine_machine
    session = detached(machine, "--memory", "64m", "--exec", "sleep 900")
    child = "dd if=/dev/zero bs=8M count=1 2>/dev/null | sleep 2"
    script = f"for each in $(seq 12); do {child} & done; wait; echo ended; exit 3"
    done = machine.run("exec", session, "--", "sh", "-c", script)
    assert (done.returncode, done.stdout) == (3, "ended\n"), done.stderr
    machine.run("stop", session)
    if OWN_ENGINES:
        assert "out-of-memory" in [event.get("rule") for event in machine.events()]


def test_streams_signals_and_exit_statuses_are_as_outside(engine_machine):
    machine = engine_machine
    shop = machine.folder("shop")
    script = "trap 'echo interrupted' INT; echo ready; until read -r x; do :; done; echo $x >&2"
    box = machine.spawn("--exec", f"{script}; echo done; exec sleep 100", shop)
    assert box.stdout.readline() == "ready\n"
    box.send_signal(signal.SIGINT)
    assert box.stdout.readline() == "interrupted\n"
    print("from stdin", file=box.stdin, flush=True)
    assert box.stdout.readline() == "done\n"
    box.terminate()
    assert "from stdin\n" in box.communicate()[1]
    assert box.returncode == 128 + signal.SIGTERM

    everything = bytes(range(256)) * 4096
    done = machine.run("--exec", "cat; exit 125", shop, input=everything, text=False)
    assert (done.returncode, done.stdout) == (125, everything)


def test_an_interrupt_reaches_the_commands_children_as_a_terminals_would(engine_machine):
    child = "trap 'echo interrupted; exit' INT; echo ready; for _ in $(seq 600); do sleep .05; done"
    shop = engine_machine.folder("shop", {"child.sh": child})
    box = engine_machine.spawn("--exec", "trap : INT; sh child.sh; echo after", shop)
    assert box.stdout.readline() == "ready\n"
    box.send_signal(signal.SIGINT)
    assert box.communicate()[0] == "interrupted\nafter\n"


def test_the_terminal_resizes_and_interrupts(engine_machine, terminals):
    terminal = shell(engine_machine, terminals)
    terminal.type("stty size </dev/tty\r")
    terminal.wait_for("30 100")
    waiting = 'trap "stty size" WINCH; echo wait$((1+1)); while sleep 0.05; do :; done'
    terminal.type(f"sh -c '{waiting}'\r")
    terminal.wait_for("wait2")
    terminal.resize(91, 23)
    terminal.wait_for("23 91")
    terminal.type("\x03")
    terminal.wait_for(lambda: terminal.text.endswith("box>"))
    terminal.type("exit 9\r")

    assert terminal.wait() == 9
    assert terminal.is_restored


def test_exec_is_confined_alike_and_stop_leaves_nothing(engine_machine, terminals):
    machine = engine_machine
    marker, value = f"sleep {os.getpid()}.1", f"made-up-{os.urandom(8).hex()}"
    confinement = (
        "grep -E '^(Cap|NoNew|Seccomp|Uid)' /proc/self/status; cd /proc/self; "
        "readlink ns/mnt ns/net ns/pid ns/user; grep 'Max processes' limits"
    )
    script = f"({confinement}) >/tmp/draft; mv /tmp/draft /tmp/first; setsid {marker} & wait"
    session = detached(machine, "--env", "TOKEN", "--exec", script, env={"TOKEN": value})
    compare = f"until [ -e /tmp/first ]; do sleep 0.02; done; ({confinement}) | diff - /tmp/first"
    done = machine.run("exec", session, "--", "sh", "-c", f"{compare} && pwd; echo $TOKEN; exit 3")
    assert (done.returncode, done.stdout) == (3, f"/workspace\n{value}\n"), done.stderr
    assert machine.run("exec", session, "--", "no-such-program").returncode == 127
    terminal = terminals(machine, "exec", session, "--", "sh", "-c", "stty size </dev/tty")
    assert (terminal.wait(), terminal.text) == (0, "30 100")

    assert not any(value in line for line in command_lines())
    assert machine.shell(f"grep -rlsF -D skip {value} ~", check=False).stdout == ""
    if machine.is_container:
        described = machine.ask_engine("inspect", f"claude-box-{session}", check=True).stdout
        assert value not in described

    assert is_left(machine, session, marker)
    assert machine.run("stop", session).returncode == 0
    assert not is_left(machine, session, marker)


def test_the_box_ends_by_itself_when_its_supervisor_is_killed(engine_machine):
    machine, marker = engine_machine, f"sleep {os.getpid()}.2"
    script = f"trap '' HUP INT TERM; setsid {marker} & kill -STOP 1; echo ready; wait"
    box = machine.spawn("--exec", script, machine.folder("shop"))
    assert box.stdout.readline() == "ready\n"
    session = machine.sessions()[0]["id"]
    assert is_left(machine, session, marker)

    box.kill()
    wait_for(lambda: not is_left(machine, session, marker))
    assert machine.sessions()[0]["state"] == "lost"


@pytest.mark.parametrize("engine_machine", [*EVERY_ENGINE, "docker-root"], indirect=True)
def test_claude_code_is_interactive(engine_machine, model, terminals):
    model.script(bash("echo made >made.txt"), "The file is there.")
    shop = engine_machine.folder("shop")
    terminal = terminals(engine_machine, "--prompt", "make a file", shop, env=model.env)
    terminal.wait_for("The file is there.")
    terminal.type("/exit")
    terminal.wait_for("/exit")
    terminal.type("\r")

    assert terminal.wait() == 0
    assert terminal.is_restored
    assert (shop / "made.txt").read_text() == "made\n"
