"""An attached session against tmux: a flood of output, and how soon a key shows under load."""

import contextlib
import itertools
import json
import random
import subprocess
import sys
import time
from functools import partial
from pathlib import Path
from statistics import median

from claude_box.policy.plan import PROXY_PORT
from tests.bench.figures import Figure, interleaved
from tests.bench.processes import program
from tests.bench.screen import Screen

_LOAD = Path(__file__).with_name("load.py")
_MEGABYTES = 8
_KEYS_A_ROUND = 7
_SHELL = "env PS1='status$?> ' bash --norc"
# tmux may leave out a line that scrolls past, so a flood repeats the last key on every line.
_ECHO = """
import os, select, sys, tty
tty.setcbreak(0)
lines = open("tests.log", "rb").readlines()[:40] if sys.argv[1:] else []
key = b"ready"
while True:
    os.write(1, b"".join(b"<%b> %b" % (key, line) for line in lines or [b"\\n"]))
    if select.select([0], [], [], 0 if lines else None)[0]:
        key = os.read(0, 1)
"""


def flood(machine, rounds):
    """Each round has a new session, so that what a first flood loads is counted."""
    project = _project(machine)

    def trial(start):
        with start(machine, project) as (screen, server):
            processes = (screen.process.pid, server)
            before = _processor_seconds(processes)
            screen.type("cat tests.log; (exit 7)\r")
            milliseconds = screen.until("status7>")
            return milliseconds, (_processor_seconds(processes) - before) * 1000 / _MEGABYTES

    ours, theirs = interleaved(rounds, partial(trial, _session), partial(trial, _tmux))
    yield Figure(f"{_MEGABYTES} MB of coloured test output", ours[0], "ms", 1, "tmux", theirs[0])
    yield Figure("processor time for each MB", ours[1], "ms", None, "tmux", theirs[1])


def keys(machine, rounds):
    project = _project(machine)
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
    with contextlib.ExitStack() as stack:
        server = stack.enter_context(
            subprocess.Popen([sys.executable, "-I", _LOAD, "serve"], env={}, **pipes)
        )
        stack.callback(server.kill)
        target = f"shop.test:{int(server.stdout.readline())}"
        options = ("--add-host", "shop.test:127.0.0.1", "--allow", target)
        box, _ = stack.enter_context(_session(machine, project, *options))
        tmux, _ = stack.enter_context(_tmux(machine, project))

        def figure(measure, target, trial, command):
            ours, theirs = interleaved(rounds, *(partial(trial, s, command) for s in (box, tmux)))
            return Figure(measure, ours, "ms", target, "tmux", theirs)

        yield figure("a key's echo, idle", None, _echo, "python3 echo.py")
        yield figure("a key's echo in a flood", 1.5, _echo, "python3 echo.py flood")
        yield figure("Ctrl-C in a flood", 1.5, _interrupt, "cat" + " tests.log" * 9)
        # The box goes on downloading while tmux is measured, so the load is the very same.
        box.type(f"yes download | python3 load.py {PROXY_PORT} {target} >rates &\r")
        box.until("status0>")
        yield figure("a key's echo in a download", 1.5, _echo, "python3 echo.py")
        yield figure("Ctrl-C in a download", 1.5, _interrupt, "cat")
        box.type("kill %1 && test -s rates; (exit $((40 + $?)))\r")
        box.until("status40>")  # The download was still running, and had moved data.


def _echo(screen, command):
    screen.type(command + "\r")
    screen.until("<ready>")
    samples = []
    for key in "abcdefghij"[:_KEYS_A_ROUND]:
        screen.watch(random.uniform(0.01, 0.02))
        screen.type(key)
        samples.append(screen.until(f"<{key}>"))
    screen.type("\x03")
    screen.until("status130>")
    _clear(screen)
    return median(samples)


def _interrupt(screen, command):
    """From Ctrl-C until the shell's prompt is drawn."""
    samples = []
    for _ in range(3):
        screen.type(command + "\r")
        screen.watch(random.uniform(0.04, 0.06))
        screen.type("\x03")
        samples.append(screen.until("status130>"))
        _clear(screen)
    return median(samples)


def _clear(screen):
    """Take what was awaited off the screen, or tmux could draw it again."""
    screen.type("clear; (exit 9)\r")
    screen.until("status9>")


class _Reader(Screen):
    """Keeps only the latest output, so that it is faster than whatever writes to it."""

    def _read(self, *seconds):
        self._output = self._output[-200:]
        return super()._read(*seconds)

    def watch(self, seconds):
        end = time.perf_counter() + seconds
        while (left := end - time.perf_counter()) > 0:
            self._read(left)


@contextlib.contextmanager
def _session(machine, project, *options):
    """A shell in an attached session, and the supervisor's process id."""
    with _Reader(machine, [*machine.program, *options, "--exec", _SHELL], project) as screen:
        screen.until("status0>")
        record = Path(machine.sessions()[0]["log"]).with_name("session.json")
        yield screen, json.loads(record.read_text())["pid"]
        machine.run("stop", "--all")


@contextlib.contextmanager
def _tmux(machine, project, numbers=itertools.count()):  # noqa: B008
    """A shell in tmux with its default settings, and the server's process id."""
    tmux = [program("tmux"), "-f", "/dev/null", "-S", f"{machine.root}/tmux{next(numbers)}"]
    run = partial(subprocess.run, **machine.options(capture_output=True))
    with _Reader(machine, [*tmux, "new-session", _SHELL], project) as screen:
        try:
            screen.until("status0>")
            yield screen, int(run([*tmux, "display-message", "-p", "#{pid}"]).stdout)
        finally:
            run([*tmux, "kill-server"])


def _processor_seconds(pids):
    return sum(time.clock_gettime(~pid << 3 | 2) for pid in pids)


def _project(machine):
    files = {"tests.log": _test_output(), "echo.py": _ECHO, "load.py": _LOAD.read_text()}
    return machine.folder("shop", files)


def _test_output():
    """Lines like those of `pytest -v`, with a mark that is not ASCII."""
    chance, output = random.Random(0), bytearray()
    results = ("\x1b[32m✓ PASSED", "\x1b[1m\x1b[31m✗ FAILED", "\x1b[33mSKIPPED")
    while len(output) < _MEGABYTES * 1e6:
        name = f"tests/test_orders_{chance.randrange(99)}.py::test_total[{chance.getrandbits(40)}]"
        [result] = chance.choices(results, (20, 1, 1))
        share = len(output) / (_MEGABYTES * 1e6)
        output += f"{name} {result}\x1b[0m\x1b[32m [{share:4.0%}]\x1b[0m\n".encode()
    return bytes(output)
