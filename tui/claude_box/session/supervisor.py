"""One session, from the making of its box to its exit status."""

import asyncio
import contextlib
import gc
import os
import re
import signal
import time
from collections.abc import Callable, Sequence

from claude_box.engines.interface import LASTING_GUARDS, Box, Process, Stdio
from claude_box.errors import EXIT_NO_BOX, EXIT_TIMEOUT, BoxError, UsageError
from claude_box.gateway.hooks import HookServer
from claude_box.policy.events import Event, Kind
from claude_box.policy.hosts import HostRule
from claude_box.policy.plan import HOOK_PORT
from claude_box.policy.profile import Access
from claude_box.policy.verdict import Answer, Question
from claude_box.session import eventlog
from claude_box.session.assembly import Assembly, as_box_error, assemble
from claude_box.session.blueprint import Blueprint
from claude_box.session.claim import Claim, delete_folder
from claude_box.session.control import ControlServer
from claude_box.session.governor import Governor
from claude_box.session.groups import expand
from claude_box.session.journal import Journal
from claude_box.session.planning import SHELL
from claude_box.session.record import FindingRecord, MountRecord
from claude_box.session.seats import Seat, take_seat
from claude_box.session.store import Record, State, Store, new_id

STOP_SECONDS = 5
"""From the gentle signal to the firm one."""

Started = Callable[[Record, Sequence[str]], None]
"""Called with the record and the launch's notes, just before the command runs."""


def run(blueprint: Blueprint, started: Started = lambda *_: None, *, detached: bool = False) -> int:
    """Supervise a session in this process, which must be its main thread."""
    blueprint.agent.require()
    return asyncio.run(_supervise(blueprint, started, detached))


async def _supervise(blueprint: Blueprint, started: Started, detached: bool) -> int:
    store = Store(blueprint.folders)
    record = _first_record(blueprint)
    if record.label and any(
        other.label == record.label and other.state is State.RUNNING for other in store.list()
    ):
        raise UsageError(f"a running session has the label {record.label}", "Choose another.")
    with as_box_error("record the session"):
        store.prune()
        claim = Claim(record.folder)
    with contextlib.closing(claim):
        supervisor = Supervisor(blueprint, store, record, detached)
        try:
            return await supervisor.run(started)
        finally:
            if not supervisor.released:  # Nothing ran, so there is nothing to remember.
                delete_folder(record.folder)


