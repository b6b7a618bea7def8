"""A session's faults stay its own, and each gets a clear message."""

import os
import random
import signal
import subprocess
import time

import pytest

from tests.support.machine import account
from tests.support.processes import children_of, running_with, token
from tests.support.servers import wait_for

FILES = {".env": "API_TOKEN=made-up-4f9c2d71b8e3\n", "main.py": ""}


def test_twenty_sessions_each_log_their_own_traffic(one_machine, http_server):
    shop, children = one_machine.folder("shop"), []
    for number in range(20):
        host = f"host{number}.test"
        fetch = f"curl -s http://{host}:{http_server.port}/"
        options = ("--add-host", f"{host}:127.0.0.1", "--allow", f"{host}:{http_server.port}")
        script = f"{fetch}; read -r _; {fetch}; curl -so /dev/null http://not{number}.test/"
        children.append(one_machine.spawn(shop, *options, "--label", host, "--exec", script))
    assert [child.stdout.readline() for child in children] == ["hello\n"] * 20
    # One by one, so that each goes on after the ones before it have ended.
    assert [child.communicate("\n")[0] for child in children] == ["hello\n"] * 20
    sessions = one_machine.sessions()
    assert len(sessions) == 20
    for session in sessions:
        events = one_machine.events(session["id"])
        hosts = [event["host"] for event in events if event["kind"] == "egress"]
        assert hosts == [session["label"]] * 2 + [session["label"].replace("host", "not")]


@pytest.mark.parametrize("victim", ["supervisor", "engine"])
def test_sigkill_at_any_moment_leaves_nothing_behind(machine, victim):
    shop, chance = machine.folder("shop", FILES), random.Random(8)
    machine.shell("git init -q", cwd=shop)
    before, mark = sorted(shop.rglob("*")), token()
    for _ in range(12):
        known = set(machine.state.glob("sessions/*"))
        child = machine.spawn(shop, "--exec", f"sleep 600; : {mark}")
        # Most of a launch is Python starting. What matters begins with the session's folder.
        # It is told by name, since a launch also removes that of one killed before its record.
        wait_for(lambda: set(machine.state.glob("sessions/*")) - known)  # noqa: B023
        time.sleep(chance.uniform(0, 0.3) ** 2)
        if victim == "engine":
            os.kill(wait_for(lambda: children_of(child.pid))[0], signal.SIGKILL)  # noqa: B023
        else:
            child.kill()
        assert "Traceback" not in child.communicate(timeout=60)[1]
        wait_for(lambda: not running_with(mark))
    assert sorted(shop.rglob("*")) == before
    assert {session["state"] for session in machine.sessions()} <= {"lost", "exited"}
    assert machine.run(shop, "--exec", "echo fine").stdout == "fine\n"
    assert list(machine.state.glob("run/[!.]*")) == []


def test_sigkill_of_the_tui_ends_no_session(one_machine, terminals):
    shop, chance = one_machine.folder("shop", FILES), random.Random(3)
    session = one_machine.run(shop, "--detach", "--exec", "sleep 600").stdout.strip()
    for _ in range(4):
        terminal = terminals(one_machine, "ui", shop)
        until = time.monotonic() + chance.uniform(0.2, 2)
        terminal.wait_for(lambda: time.monotonic() > until)  # noqa: B023
        terminal.close()
    assert [(each["id"], each["state"]) for each in one_machine.sessions()] == [
        (session, "running")
    ]
    assert sorted(path.name for path in shop.iterdir()) == sorted(FILES)
    assert one_machine.run("stop", session).returncode == 0


@pytest.fixture
def small_state(one_machine):
    """The state folder, on a file system of its own."""
    account("root")
    state = one_machine.folder(one_machine.state)
    subprocess.run(["mount", "-t", "tmpfs", "-o", "size=256k", "state", state], check=True)
    yield state
    subprocess.run(["umount", "--lazy", state], check=True)


def fill(folder):
    subprocess.run(f"cat /dev/zero > {folder}/filler", shell=True, capture_output=True)


@pytest.mark.parametrize("fault", ["No space left", "Read-only"])
def test_unwritable_state_folder_refuses_the_launch(one_machine, small_state, fault):
    shop = one_machine.folder("shop")
    assert one_machine.run(shop, "--exec", "true").returncode == 0
    if fault == "Read-only":
        subprocess.run(["mount", "-o", "remount,ro", small_state], check=True)
    else:
        fill(small_state)
    done = one_machine.run(shop, "--exec", "touch ran")
    assert done.returncode == 125
    assert fault in done.stderr
    assert "Traceback" not in done.stderr
    assert not (shop / "ran").exists()
    assert [session["exit_code"] for session in one_machine.sessions()] == [0]


def test_no_traffic_passes_unlogged_when_the_disk_fills(one_machine, small_state, http_server):
    fetch = f"curl -s {http_server.url} >/dev/null"
    script = f"echo ready; read -r _; for i in $(seq 40); do {fetch}; done; echo full; read -r _"
    again = f"curl -sf {http_server.url}"
    child = one_machine.spawn(
        one_machine.folder("shop"), *http_server.allowed, "--exec", f"{script}; {again}"
    )
    assert child.stdout.readline() == "ready\n"
    fill(small_state)
    print(file=child.stdin, flush=True)
    assert child.stdout.readline() == "full\n"
    passed = len(http_server.requests)
    (small_state / "filler").unlink()
    assert "No space left" in child.communicate("\n")[1]
    assert 0 < passed < 40
    assert len(http_server.requests) == passed + 1
    logged = one_machine.run("logs", "--json", one_machine.sessions()[0]["id"]).stdout
    assert logged.count('"verdict": "allow"') == passed + 1


def test_corrupt_record_and_torn_log_harm_no_other(one_machine):
    shop = one_machine.folder("shop")
    for label in ("corrupt", "torn"):
        one_machine.run(shop, "--label", label, "--exec", "true")
    torn, corrupt = (session["id"] for session in one_machine.sessions())
    (one_machine.state / f"sessions/{corrupt}/session.json").write_text('{"version": 1, "lab')
    with (one_machine.state / f"sessions/{torn}/events.jsonl").open("a") as log:
        log.write('{"time": "2026-')
    listed = one_machine.run("ls")
    assert "torn" in listed.stdout
    assert f"{corrupt}/session.json cannot be read" in listed.stdout + listed.stderr
    assert len(one_machine.run("logs", "--json", "torn").stdout.splitlines()) == 2
    assert len(one_machine.run("logs", "--json", corrupt).stdout.splitlines()) == 2
    assert one_machine.run("rm", corrupt).returncode == 0
    assert [session["id"] for session in one_machine.sessions()] == [torn]
