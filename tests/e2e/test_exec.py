"""`exec`: another command in a running box."""

import os
import subprocess

import pytest

from tests.support.servers import wait_for
from tests.support.sessions import detached, state_of

IDLE = ("--exec", "id -u > /tmp/first; sleep 600")


def sleepers(machine, session):
    return machine.run("exec", session, "pgrep", "-f", "^sleep 77").stdout


def test_exec_is_in_the_same_box_under_the_same_confinement(machine, http_server):
    reference = machine.folder("reference")
    machine.write("private", "")
    session = detached(machine, "--ro", reference, *http_server.allowed, *IDLE)
    script = f"""
        until [ -s /tmp/first ]; do sleep .05; done
        pwd; id -u | cmp - /tmp/first && echo same-user
        grep -E 'CapEff|NoNewPrivs' /proc/self/status | tr -d '\\t'
        touch made && touch /mnt/reference/made; ls ~/private; echo "[$HOST_ONLY]"
        curl -s {http_server.url}; curl -s --noproxy '*' 127.0.0.1:{http_server.port} || exit 6
    """
    done = machine.run("exec", session, "sh", "-c", script, env={"HOST_ONLY": "leaked"})
    assert done.stdout.split() == [
        *("/workspace", "same-user", "CapEff:0000000000000000", "NoNewPrivs:1", "[]", "hello")
    ]
    assert "Read-only file system" in done.stderr and "No such file" in done.stderr
    assert done.returncode == 6
    assert (machine.home / "shop/made").stat().st_uid == machine.uid


def test_streams_pass_byte_for_byte(one_machine):
    session = detached(one_machine, *IDLE)
    data = bytes(range(256)) * 12_000
    done = one_machine.run("exec", session, "sh", "-c", "cat; echo e >&2", input=data, text=False)
    assert (done.stdout == data, done.stderr, done.returncode) == (True, b"e\n", 0)


def test_the_box_never_gets_a_file_of_the_users(machine):
    session = detached(machine, *IDLE)
    given, taken = machine.write("given", "original\n"), machine.write("taken", "private\n")
    script = "head -1; readlink /proc/$$/fd/[012]; echo changed > /proc/$$/fd/0"
    with given.open() as stdin, taken.open("a") as stdout:
        joined = machine.spawn("exec", session, "sh", "-c", script, stdin=stdin, stdout=stdout)
        joined.wait()
    _, read, *descriptors = taken.read_text().splitlines()
    assert read == "original" and given.read_text() == "original\n"
    assert [each[:5] for each in descriptors] == ["pipe:"] * 3


def test_with_no_command_it_is_a_shell_on_a_pty_of_its_own(machine, terminals):
    session = detached(machine, *IDLE)
    terminal = terminals(machine, "exec", session)
    terminal.wait_for("$")
    terminal.type("stat -Lc 'device %d:%i.' /proc/$$/fd/0; sh -c 'echo in$?; exec sleep 600'\r")
    terminal.wait_for("in0")
    mine = os.fstat(terminal.slave)
    assert f"device {mine.st_dev}:{mine.st_ino}." not in terminal.text
    assert any(line.startswith("device ") for line in terminal.lines)
    terminal.resize(90, 25)
    terminal.type("\x1a")
    terminal.wait_for("Stopped")
    terminal.type("kill -9 %1; until stty size | grep 90; do :; done; wait; exit 3\r")
    assert terminal.wait() == 3
    assert "25 90" in terminal.text and terminal.is_restored
    assert state_of(machine, session) == "running"


@pytest.mark.parametrize("kind", ["terminal", "pipes", "full pipe"])
def test_the_command_ends_when_its_client_goes(one_machine, terminals, kind):
    session = detached(one_machine, *IDLE)
    arguments = ("exec", session, "sleep", "77")
    with open("/dev/zero") as endless:
        if kind == "terminal":
            joined = terminals(one_machine, *arguments).process
        else:
            stdin = endless if kind == "full pipe" else subprocess.PIPE
            joined = one_machine.spawn(*arguments, stdin=stdin)
    wait_for(lambda: sleepers(one_machine, session))
    joined.kill()
    wait_for(lambda: not sleepers(one_machine, session))
    assert state_of(one_machine, session) == "running"


def test_a_child_left_in_the_background_does_not_hold_exec_up(one_machine):
    session = detached(one_machine, *IDLE)
    assert one_machine.run("exec", session, "sh", "-c", "sleep 77 & echo left").stdout == "left\n"
    assert sleepers(one_machine, session)


def test_a_missing_command_is_status_127(one_machine):
    done = one_machine.run("exec", detached(one_machine, *IDLE), "no-such-program")
    assert done.returncode == 127 and "no-such-program" in done.stderr


def test_exec_ends_with_its_session(one_machine):
    session = detached(one_machine, *IDLE)
    joined = one_machine.spawn("exec", session, "sh", "-c", "echo ready; sleep 600")
    assert joined.stdout.readline() == "ready\n"
    one_machine.run("stop", session)
    assert joined.wait() == 137
