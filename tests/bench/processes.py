"""Starts a command as a scratch account, and reads what its processes cost."""

import contextlib
import re
import shutil
import subprocess
import sys
import time
from pathlib import Path

# A child inherits its parent's peak memory, so the command is started by a very small parent.
_METER = """
import os, sys, time
quiet = [(os.POSIX_SPAWN_OPEN, 1, os.devnull, os.O_WRONLY, 0)]
start = time.perf_counter()
pid = os.posix_spawn(sys.argv[1], sys.argv[1:], os.environ, file_actions=quiet)
_, status, usage = os.wait4(pid, 0)
print((time.perf_counter() - start) * 1000, usage.ru_maxrss * 1024 / 1e6)
sys.exit(os.waitstatus_to_exitcode(status))
"""


def program(name):
    path = shutil.which(name)
    if path is None:
        raise SystemExit(f"{name} is not on PATH. scripts/bench installs the peers.")
    return path


def cost(machine, command, cwd=None, status=0, env=None):
    """The command's milliseconds from start to exit, and its peak memory in MB."""
    done = subprocess.run(
        [sys.executable, "-ISc", _METER, *map(str, command)],
        **machine.options(env, cwd, stdin=subprocess.DEVNULL, capture_output=True, text=True),
    )
    if done.returncode != status:
        raise SystemExit(f"{command[0]} ended with status {done.returncode}:\n{done.stderr}")
    return tuple(map(float, done.stdout.split()))


@contextlib.contextmanager
def waiting(machine, command, cwd):
    """Runs a command that takes a shell script, until that script waits for its input to end."""
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    command = [*map(str, command), "echo ready; cat"]
    with subprocess.Popen(command, **machine.options(cwd=cwd, **pipes)) as process:
        if process.stdout.readline() != b"ready\n":
            raise SystemExit(f"{command[0]} did not start:\n{process.stderr.read().decode()}")
        yield process
        process.communicate()


def family(pid):
    """The process and all its descendants."""
    children = " ".join(_read_all(pid, "task/*/children")).split()
    return [pid, *(each for child in children for each in family(int(child)))]


def proportional_memory(pid):
    """In MB, with shared pages divided among those that share them."""
    return sum(_megabytes(each, "smaps_rollup", "Pss") for each in family(pid))


def peak_memory(pid):
    return _megabytes(pid, "status", "VmHWM")


def processor_shares(pids, seconds):
    """The percentage of one core that each process uses, with its descendants."""
    before = list(map(_processor_seconds, pids))
    time.sleep(seconds)
    after = map(_processor_seconds, pids)
    return [100 * (end - start) / seconds for start, end in zip(before, after, strict=True)]


def _processor_seconds(pid):
    """Each process's own clock, which goes on counting what its ended threads have used."""
    return sum(time.clock_gettime(~each << 3 | 2) for each in family(pid))


def _megabytes(pid, file, field):
    text = "".join(_read_all(pid, file))
    return sum(map(int, re.findall(rf"^{field}:\s+(\d+) kB", text, re.M))) * 1024 / 1e6


def _read_all(pid, pattern):
    for path in Path(f"/proc/{pid}").glob(pattern):
        with contextlib.suppress(FileNotFoundError, ProcessLookupError):
            yield path.read_text()
