"""Reads a box's tasks from /proc. A task is a thread, or a process that has only one.

No function here has more than one descriptor open at a time.
"""

import contextlib
import os
import re
from collections import defaultdict
from collections.abc import Hashable, Iterator
from typing import NamedTuple

RUNNING = "R"

_STATUS = re.compile(
    rb"\nState:\t(.).*\nTracerPid:\t(\d+).*"
    rb"\nvoluntary_ctxt_switches:\t(\d+)\nnonvoluntary_ctxt_switches:\t(\d+)",
    re.DOTALL,
)


class Task(NamedTuple):
    pid: int
    tid: int
    state: str
    """The kernel's letter, as `ps` shows it."""
    tracer: int
    switches: int
    """How often it has left a CPU."""
    schedule: bytes
    """Its time on a CPU, where the kernel counts that."""


def read_file(path: str) -> bytes:
    """A file in /proc, which is empty here once its task has ended."""
    try:
        with open(path, "rb", buffering=0) as file:
            return file.read()
    except (FileNotFoundError, ProcessLookupError):
        return b""


def process_ids(proc: str) -> list[int]:
    return [int(name) for name in os.listdir(proc) if name.isdigit()]


def tasks_of(pid: int, proc: str = "/proc") -> Iterator[Task]:
    with contextlib.suppress(FileNotFoundError, ProcessLookupError):
        for tid in process_ids(f"{proc}/{pid}/task"):
            folder = f"{proc}/{pid}/task/{tid}"
            if found := _STATUS.search(read_file(f"{folder}/status")):
                tracer, *switches = map(int, found.groups()[1:])
                schedule = read_file(f"{folder}/schedstat")
                yield Task(pid, tid, found[1].decode(), tracer, sum(switches), schedule)


def in_namespace_of(init: int) -> list[int]:
    """The host's ids of the processes in the pid namespace of `init`, parents first.

    A process may hide its namespace but not its parent, and one that `exec` started has its
    parent outside. So both are looked at.
    """
    namespace = _namespace(init)
    children: defaultdict[int, list[int]] = defaultdict(list)
    parents: dict[int, int] = {}
    for pid in process_ids("/proc"):
        if stat := read_file(f"/proc/{pid}/stat"):
            parent = int(stat.rpartition(b")")[2].split()[1])
            children[parent].append(pid)
            if pid == init or (namespace and _namespace(pid) == namespace):
                parents[pid] = parent
    found = [pid for pid, parent in parents.items() if parent not in parents]
    for pid in found:  # It grows as it is read.
        found += children.pop(pid, ())
    return list(dict.fromkeys(found))


def progress(proc: str) -> Hashable | None:
    """A value that stays equal only while no task in this /proc runs. None if it is unreadable.

    A task that has run is either still running or has left a CPU once more. The tasks are read
    twice, since one could start another behind the reader's back.
    """
    try:
        first = _sleeping(proc)
        return first if first and first == _sleeping(proc) else object()
    except OSError:
        return None


def _sleeping(proc: str) -> tuple[Task, ...] | None:
    """Every task, or None as soon as one is running."""
    found = []
    for pid in process_ids(proc):
        for task in tasks_of(pid, proc):
            if task.state == RUNNING:
                return None
            found.append(task)
    return tuple(found)


def _namespace(pid: int) -> str | None:
    try:
        return os.readlink(f"/proc/{pid}/ns/pid")
    except (FileNotFoundError, PermissionError, ProcessLookupError):
        return None
