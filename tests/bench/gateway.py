"""The gateway of a real session against Squid: the same client and server, and both logging."""

import contextlib
import subprocess
import sys
from functools import partial
from pathlib import Path

from claude_box.policy.plan import PROXY_PORT
from tests.bench.figures import interleaved
from tests.support.machine import Machine
from tests.support.squid import SQUID, running_squid

LOAD = Path(__file__).with_name("load.py")
TRIALS = {
    "download": ("throughput of one tunnel, inward", "MB/s"),
    "upload": ("throughput of one tunnel, outward", "MB/s"),
    "tunnels": ("new tunnels a second, 50 at once", "/s"),
}


def measure(rounds=5):
    """A row for each trial: (measure, peer, our median, the peer's median, unit)."""
    if SQUID is None:
        raise SystemExit("Squid is not installed. scripts/bench installs the peers.")
    with contextlib.ExitStack() as stack:
        machine = stack.enter_context(contextlib.closing(Machine()))
        squid = stack.enter_context(running_squid(login=False))
        target = f"shop.test:{int(_start(stack, 'serve').stdout.readline())}"
        theirs = _start(stack, squid.port, target)
        ours = machine.spawn(
            machine.folder("shop", {"load.py": LOAD.read_text()}),
            *("--add-host", "shop.test:127.0.0.1", "--allow", target),
            *("--exec", f"python3 load.py {PROXY_PORT} {target}"),
        )
        rows = []
        for trial, (name, unit) in TRIALS.items():
            medians = interleaved(
                rounds, partial(_rate, ours, trial), partial(_rate, theirs, trial)
            )
            rows.append((name, "Squid", *medians, unit))
        ours.communicate()
        return rows


def _start(stack, *arguments):
    command = [sys.executable, "-I", LOAD, *map(str, arguments)]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    process = stack.enter_context(subprocess.Popen(command, env={}, text=True, **pipes))
    stack.callback(process.kill)
    return process


def _rate(client, trial):
    print(trial, file=client.stdin, flush=True)
    return float(client.stdout.readline())