class Supervisor:
    """Its public methods other than `run` are what the control socket offers."""

    def __init__(self, blueprint: Blueprint, store: Store, record: Record, detached: bool) -> None:
        self.released = False
        self._blueprint, self._plan = blueprint, blueprint.plan
        self._store, self._record, self._detached = store, record, detached
        self._stopping: asyncio.TimerHandle | None = None
        self._imposed_status: int | None = None
        """What the session exits with, in place of the command's own status."""

    async def run(self, started: Started) -> int:
        async with contextlib.AsyncExitStack() as lasting:
            with as_box_error("record the session"):
                self._seat: Seat = take_seat(self._plan, self._record, self._detached, self.answer)
                self._journal = journal = Journal(self._store, self._record, self._seat.tell)
                lasting.callback(journal.close)
                version = eventlog.FORMAT_VERSION
                journal.emit(Event(Kind.START, session=self._record.id, version=version))
            self._governor = Governor(self._blueprint, journal)
            if self._seat.console:
                self._seat.console.on_typed = self._governor.see_keys
            assembly = lasting.enter_context(
                assemble(self._blueprint, self._record.id, self._emit, self._governor.taint)
            )
            control = ControlServer(self._record, self, self._seat.console)
            lasting.push_async_callback(control.close)
            try:
                async with contextlib.AsyncExitStack() as running:
                    await self._set_up(assembly, running)
                    control.start()
                    shortfalls = (each.reason for each in self._box.shortfalls)
                    started(self._record, (*assembly.notes, *shortfalls))
                    status = await self._run_command()
            except Exception as error:
                if not self.released:
                    raise
                status = self._report_fault(error)
            journal.note(Event(Kind.EXIT, exit_code=status))
            journal.update(
                state=State.EXITED, exit_code=status, ended=time.time(), activity=None, questions=()
            )
            journal.save()
            return await self._seat.finish(status, journal.summary())

    async def _set_up(self, assembly: Assembly, running: contextlib.AsyncExitStack) -> None:
        self._box: Box = assembly.start(self._seat.stdio)
        running.callback(self._box.close)
        self._gateway = assembly.gateway(self._on_questions)
        running.push_async_callback(self._gateway.close)
        await self._gateway.start(self._box.listeners, self._box.new_socket)
        hooks = HookServer(self._governor.answer, self._governor.missed_a_hook)
        await hooks.start(self._box.listeners[HOOK_PORT])
        running.callback(hooks.close)
        self._governor.start(self._box.read_link, assembly.warden.drain, self._gateway.raise_floor)
        assembly.warden.start(self._box)
        running.callback(assembly.warden.close)
        self._blueprint.agent.start(self._journal.emit)
        running.push_async_callback(self._blueprint.agent.close)
        running.callback(self._box.kill)  # First, so that the guards' last look is the last.
        if self._plan.command is None and (problem := await self._gateway.check_upstream()):
            raise BoxError(problem)

    async def _run_command(self) -> int:
        loop = asyncio.get_running_loop()
        for number in (signal.SIGINT, signal.SIGQUIT):
            loop.add_signal_handler(number, self._box.signal, number)
        for number in (signal.SIGTERM, signal.SIGHUP):
            if signal.getsignal(number) is not signal.SIG_IGN:  # As under nohup.
                loop.add_signal_handler(number, self._stop, number)
        loop.add_signal_handler(signal.SIGTSTP, self._suspend)
        if self._plan.limits.timeout:
            loop.call_later(self._plan.limits.timeout, self._time_out)
        await asyncio.sleep(0)  # A Ctrl-C that came before these handlers takes effect here.
        self._seat.start()
        self.released = True
        self._box.release()
        gc.freeze()
        gc.set_threshold(700)  # The start-up put off collecting. A session may last for days.
        status = await self._box.wait()
        if self._stopping:
            self._stopping.cancel()
        return self._imposed_status or status

    def stop(self) -> None:
        self._stop(self._gentle_signal)

    def allow(self, rule: str, once: bool) -> None:
        self._gateway.allow(self._rules(rule), once)

    def deny(self, rule: str) -> None:
        self._gateway.deny(self._rules(rule))

    def answer(self, connection: int, answer: Answer) -> None:
        self._gateway.answer(connection, answer)

    async def spawn(self, command: tuple[str, ...], stdio: Stdio) -> Process:
        return await self._box.spawn(command, stdio)

    @property
    def _gentle_signal(self) -> int:
        """An interactive shell ignores SIGTERM."""
        return signal.SIGHUP if self._plan.terminal and self._plan.command else signal.SIGTERM

    def _stop(self, number: int) -> None:
        if self._stopping is None:
            self._box.signal(number)
            self._stopping = asyncio.get_running_loop().call_later(STOP_SECONDS, self._box.kill)

    def _time_out(self) -> None:
        if self._journal.record.state is State.RUNNING and self._stopping is None:
            reason = f"the time limit of {self._plan.limits.timeout:g} s is reached"
            self._journal.note(Event(Kind.ALERT, rule="timeout", reason=reason))
            self._imposed_status = EXIT_TIMEOUT
            self.stop()

    def _emit(self, event: Event) -> None:
        """Ends a box that could read a hidden file for the rest of its life."""
        if (
            event.rule == "guard-lost"
            and self._blueprint.survey.access(event.path or "/")[0] is Access.HIDE
            and any(each.name == LASTING_GUARDS for each in self._box.shortfalls)
        ):
            self._box.kill()
            self._imposed_status = EXIT_NO_BOX
            reason = (
                f"the session is ended, because {event.path} was replaced on the host and cannot "
                "be hidden again here. Launch again; -c continues a conversation"
            )
            event = Event(Kind.ALERT, rule=event.rule, path=event.path, reason=reason)
        self._journal.emit(event)

    def _report_fault(self, error: Exception) -> int:
        """The box has been ended. A session that ran still gets its exit and its summary."""
        import traceback

        with contextlib.suppress(OSError), self._record.faults.open("a") as file:
            traceback.print_exception(error, file=file)
        reason = f"the supervisor failed with {type(error).__name__}: see {self._record.faults}"
        self._journal.note(Event(Kind.ALERT, rule="supervisor-failed", reason=reason))
        return EXIT_NO_BOX

    def _suspend(self) -> None:
        """Ctrl-Z on a headless run stops the command with its supervisor."""
        self._box.signal(signal.SIGSTOP)
        os.kill(os.getpid(), signal.SIGSTOP)
        self._box.signal(signal.SIGCONT)

    def _rules(self, rule: str) -> tuple[HostRule, ...]:
        blueprint, mounted = self._blueprint, tuple(mount.host for mount in self._plan.mounts)
        rules, notes = expand([rule], blueprint.folders, blueprint.environ, mounted)
        if not rules:
            raise UsageError(f"{rule} names no host", *notes)
        return rules

    def _on_questions(self, questions: tuple[Question, ...]) -> None:
        self._journal.update(questions=questions)
        self._governor.hold(bool(questions))
        self._seat.ask(questions)


def _first_record(blueprint: Blueprint) -> Record:
    plan, survey, session_id = blueprint.plan, blueprint.survey, new_id()
    return Record(
        id=session_id,
        folder=blueprint.folders.sessions / session_id,
        runtime=blueprint.folders.running / session_id,
        label=plan.label,
        workspace=str(plan.workspace.host) if plan.mounts else "",
        started=time.time(),
        pid=os.getpid(),
        profile=plan.profile,
        engine=blueprint.engine.name,
        terminal=plan.terminal,
        command=_kind_of(plan.command),
        mounts=tuple(MountRecord(str(m.host), m.target, m.writable) for m in plan.mounts),
        findings=tuple(
            FindingRecord(finding.path, finding.kind, survey.treatment(finding))
            for finding in survey.scan.findings
        ),
        grants=tuple(grant.summary for grant in blueprint.grants if grant.summary),
    )


def _kind_of(command: tuple[str, ...] | None) -> str:
    """Claude Code needs its own treatment of Ctrl-Z, also when `--exec` starts it."""
    if command is None or re.search(r"(?:^|[;&|(\n]|\bexec )\s*claude(?:$|[\s;&|)])", command[-1]):
        return "claude"
    return "shell" if command == SHELL else "exec"
