"""Suspends a whole session, box and supervisor together, on Ctrl-Z or another stop signal."""

import os
import signal

from claude_box.guards.guard_set import GuardSet
from claude_box.session.journal import Journal
from claude_box.session.watchdog import Watchdog

STOP_SIGNALS = (signal.SIGTSTP, signal.SIGTTIN, signal.SIGTTOU)
"""Every signal that stops a process and can be caught. The watchdog deals with SIGSTOP."""


def suspend(guard_set: GuardSet, watchdog: Watchdog, journal: Journal) -> None:
    """Pause the box and stop this process. After SIGCONT, restore the guards and resume the box."""
    # Pausing takes a moment. If SIGCONT comes during it, nothing would end a stop made afterwards.
    continued: list[int] = []
    before = signal.signal(signal.SIGCONT, lambda number, _: continued.append(number))
    try:
        with guard_set.paused():
            watchdog.stand_by()
            journal.update(paused=True)
            journal.save()
            if not continued:
                os.kill(os.getpid(), signal.SIGSTOP)
            watchdog.beat()
    finally:
        signal.signal(signal.SIGCONT, before)
        journal.update(paused=False)
