"""Decides when a running session gets a checkpoint, or a look for losses, and reports on each.

    job     when
    TURN    a turn ends or is interrupted, or a prompt comes in the middle of one
    LOOK    a tool call ends, or a path is deleted; and now and then, unless the agent is idle
    END     the box has ended

A worker process does the jobs one at a time, and the agent waits for none of them.
"""

import asyncio
import contextlib
import time
from collections.abc import AsyncIterator
from pathlib import Path
from typing import Any

from claude_box.agents.hooks import Moment
from claude_box.errors import ClaudeBoxError
from claude_box.folders import Folders
from claude_box.host.git.configedit import ConfigEdit
from claude_box.launch import child_process
from claude_box.session.changes import worker
from claude_box.session.changes.jobs import Job, Outcome, why_it_failed
from claude_box.session.journal import Journal
from claude_box.store.record import Activity
from claude_box.tasks import start_background

MOST_WAITING_TURNS = 5
"""Any process in the box can say that a turn has ended, as often as it likes."""

_ASKED_SECONDS, _ASKED_REST = 0.25, 5
_REGULAR_SECONDS, _REGULAR_REST = 2.0, 100
"""The least time between two looks: in seconds, and as a multiple of what the last one took."""
_LONGEST_REST = 60.0
_EXIT_SECONDS = 0.5


class Checkpoints:
    def __init__(self, folders: Folders) -> None:
        self._folders = folders
        self._worker: child_process.Child[None] | None = None
        self._outcomes: AsyncIterator[Any]
        self._task: asyncio.Task[None] | None = None
        self._wake = asyncio.Event()
        self._turns = 0
        self._is_in_turn = self._wants_look = self._is_ending = self._has_failed = False
        self._looked, self._cost = time.monotonic(), 0.0

    def start(self, journal: Journal) -> None:
        """Starts the worker now, so that a checkpoint begins as soon as its turn has ended."""
        self._journal = journal
        with contextlib.suppress(OSError):  # Each job tries again.
            self._start_worker()
        self._task = start_background(self._run_jobs())

    def see(self, moment: Moment) -> None:
        if moment is Moment.TURN_END or (moment is Moment.TURN_START and self._is_in_turn):
            self._turns = min(self._turns + 1, MOST_WAITING_TURNS)
        if moment in (Moment.TURN_START, Moment.TURN_END):
            self._is_in_turn = moment is Moment.TURN_START
        self._wants_look |= moment is Moment.AFTER_TOOL
        self._wake.set()

    def see_interruption(self) -> None:
        if self._is_in_turn:
            self.see(Moment.TURN_END)

    def see_deletion(self) -> None:
        if not self._wants_look:
            self._wants_look = True
            self._wake.set()

    async def finish(self, config_edits: tuple[ConfigEdit, ...] = ()) -> tuple[str, ...]:
        """Takes the last checkpoint, and returns the lines for the exit summary."""
        self._is_ending = True
        self._wake.set()
        if self._task:
            await asyncio.wait([self._task])
        if config_edits:
            self._keep(config_edits)
        outcome = await self._do(Job.END)
        # The worker prunes last. That is mostly over at once, and otherwise needs nobody here.
        deadline = time.monotonic() + _EXIT_SECONDS
        while self._worker and self._worker.process.poll() is None and time.monotonic() < deadline:
            await asyncio.sleep(0.002)
        self._drop_worker()
        return outcome.summary

    def _keep(self, config_edits: tuple[ConfigEdit, ...]) -> None:
        from claude_box.changes.store import SnapshotStore  # Few sessions save any.

        record = self._journal.record
        try:
            store = SnapshotStore.of(self._folders, Path(record.workspace))
            store.keep_config_edits(record.id, config_edits)
        except (ClaudeBoxError, OSError) as error:
            lost = "`undo` will not take back the saved remotes and upstreams"
            self._journal.alert("checkpoint-failed", f"{lost} ({why_it_failed(error)})")

    async def _run_jobs(self) -> None:
        while self._turns or not self._is_ending:
            self._wake.clear()
            if self._turns:
                self._turns -= 1
                await self._do(Job.TURN)
            elif (seconds := self._until_look()) is not None and seconds <= 0:
                self._wants_look, began = False, time.monotonic()
                await self._do(Job.LOOK)
                self._looked = time.monotonic()
                self._cost = self._looked - began
            else:
                with contextlib.suppress(TimeoutError):
                    await asyncio.wait_for(self._wake.wait(), seconds)

    def _until_look(self) -> float | None:
        if self._wants_look:
            rest = max(_ASKED_SECONDS, _ASKED_REST * self._cost)
        elif self._journal.record.activity is Activity.IDLE:
            return None
        else:
            rest = max(_REGULAR_SECONDS, _REGULAR_REST * self._cost)
        return self._looked + min(rest, _LONGEST_REST) - time.monotonic()

    async def _do(self, job: Job) -> Outcome:
        outcome = await self._ask(job)
        if outcome.failure and self._worker is None:  # It was killed, as a logout does.
            outcome = await self._ask(job)
        for alert in outcome.alerts:
            self._journal.note(alert)
        if outcome.changes:
            self._journal.update(changes=outcome.changes)
        if job is not Job.LOOK:
            if outcome.failure and (job is Job.END or not self._has_failed):
                self._journal.alert("checkpoint-failed", self._failure(job, outcome.failure))
            self._has_failed = outcome.failure is not None
        return outcome

    async def _ask(self, job: Job) -> Outcome:
        try:
            (self._worker or self._start_worker()).send(job)
            outcome: Outcome = await anext(self._outcomes)
        except (child_process.NoResult, OSError) as error:
            self._drop_worker()
            return Outcome(failure=why_it_failed(error))
        return outcome

    def _start_worker(self) -> child_process.Child[None]:
        record = self._journal.record
        self._worker = child_process.start(worker.serve, self._folders, record.workspace, record.id)
        self._outcomes = self._worker.progress()
        return self._worker

    def _drop_worker(self) -> None:
        if self._worker:
            self._worker.close()
            self._worker.process.poll()
            self._worker = None

    def _failure(self, job: Job, why: str) -> str:
        if job is Job.TURN:
            return f"a turn is not recorded ({why}), so its changes count with the next that is"
        return (
            f"the session's end is not recorded ({why}). Mend that, and run `claude-box diff "
            f"{self._journal.record.id}` before you edit: it records the files as they are"
        )
