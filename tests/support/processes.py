"""Finding the processes that a test started, by a mark on their command lines."""

import contextlib
import os
from pathlib import Path


def token():
    return f"mark-{os.urandom(6).hex()}"


def command_line(pid):
    """It is empty if the process has ended."""
    with contextlib.suppress(OSError):
        return Path(f"/proc/{pid}/cmdline").read_bytes()
    return b""


def running_with(mark):
    pids = (int(name) for name in os.listdir("/proc") if name.isdigit())
    return [pid for pid in pids if mark.encode() in command_line(pid)]


def children_of(pid):
    with contextlib.suppress(OSError):
        return [int(each) for each in Path(f"/proc/{pid}/task/{pid}/children").read_text().split()]
    return []
