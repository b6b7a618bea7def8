"""Counts the inotify instances that processes hold, and fills their queues."""

import contextlib
import os
from pathlib import Path


def kernel_queue_size():
    return int(Path("/proc/sys/fs/inotify/max_queued_events").read_text())


def flood(folder, events):
    """Change the times of two files in turn, so that the kernel cannot fold the events."""
    files = [f"{folder}/{number}" for number in range(2)]
    for file in files:
        os.close(os.open(file, os.O_CREAT))
    for number in range(events):
        os.utime(files[number % 2])


def descriptors(pid):
    """What each of a process's descriptors leads to, by its number."""
    found = {}
    with contextlib.suppress(FileNotFoundError, ProcessLookupError):
        for number in os.listdir(f"/proc/{pid}/fd"):
            with contextlib.suppress(FileNotFoundError):
                found[number] = os.readlink(f"/proc/{pid}/fd/{number}")
    return found


def instances(pids):
    """The number of watches in each instance."""
    return [
        Path(f"/proc/{pid}/fdinfo/{number}").read_text().count("inotify wd")
        for pid in pids
        for number, target in descriptors(pid).items()
        if target == "anon_inode:inotify"
    ]
