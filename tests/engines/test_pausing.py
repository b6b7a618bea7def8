"""`pause`, `resume`, `progress` and `out_of_memory` of a real box, on every engine."""

import sys

import pytest

from claude_box.engines.interface import with_defaults
from claude_box.errors import BoxError
from tests.support.processes import running_with, token
from tests.support.servers import wait_for

# Runs as the machine's account. A test's own lines follow it, as the body of `scenario`.
DRIVER = """
import asyncio, os, resource, signal, sys, time
from pathlib import Path
from claude_box.engines import pausing
from claude_box.engines.bubblewrap import Bubblewrap
from claude_box.engines.container.engine import ContainerEngine
from claude_box.engines.interface import BoxSpec, Stdio
from claude_box.errors import BoxError
from claude_box.policy.layout import Bind
from claude_box.policy.plan import Limits
from claude_box.policy.profile import EngineName

name, script, memory = sys.argv[1:]
work, stdio = Path.home() / "work", Stdio(0, 1, 2)
engine = Bubblewrap() if name == "bubblewrap" else ContainerEngine(EngineName(name))
spec = BoxSpec(
    f"pause-{os.getpid()}", Path.home() / "engine", "/home/box", "/work",
    (Bind(work, "/work", True),), ("/bin/sh", "-c", script), {}, (),
    Limits(memory=int(memory) or None), (),
)

def sizes(*names):
    return [(work / name).stat().st_size if (work / name).exists() else 0 for name in names]

def until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)

def grow(*names):
    before = sizes(*names)
    until(lambda: all(now > then for now, then in zip(sizes(*names), before)))

def stand_still(*names):
    before = sizes(*names), box.progress()
    time.sleep(0.2)
    assert before == (sizes(*names), box.progress())

def is_idle():
    before = box.progress()
    time.sleep(0.1)
    return before is not None and before == box.progress()

box = engine.start(spec, stdio)
box.release()
async def scenario():
{}
try:
    asyncio.run(scenario())
finally:
    box.close()
"""
TIMER = """
import ctypes, signal, time
libc, timer = ctypes.CDLL("librt.so.1"), ctypes.c_void_p()
assert libc.timer_create(1, (ctypes.c_int * 16)(0, 0, signal.SIGCONT), ctypes.byref(timer)) == 0
assert libc.timer_settime(timer, 0, (ctypes.c_long * 4)(0, 10**8, 0, 10**8), None) == 0
while True:
    open("timer", "a").write("x")
    time.sleep(0.01)
"""
WITHOUT_PTRACE = "pausing._ptrace = lambda *_: False\n"
on_bubblewrap = pytest.mark.parametrize("engine_machine", ["bubblewrap-user"], indirect=True)


def writer(name):
    return f"while :; do echo >>{name}; kill -CONT -1; sleep 0.01; done 2>/dev/null"


def drive(machine, script, scenario, status=0, memory=0):
    machine.folder("work", {"timer.py": TIMER})
    machine.folder("engine")
    body = "\n".join("    " + line.removeprefix(" " * 8) for line in scenario.splitlines())
    program = DRIVER.replace("\n{}\n", f"\n{body}\n")
    done = machine._finish([sys.executable, "-c", program, machine.engine, script, str(memory)])
    assert done.returncode == status, done.stdout + done.stderr


def test_nothing_runs_in_a_paused_box_and_all_goes_on_afterwards(engine_machine):
    script = f"setsid sh -c '{writer('session')}' & python3 timer.py & {writer('main')}"
    scenario = f"""
        await box.spawn(("sh", "-c", {writer("exec")!r}), stdio)
        names = ("session", "timer", "main", "exec")
        for _ in range(2):
            grow(*names)
            box.pause()
            stand_still(*names)
            box.resume()
        box.pause()
        box.pause()
        box.resume()
        stand_still(*names)
        box.kill()
        assert await box.wait() == 137
    """
    drive(engine_machine, script, scenario)


def test_paused_box_ends_with_its_supervisor(engine_machine):
    mark = token()
    scenario = """
        grow("main")
        box.pause()
        os.kill(os.getpid(), signal.SIGKILL)
    """
    drive(engine_machine, f": {mark}; {writer('main')}", scenario, status=-9)
    wait_for(lambda: not running_with(mark))


def test_progress_is_equal_only_while_nothing_runs(engine_machine):
    scenario = """
        until(lambda: (work / "pipe").exists() and is_idle())
        before = box.progress()
        (work / "pipe").write_text("go\\n")
        until(is_idle)
        assert box.progress() != before
        before = box.progress()
        await (await box.spawn(("true",), stdio)).wait()
        until(is_idle)
        assert box.progress() != before
    """
    drive(engine_machine, "mkfifo pipe; while read _; do :; done <>pipe", scenario)


