"""A running session's checkpoints and alerts."""

import fcntl
import json
import os
import signal
import time

from claude_box.progress import QUIET_SECONDS
from tests.support.changes import changed, recorded, undo
from tests.support.model import Call, bash
from tests.support.processes import children_of, command_line
from tests.support.servers import wait_for
from tests.support.sessions import listed
from tests.support.workspaces import LiveBox, alerts, repository

MANY = {f"src/{number}.py": f"{number}\n" for number in range(80)}


def worker_of(supervisor):
    def found():
        return [pid for pid in children_of(supervisor) if b"changes.worker" in command_line(pid)]

    return wait_for(found)[0]


def ask(terminal, text):
    terminal.type(text)
    terminal.wait_for(text)
    terminal.type("\r")


def test_each_turn_can_be_seen_and_undone_even_an_interrupted_one(one_machine, terminals, model):
    machine, shop = one_machine, one_machine.folder("shop")

    def has_turns(number):
        terminal.wait_for(lambda: listed(machine, "shop")["changes"]["turns"] == number)

    model.script(Call("Write", file_path="/workspace/one", content="1\n"), "Wrote it.")
    model.script(bash("echo 2 > two; sleep 600"))
    terminal = terminals(machine, "--label", "shop", shop, env=model.env)
    terminal.wait_for("bypass permissions")
    ask(terminal, "first")
    has_turns(1)
    ask(terminal, "second")
    terminal.wait_for((shop / "two").exists)
    terminal.type("\x1b")
    terminal.wait_for("Interrupted")
    model.script(bash("until [ -e /tmp/go ]; do sleep .05; done; echo 3 > three"), "Ran it.")
    ask(terminal, "third")
    has_turns(2)
    machine.run("exec", "shop", "touch", "/tmp/go")
    has_turns(3)
    ask(terminal, "/exit")
    assert terminal.wait() == 0 and "changed 3 files (+3 −0)" in terminal.text

    for turn, name in enumerate(("one", "two", "three"), 1):
        assert changed(machine, "shop", "--turn", turn) == {f"/workspace/{name}": "added"}
    undo(machine, "shop", "--turn", "2", "three", cwd=shop)
    assert sorted(os.listdir(shop)) == ["one", "two"]
    undo(machine, "shop", "--turn", "2")
    assert os.listdir(shop) == ["one"]


def test_losses_raise_alerts_while_the_tool_call_still_runs(one_machine, model):
    shop = repository(one_machine, tracked=MANY)
    one_machine.shell(
        "git checkout -qb side; git commit -qm x --allow-empty; git checkout -q -", cwd=shop
    )
    model.script(bash("git branch -D side; rm -rf src; until [ -e go ]; do sleep .05; done"))
    process = one_machine.spawn(shop, "-p", "go", env=model.env, stdin=None)
    wait_for(lambda: not (shop / "src").exists())
    expected = [("git-history-lost", "/workspace/.git"), ("mass-deletion", "/workspace/src")]
    wait_for(lambda: sorted(alerts(one_machine)) == expected)
    (shop / "go").touch()
    assert process.wait(60) == 0 and sorted(alerts(one_machine)) == expected


def test_ordinary_work_raises_no_alert(one_machine, model):
    built = {f"build/{number}.o": f"{number}" for number in range(80)}
    shop = repository(one_machine, tracked={".gitignore": "build\n"}, untracked=built)
    one_machine.shell("git branch bare", cwd=shop)
    one_machine.folder("shop", MANY)
    one_machine.shell("git add -A; git commit -qm second", cwd=shop)
    steps = (
        "rm -rf build",
        "echo x > a; git add a; git commit -m a",
        "git gc",
        "git checkout bare",
    )
    model.script(*map(bash, steps))
    done = one_machine.run(shop, "-p", "go", env=model.env)
    assert [result.is_error for result in model.results] == [False] * 4
    assert "changed 80 files" in done.stderr and alerts(one_machine) == []


def test_stuck_checkpoint_holds_up_neither_the_agent_nor_the_supervisor(one_machine, model):
    shop = one_machine.folder("shop")
    streams = ("--input-format", "stream-json", "--output-format", "stream-json", "--verbose")
    model.script("First.", bash("echo x > a"), "Second.")
    process = one_machine.spawn(shop, "-p", "--", *streams, env=model.env)
    worker = worker_of(process.pid)
    os.kill(worker, signal.SIGSTOP)
    for _ in range(2):
        prompt = {"type": "user", "message": {"role": "user", "content": "go"}}
        print(json.dumps(prompt), file=process.stdin, flush=True)
        while json.loads(process.stdout.readline())["type"] != "result":
            pass
    assert (shop / "a").exists() and one_machine.sessions()[0]["changes"]["turns"] == 0
    os.kill(worker, signal.SIGKILL)
    _, said = process.communicate(timeout=60)
    assert "changed 1 file" in said and alerts(one_machine) == []
    assert one_machine.sessions()[0]["changes"]["turns"] == 2


def test_changes_of_a_killed_supervisor_and_worker_can_still_be_undone(one_machine):
    shop = one_machine.folder("shop", {"a": "old"})
    box = LiveBox(one_machine, "--snapshot", "--label", "lost", shop)
    box.run("echo new > a")
    worker = worker_of(box.process.pid)
    os.kill(worker, signal.SIGKILL)
    box.process.kill()
    wait_for(lambda: listed(one_machine, "lost")["state"] == "lost")
    wait_for(lambda: not os.path.exists(f"/proc/{worker}/cwd"))
    assert "end was not recorded" in undo(one_machine, "lost")
    assert (shop / "a").read_text() == "old"


def test_a_command_is_recorded_only_on_request_and_otherwise_imports_none_of_it(one_machine):
    shop = one_machine.folder("shop")
    done = one_machine.run(shop, "--exec", "touch a", env={"PYTHONPROFILEIMPORTTIME": "1"})
    assert "claude_box.session.supervisor" in done.stderr
    assert "claude_box.changes" not in done.stderr and "session.changes" not in done.stderr
    (session,) = one_machine.sessions()
    assert session["changes"] is None and not list(one_machine.state.glob("workspaces/*/snapshots"))
    done = one_machine.run("diff", session["id"])
    assert done.returncode == 1 and "--snapshot" in done.stderr
    assert "changed no files" in recorded(one_machine, shop, script="true")[1]


def test_slow_snapshot_shows_its_progress_also_from_a_detached_supervisor(one_machine, terminals):
    shop = one_machine.folder("shop", {"a": "a"})
    recorded(one_machine, shop, script="true")
    (path,) = one_machine.state.glob("workspaces/*/snapshots/objects.lock")
    with open(path) as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        terminal = terminals(one_machine, "--snapshot", shop, "--exec", "echo started")
        wait_for(lambda: len(list(one_machine.state.glob("sessions/[!.]*"))) == 2)
        time.sleep(QUIET_SECONDS)
    assert terminal.wait() == 0 and b"taking a snapshot: 1 file" in terminal.output
    assert "started" in terminal.text and "taking a snapshot" not in terminal.text
