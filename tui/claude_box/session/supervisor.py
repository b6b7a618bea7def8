"""Runs one session, from the making of its box to its exit status."""

import asyncio
import contextlib
import gc
import signal
import subprocess
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache, cached_property
from typing import TYPE_CHECKING

from claude_box.engines.interface import Box, shortfalls_of
from claude_box.errors import EXIT_NO_BOX, BoxError
from claude_box.guards.guard_set import GuardSet
from claude_box.launch.assembly import Assembly, as_box_error, assemble
from claude_box.launch.blueprint import Blueprint
from claude_box.launch.copying import copied
from claude_box.launch.handover import taking_over
from claude_box.launch.pinning import pin_code
from claude_box.launch.retry import with_retries
from claude_box.policy.events import Event, Kind
from claude_box.progress import Progress, silent, throttled
from claude_box.session import workspace_caches
from claude_box.session.faults import Faults
from claude_box.session.journal import Journal
from claude_box.session.registration import register
from claude_box.session.shutdown import Shutdown
from claude_box.session.stdio.frontends import Frontend, take_frontend
from claude_box.session.suspension import STOP_SIGNALS, suspend
from claude_box.session.watchdog import Watchdog
from claude_box.store import eventlog, launch_file
from claude_box.store.folder_lock import delete_folder
from claude_box.store.record import ChangeCount, EndReason, Record
from claude_box.store.sessions import Store
from claude_box.text import tilde

if TYPE_CHECKING:
    from claude_box.session.changes.checkpoints import Checkpoints
    from claude_box.session.notifier import Notifier
    from claude_box.session.services import Services

Started = Callable[[Record, Sequence[str]], None]
"""Called with the record and the launch's notes, just before the command runs."""


RefreshLauncher = Callable[[Blueprint], subprocess.Popen[bytes]]
"""`login_box.start_refresh`. It is passed in, because a login box has a supervisor too."""


def run(
    blueprint: Blueprint,
    started: Started = lambda *_: None,
    *,
    start_refresh: RefreshLauncher,
    detached: bool = False,
    progress: Progress = silent,
) -> int:
    """Supervise a session in this process, and return its status. Call it in the main thread."""
    blueprint.workload.require()
    own_notes: list[str] = []
    progress = throttled(progress)

    @cache
    def pin() -> None:
        try:
            pin_code(blueprint.folders)
        except OSError as error:
            own_notes.append(
                f"claude-box cannot copy its code to {tilde(blueprint.folders.code)} "
                f"({error.strerror or error}), so upgrading it would break this session"
            )

    # These steps can take minutes. Without them the box comes next, and is made in the meantime.
    if blueprint.plan.takes_snapshots or blueprint.plan.copies or blueprint.plan.host_caches:
        pin()

    def announce(record: Record, notes: Sequence[str]) -> None:
        started(record, (*notes, *own_notes))

    def attempt(planned: Blueprint) -> int:
        with copied(planned, progress) as ready, workspace_caches.in_use(ready, progress) as notes:
            own_notes.extend(notes)
            store = Store(ready.folders)
            record, folder_lock = register(ready, store)
            supervisor = Supervisor(ready, store, record, start_refresh, detached, pin)
            with contextlib.closing(folder_lock):
                try:
                    supervisor.take_snapshot(progress)
                    return asyncio.run(supervisor.run(announce))
                finally:
                    if not supervisor.released:  # Nothing ran, so there is nothing to remember.
                        delete_folder(record.folder)

    return with_retries(blueprint, attempt)