@on_bubblewrap
@pytest.mark.parametrize("start", ["", WITHOUT_PTRACE], ids=["ptrace", "signals"])
def test_process_that_was_stopped_stays_stopped(engine_machine, start):
    script = "sh -c 'echo >>a; kill -STOP $$; echo >>a' & exec sleep 100"
    scenario = """
        until(lambda: sizes("a") == [1] and is_idle())
        box.pause()
        box.resume()
        until(is_idle)
        assert sizes("a") == [1]
        await (await box.spawn(("sh", "-c", "kill -CONT -1"), stdio)).wait()
        until(lambda: sizes("a") == [2])
    """
    drive(engine_machine, script, start + scenario)


@on_bubblewrap
@pytest.mark.parametrize("start", ["", WITHOUT_PTRACE], ids=["ptrace", "signals"])
def test_pause_works_with_a_full_descriptor_table(engine_machine, start):
    scenario = """
        grow("a", "b")
        resource.setrlimit(resource.RLIMIT_NOFILE, (64, 64))
        taken = []
        try:
            while True:
                taken.append(os.dup(0))
        except OSError:
            box.pause()
        for each in taken:
            os.close(each)
        stand_still("a", "b")
        box.resume()
        grow("a", "b")
    """
    drive(engine_machine, f"{writer('a')} & {writer('b')}", start + scenario)


@on_bubblewrap
def test_command_waits_for_the_end_of_a_pause(engine_machine):
    scenario = """
        box.pause()
        starting = asyncio.ensure_future(box.spawn(("true",), stdio))
        await asyncio.sleep(0.1)
        assert not starting.done()
        box.resume()
        assert await (await starting).wait() == 0
    """
    drive(engine_machine, "sleep 100", scenario)


@on_bubblewrap
def test_pauses_lose_no_signal_and_survive_threads_that_exec(engine_machine):
    program = """
import os, signal, subprocess, sys, threading, time
if sys.argv[1:]:
    for _ in range(4):
        threading.Thread(target=time.sleep, args=(9,)).start()
    threading.Thread(target=os.execv, args=("/bin/true", ["true"])).start()
    time.sleep(9)
got = []
signal.signal(signal.SIGUSR1, lambda *_: got.append(1))
while not os.path.exists("end"):
    subprocess.run([sys.executable, "-S", __file__, "child"], check=True)
    for sent in range(1, 500):
        os.kill(os.getpid(), signal.SIGUSR1)
        assert len(got) == sent
    got.clear()
    open("a", "a").write("x")
"""
    engine_machine.write("work/busy.py", program)
    scenario = """
        grow("a")
        for _ in range(25):
            box.pause()
            box.resume()
            time.sleep(0.005)
        (work / "end").touch()
        assert await box.wait() == 0
    """
    drive(engine_machine, "exec python3 busy.py", scenario)


@on_bubblewrap
def test_box_that_a_timer_would_continue_is_ended_where_ptrace_is_forbidden(engine_machine):
    scenario = """
        grow("timer")
        try:
            box.pause()
        except BoxError as error:
            assert "could not be paused" in str(error)
        assert await asyncio.wait_for(box.wait(), 30) == 137
    """
    drive(engine_machine, "python3 timer.py", WITHOUT_PTRACE + scenario)


@pytest.mark.parametrize(
    "engine_machine", ["bubblewrap-root", "podman-rootful", "docker-user"], indirect=True
)
@pytest.mark.parametrize("is_greedy", [True, False])
def test_kill_for_memory_is_told_from_any_other_kill(engine_machine, is_greedy):
    script = "exec python3 -c 'b\"x\" * (256 << 20)'" if is_greedy else "kill -KILL $$"
    scenario = f"""
        assert await box.wait() == 137
        box.close()
        assert box.out_of_memory is {is_greedy}
    """
    drive(engine_machine, script, scenario, memory=64 << 20)


def test_box_of_an_engine_without_pause_is_ended_instead():
    class Outside:
        killed = False

        def kill(self):
            self.killed = True

    box = with_defaults(Outside())
    assert (box.progress(), box.out_of_memory, box.resume(), box.killed) == (
        None,
        False,
        None,
        False,
    )
    with pytest.raises(BoxError, match="could not be paused, so it was ended"):
        box.pause()
    assert box.killed


@on_bubblewrap
def test_a_mount_in_a_paused_box_prints_nothing(engine_machine):
    """The mount forks, and Python then calls into every thread object, the tracer included."""
    scenario = """
        grow("main")
        sys.unraisablehook = lambda _: (work / "raised").touch()
        box.pause()
        box.cover(work / "timer.py", "/work/timer.py")
        box.resume()
        assert not (work / "raised").exists()
    """
    drive(engine_machine, writer("main"), scenario)
