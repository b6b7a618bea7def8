"""Ends a box before its command has finished, and keeps the reason for the record."""

import asyncio
import signal
from typing import NamedTuple

from claude_box.agents.interface import Workload
from claude_box.engines.interface import Box
from claude_box.errors import EXIT_BUDGET, EXIT_NO_BOX, EXIT_TIMEOUT
from claude_box.policy.plan import Plan
from claude_box.session.journal import Journal
from claude_box.store.record import EndReason
from claude_box.text import size

STOP_SECONDS = 5
"""How long a command has between the signal to stop and SIGKILL."""
_MEMORY_SECONDS = 1.0


class Outcome(NamedTuple):
    status: int
    end_reason: EndReason | None = None
    explanation: str | None = None


class Shutdown:
    def __init__(self, plan: Plan, workload: Workload, journal: Journal) -> None:
        # An interactive shell ignores SIGTERM, so it gets SIGHUP.
        may_be_shell = plan.terminal and not workload.is_agent
        self._stop_signal = signal.SIGHUP if may_be_shell else signal.SIGTERM
        self._plan, self._journal = plan, journal
        self._box: Box | None = None
        self._kill_timer: asyncio.TimerHandle | None = None
        self._memory_timer: asyncio.TimerHandle | None = None
        self._reported_memory = False
        self._status: int | None = None
        """What the session exits with, in place of the command's own status."""
        self._end_reason: EndReason | None = None
        self._explanation: str | None = None

    @property
    def is_aborted(self) -> bool:
        return self._status == EXIT_NO_BOX

    def control(self, box: Box) -> None:
        self._box = box
        if self.is_aborted:
            box.kill()

    async def wait(self, box: Box) -> int:
        """Return the command's own exit status. Later requests to stop have no effect."""
        self._watch_memory(box)
        try:
            status = await box.wait()
        finally:
            if self._memory_timer:
                self._memory_timer.cancel()
        self._box = None
        if self._kill_timer:
            self._kill_timer.cancel()
        if box.out_of_memory:
            why = self._report_out_of_memory()
            if status == 128 + signal.SIGKILL and not self._end_reason:
                self._end_reason, self._explanation = EndReason.OUT_OF_MEMORY, why
        return status

    def outcome(self, status: int) -> Outcome:
        if self._journal.record.out_of_budget and not self._end_reason:
            return Outcome(EXIT_BUDGET, EndReason.BUDGET, "the budget of tokens was used up")
        return Outcome(self._status or status, self._end_reason, self._explanation)

    def forward(self, number: int) -> None:
        """Pass a signal on to the command, which may handle it and run on."""
        if self._box:
            self._box.signal(number)

    def stop(self) -> None:
        self._terminate(self._stop_signal, EndReason.STOPPED, "stopped by the user")

    def on_signal(self, number: int) -> None:
        name = signal.Signals(number).name
        why = f"ended by {name} from outside, as from `kill`, a closed terminal or a logout"
        self._terminate(number, EndReason.SIGNAL, why)

    def on_timeout(self) -> None:
        why = f"the time limit of {self._plan.limits.timeout:g} s is reached"
        if self._terminate(self._stop_signal, EndReason.TIMEOUT, why):
            self._status = EXIT_TIMEOUT
            self._journal.alert("timeout", why)

    def on_guard_lost(self, why: str) -> None:
        self._abort(EndReason.GUARD_LOST, "guard-lost", why)

    def on_fault(self, why: str) -> None:
        self._abort(EndReason.FAULT, "supervisor-failed", why)

    def _terminate(self, number: int, end_reason: EndReason, why: str) -> bool:
        """Signal the command, and kill the box if it runs on. False if it was ending already."""
        if self._box is None or self._end_reason:
            return False
        self._end_reason, self._explanation = end_reason, why
        self._box.signal(number)
        self._kill_timer = asyncio.get_running_loop().call_later(STOP_SECONDS, self._box.kill)
        return True

    def _abort(self, end_reason: EndReason, rule: str, why: str) -> None:
        if self._box:
            self._box.kill()
        if not self.is_aborted:
            self._status, self._end_reason, self._explanation = EXIT_NO_BOX, end_reason, why
            self._journal.alert(rule, why)

    def _watch_memory(self, box: Box) -> None:
        """The kernel may kill only a child of the command, which then goes on."""
        if box.out_of_memory:
            self._report_out_of_memory()
        else:
            loop = asyncio.get_running_loop()
            self._memory_timer = loop.call_later(_MEMORY_SECONDS, self._watch_memory, box)

    def _report_out_of_memory(self) -> str:
        """Raise the alert, once, and return its text."""
        limit = self._plan.limits.memory
        why = "the kernel killed a process in the box, because " + (
            f"the box reached its memory limit of {size(limit)}. Raise the limit with --memory"
            if limit
            else "the host ran out of memory"
        )
        if not self._reported_memory:
            self._reported_memory = True
            self._journal.alert("out-of-memory", why)
        return why