class Supervisor:
    """Connects a box to its services, guards, log and user, and takes them down in order."""

    def __init__(
        self,
        blueprint: Blueprint,
        store: Store,
        record: Record,
        start_refresh: RefreshLauncher,
        detached: bool,
        pin: Callable[[], None],
    ) -> None:
        self.released = False
        """The command has been started."""
        self._blueprint, self._plan = blueprint, blueprint.plan
        self._workload = blueprint.workload
        self._start_refresh = lambda: start_refresh(blueprint)
        self._store, self._record, self._detached = store, record, detached
        self._pin = pin
        self._notes: tuple[str, ...] = ()
        self._checkpoints: Checkpoints | None = None
        self._notifier: Notifier | None = None

    def take_snapshot(self, progress: Progress) -> None:
        """Record the writable mounts, if the plan asks for that. Call it before `run`."""
        if self._plan.takes_snapshots and self._workload.has_project:
            from claude_box.session.changes.beginning import begin  # `--exec` does without.

            self._checkpoints, self._notes = begin(self._blueprint, self._record, progress)
            if self._checkpoints:
                self._record = replace(self._record, changes=ChangeCount())

    async def run(self, started: Started) -> int:
        async with contextlib.AsyncExitStack() as session:
            self._open_journal(session)
            self._shutdown = Shutdown(self._plan, self._workload, self._journal)
            faults = Faults(self._record.faults, self._shutdown.on_fault)
            assembly = session.enter_context(
                assemble(
                    self._blueprint,
                    self._record.id,
                    self._journal.emit,
                    lambda *taint: self._services.tool_policy.taint(*taint),
                    self._shutdown.on_guard_lost,
                )
            )
            status = EXIT_NO_BOX
            try:
                async with contextlib.AsyncExitStack() as running:
                    running.enter_context(faults.catching())
                    await self._set_up(assembly, running)
                    session.push_async_callback(self._services.control.close)
                    with as_box_error("open the control socket"):
                        self._services.control.start()
                    await self._handle_interruptions(assembly.guard_set, running, session)
                    shortfalls = (each.reason for each in shortfalls_of(self._box))
                    self._journal.save()
                    with taking_over(self._blueprint, self._record):
                        started(self._record, (*assembly.notes, *shortfalls, *self._notes))
                    status = await self._run_command(assembly.guard_set)
            except Exception as error:
                if not self.released:
                    raise
                faults.report(error)  # A session that ran still gets its exit and its summary.
            return await self._finish(status, assembly.guard_set)

    @cached_property
    def _services(self) -> "Services":
        self._pin()
        from claude_box.session.services import Services

        return Services(self._blueprint, self._journal, self._frontend, self._shutdown)

    def _open_journal(self, session: contextlib.AsyncExitStack) -> None:
        with as_box_error("record the session"):
            self._frontend: Frontend = take_frontend(
                self._plan,
                self._workload,
                self._record,
                self._detached,
                lambda *answer: self._services.answer(*answer),
            )
            self._journal = Journal(self._store, self._record, self._frontend.tell)
            session.callback(self._journal.close)
            version = eventlog.FORMAT_VERSION
            self._journal.emit(Event(Kind.START, session=self._record.id, version=version))

    async def _set_up(self, assembly: Assembly, running: contextlib.AsyncExitStack) -> None:
        self._box: Box = assembly.start(self._frontend.stdio, meanwhile=lambda: self._services)
        running.callback(self._box.close)
        self._shutdown.control(self._box)
        await self._services.start(assembly, self._box, running)
        on_deletion = self._checkpoints.see_deletion if self._checkpoints else None
        assembly.guard_set.start(self._box, on_deletion)
        running.callback(assembly.guard_set.close)
        running.push_async_callback(self._workload.close)
        await self._workload.start(self._journal.note, self._start_refresh)
        # Stop the box before the guards' final scan, so that nothing changes after it.
        running.callback(self._box.kill)
        if self._workload.is_agent and (problem := await self._services.gateway.check_upstream()):
            raise BoxError(problem)

    async def _handle_interruptions(
        self,
        guard_set: GuardSet,
        running: contextlib.AsyncExitStack,
        session: contextlib.AsyncExitStack,
    ) -> None:
        """Start the watchdog, and take over the signals that would end or stop this process."""
        folders, loop = self._blueprint.folders, asyncio.get_running_loop()
        temporary = (folders.running / self._record.id, folders.runtime / self._record.id)
        gc.freeze()  # Before the fork, so that a collection does not copy the shared pages.
        with as_box_error("start the watchdog process"):
            watchdog = Watchdog(self._box, temporary, guard_set, self._journal.alert)
        session.callback(watchdog.reap)
        running.callback(watchdog.close)
        for number in (signal.SIGINT, signal.SIGQUIT):
            loop.add_signal_handler(number, self._shutdown.forward, number)
        for number in (signal.SIGTERM, signal.SIGHUP):
            if signal.getsignal(number) is not signal.SIG_IGN:  # As under nohup.
                loop.add_signal_handler(number, self._shutdown.on_signal, number)
        for number in STOP_SIGNALS:
            loop.add_signal_handler(number, suspend, guard_set, watchdog, self._journal)
            running.callback(loop.remove_signal_handler, number)
        await asyncio.sleep(0)  # A Ctrl-C that came before these handlers takes effect here.

    async def _run_command(self, guard_set: GuardSet) -> int:
        if self._plan.limits.timeout:
            loop = asyncio.get_running_loop()
            loop.call_later(self._plan.limits.timeout, self._shutdown.on_timeout)
        guard_set.drain()  # Printing the launch's notes can have taken any length of time.
        self._frontend.start()
        self.released = True
        if not self._shutdown.is_aborted:
            self._box.release()
        if self._plan.notify:
            from claude_box.session.notifier import Notifier

            self._notifier = Notifier(self._plan.notify, self._blueprint, self._journal)
            self._journal.after_save = self._notifier.look
        if self._checkpoints:
            self._checkpoints.start(self._journal)
            self._services.tool_policy.on_hook = self._checkpoints.see
            self._services.tool_policy.activity.on_interrupted = self._checkpoints.see_interruption
        gc.set_threshold(700)  # The start-up put off collecting. A session may last for days.
        return await self._shutdown.wait(self._box)

    async def _finish(self, command_status: int, guards: GuardSet) -> int:
        status, end_reason, explanation = self._shutdown.outcome(command_status)
        # Until the last checkpoint is taken the session counts as running, so `undo` waits for it.
        changes = await self._checkpoints.finish(guards.config_edits) if self._checkpoints else ()
        self._services.tool_policy.topic.finish()
        self._journal.record_exit(status, end_reason, explanation)
        if self._notifier:
            await self._notifier.finish()
        summary, record = self._journal.summary(), self._journal.record
        summary[-1:-1] = guards.summary
        summary[-1:-1] = filter(
            None, (*changes, self._services.describe_usage(), _way_back(record))
        )
        if end_reason is EndReason.SIGNAL and explanation:  # The other reasons raise an alert.
            summary.insert(0, explanation)
        return await self._frontend.finish(status, summary)


def _way_back(record: Record) -> str | None:
    """The agent prints a command of its own, which finds no conversation on the host."""
    if not record.conversation or not (record.folder / launch_file.FILE_NAME).exists():
        return None
    more = " --budget TOKENS" if record.out_of_budget else ""
    return f"to go on in the same box: claude-box resume {record.id}{more}"
