"""Finding the processes that a test started, by a mark on their command lines."""

import contextlib
import os
from pathlib import Path


def token():
    return f"mark-{os.urandom(6).hex()}"


def running_with(mark):
    found = []
    for folder in Path("/proc").glob("[0-9]*"):
        with contextlib.suppress(OSError):
            if mark.encode() in (folder / "cmdline").read_bytes():
                found.append(int(folder.name))
    return found


def children_of(pid):
    with contextlib.suppress(OSError):
        return [int(each) for each in Path(f"/proc/{pid}/task/{pid}/children").read_text().split()]
    return []
