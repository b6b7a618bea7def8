"""How soon the TUI draws: its first frame, a long log, and a new row."""

import random
import sys
import time
from functools import partial
from statistics import median

from tests.bench.figures import Figure, interleaved
from tests.bench.logs import open_monitor, stage_sessions
from tests.bench.projects import small_project
from tests.bench.screen import ROWS, Screen

_EMPTY_APP = "from textual.app import App; App().run()"
_LAST_ROW = f"\x1b[{ROWS};1H"
_ROW_SAMPLES = 30
_CONNECT_TO_EACH_LINE = """
import os, socket, sys
proxy = ("127.0.0.1", int(os.environ["https_proxy"].rpartition(":")[2]))
print("ready", flush=True)
for host in map(str.strip, sys.stdin):
    with socket.create_connection(proxy) as gateway:
        gateway.sendall(f"CONNECT {host}:443 HTTP/1.1\\r\\nHost: {host}\\r\\n\\r\\n".encode())
        gateway.recv(1024)
"""


def first_frame(machine, rounds):
    project = small_project(machine)

    def drawn(command, text):
        with Screen(machine, command, project) as screen:
            return screen.until(text)

    ours, empty = interleaved(
        rounds,
        partial(drawn, machine.program, "/workspace"),
        partial(drawn, [sys.executable, "-c", _EMPTY_APP], _LAST_ROW),
    )
    yield Figure("the launcher's first frame", ours, "ms", 1.4, "empty app", empty)


def long_log(machine, rounds):
    loaded = stage_sessions(machine, sessions=1, events=100_000)
    opening = partial(open_monitor, machine, small_project(machine), loaded)
    [(milliseconds, megabytes)] = interleaved(min(rounds, 5), opening)
    yield Figure("open a 100,000-event log", milliseconds, "ms", 1000)
    yield Figure("the TUI's peak memory with it", megabytes, "MB", 150)


def row_latency(machine, rounds):
    """From asking a box to connect until its row is on the monitor's terminal."""
    project = small_project(machine)
    machine.write(project / "connect.py", _CONNECT_TO_EACH_LINE)
    box = machine.spawn("--exec", "python3 connect.py", cwd=project)
    box.stdout.readline()
    samples, pauses = [], random.Random(0)
    with Screen(machine, machine.program, project) as screen:
        screen.until("0 allowed")
        screen.settle(0.5)
        for number in range(_ROW_SAMPLES):
            time.sleep(pauses.uniform(0.05, 0.2))  # Out of step with the monitor's own timer.
            screen.mark()
            print(f"row{number}.test", file=box.stdin, flush=True)
            samples.append(screen.until(f"row{number}.test"))
    yield Figure("a new row is drawn, median", median(samples), "ms", 200)
    yield Figure(f"the slowest of {_ROW_SAMPLES}", max(samples), "ms", 200)
