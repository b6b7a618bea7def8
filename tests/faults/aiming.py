"""Lands a fault at a random moment of one stage of an operation, and tells where it did land.

An operation's stage is read from the disk. Its processes are stopped while the stage is read for
the last time and the fault is made, so what is counted is where the fault really came.
"""

import contextlib
import os
import signal
import time
from collections import defaultdict
from typing import NamedTuple

from tests.faults.host import descendants, state_of

SIGNALS = ("KILL", "TERM", "INT", "HUP", "STOP")
DISKS = ("state", "workspace")

_POLL = 0.001


class Hit(NamedTuple):
    stage: str
    fault: str
    """A signal's name, or the disk that was filled."""
    victim: str = ""
    """The role of the process that got the signal."""

    @property
    def is_harmless(self):
        return self.fault == "STOP"


class Aim:
    def __init__(self, chance):
        self._chance = chance
        self._seconds = defaultdict(lambda: 0.02)
        """How long each stage is thought to last. A miss shortens it, and a hit lengthens it."""

    def strike(self, operation, stage, fault):
        """Returns None if the operation was over before the moment came."""
        later = operation.stages[operation.stages.index(stage) :]
        while operation.is_going() and operation.stage() not in later:
            time.sleep(_POLL)
        time.sleep(self._chance.uniform(0, self._seconds[stage]))
        victims = operation.victims()
        with _stopped(victims):
            landed = operation.stage() if operation.is_going() else None
            self._seconds[stage] *= 1.25 if landed == stage else 0.6
            victims = {pid: role for pid, role in victims.items() if state_of(pid) in "Tt"}
            if landed is None or not victims:
                return None
            if fault in DISKS:
                self._fill(operation.host.disks[fault])
                return Hit(landed, fault)
            pid = self._chance.choice(sorted(victims))
            if fault != "STOP":
                os.kill(pid, signal.Signals[f"SIG{fault}"])
        if fault == "STOP":
            with _stopped([pid]):
                time.sleep(self._chance.uniform(0, 0.3))
        return Hit(landed, fault, victims[pid])

    def _fill(self, disk):
        """Leave nothing, or a little, so that the write that fails is not always the next."""
        little = self._chance.random() ** 3
        with _stopped(descendants()):
            if self._chance.random() < 0.25:
                disk.leave_files(int(little * 20))
            else:
                disk.leave_bytes(int(little * (400 << 10)))


@contextlib.contextmanager
def _stopped(pids):
    pids = [pid for pid in pids if state_of(pid) not in "Tt"]
    _send(pids, signal.SIGSTOP)
    deadline = time.monotonic() + 1  # One that waits for a stopped child to `exec` never stops.
    while any(state_of(pid) not in "TtZX" for pid in pids) and time.monotonic() < deadline:
        time.sleep(_POLL)
    try:
        yield
    finally:
        _send(pids, signal.SIGCONT)


def _send(pids, number):
    for pid in pids:
        with contextlib.suppress(ProcessLookupError):
            os.kill(pid, number)
