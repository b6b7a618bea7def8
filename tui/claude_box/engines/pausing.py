"""Pauses every process of a box but its init, which runs no code of the box's.

Each task is held as a debugger would hold it, with ptrace. SIGCONT does not end such a stop, a
shell in the box does not see it, and SIGKILL still works. A task that may not be traced gets
SIGSTOP. The tasks are listed again and again, until none is new and none has run.

A cgroup's freezer would not do. Most boxes have no cgroup of their own to freeze. Under version 1
a frozen task outlives SIGKILL. Under version 2 a container's init would freeze with the rest, and
it is what ends the container when the supervisor dies.
"""

import asyncio
import contextlib
import ctypes
import os
import signal
import threading
import time
from collections.abc import Callable, Hashable

from claude_box.engines import tasks
from claude_box.engines.children import Handle
from claude_box.engines.namespaces import libc
from claude_box.engines.tasks import Task
from claude_box.errors import BoxError

PAUSE_SECONDS = 10
_KERNEL_WAIT_SECONDS = 0.25
"""How long a task that waits for a disk, or for its child after vfork, is given to come back."""

_SET_OPTIONS, _SEIZE, _INTERRUPT = 0x4200, 0x4206, 0x4207
_HOLD_NEW_TASKS, _KILL_WITH_TRACER = 0x2 | 0x4 | 0x8, 0x100000
_ANY_TASK = 0x40000000
_ENDED, _STOPPED, _IN_KERNEL = "ZX", "Tt", "D"


class Pauser:
    """Gives a box its `pause`, `resume` and `progress`."""

    def __init__(self, kill: Callable[[], None]) -> None:
        self._kill = kill
        self._tracer: _Tracer | None = None
        self._depth = self._spawned = 0
        self._killed = False
        self._resumed = asyncio.Event()
        self._spare: list[int] = []

    def attach(self, init: Handle, root: int) -> None:
        """Call it once the box is made. `root` is a descriptor of the box's root folder."""
        self._init, self._proc = init, f"/proc/self/fd/{root}/proc"
        self._keep_spare()

    def pause(self) -> None:
        self._depth += 1
        if self._tracer or self._killed:
            return
        self._free_spare()
        try:
            self._tracer = _Tracer(self._init, self._proc)
            self._tracer.hold()
        except (OSError, RuntimeError) as error:
            self._kill()
            reason = getattr(error, "strerror", None) or error
            raise BoxError(f"the box could not be paused, so it was ended: {reason}") from error
        self._keep_spare()

    def resume(self) -> None:
        self._depth = max(self._depth - 1, 0)
        if not self._depth:
            self._let_go(resume=True)

    def killed(self) -> None:
        """Call it after killing the box, which cannot finish ending while its tasks are traced."""
        self._killed = True
        self._let_go(resume=False)
        self._free_spare()

    async def admit(self) -> None:
        """Wait until a new command may start, and count it as progress."""
        while self._tracer:
            self._resumed.clear()
            await self._resumed.wait()
        self._spawned += 1

    def progress(self) -> Hashable | None:
        seen = None if self._killed else tasks.progress(self._proc)
        return seen and (self._spawned, seen)

    def _let_go(self, *, resume: bool) -> None:
        if tracer := self._tracer:
            self._tracer = None
            tracer.finish(resume=resume)
            self._resumed.set()

    def _keep_spare(self) -> None:
        """A pause needs one descriptor, and may be asked for because there are none left."""
        with contextlib.suppress(OSError):
            self._spare.append(os.dup(self._init.fileno()))

    def _free_spare(self) -> None:
        while self._spare:
            os.close(self._spare.pop())


class _Tracer(threading.Thread):
    """Holds the tasks for the length of one pause.

    When a tracing thread ends, the kernel puts every task back as it was, with its pending
    signals. An explicit detach would fail for a task that has not come back from the kernel.
    """

    def __init__(self, init: Handle, proc: str) -> None:
        super().__init__(name="pause", daemon=True)
        self._init, self._proc = init, proc
        self._traced: set[int] = set()
        self._signalled: dict[int, None] = {}
        """The processes that got SIGSTOP, parents first."""
        self._held, self._finished = threading.Event(), threading.Event()
        self._resume = False
        self._error: OSError | None = None

    def hold(self) -> None:
        self.start()
        deadline = time.monotonic() + PAUSE_SECONDS
        while not self._held.wait(0.05):
            if time.monotonic() > deadline:
                raise TimeoutError(f"its processes still ran after {PAUSE_SECONDS} s")
            self._reap()
        if self._error:
            raise self._error

    def finish(self, *, resume: bool) -> None:
        self._resume = resume
        self._finished.set()
        # `join` returns before the kernel has ended the thread, and so before it lets go.
        while self.native_id and os.path.exists(f"/proc/self/task/{self.native_id}"):
            time.sleep(0.0005)
        if resume:
            for pid in reversed(self._signalled):  # So that no shell finds its job stopped.
                with contextlib.suppress(ProcessLookupError):
                    os.kill(pid, signal.SIGCONT)

    def run(self) -> None:
        try:
            self._stop_all()
        except OSError as error:
            self._error = error
        # If the supervisor is killed now, the tasks do not run again before the box ends.
        self._set_options(_KILL_WITH_TRACER)
        self._held.set()
        self._finished.wait()
        if self._resume:
            self._set_options(0)

    def _stop_all(self) -> None:
        started = time.monotonic()
        before: list[Task] | None = None
        while not self._finished.is_set() and not self._init.has_ended():
            pids = tasks.in_namespace_of(self._init.pid)
            now = [task for pid in pids for task in tasks.tasks_of(pid)]
            is_patient = time.monotonic() - started < _KERNEL_WAIT_SECONDS
            still = [self._halt(task, is_patient) for task in now]
            # The box's own /proc shows whether the host's has hidden a process.
            if all(still) and now == before and len(pids) == len(tasks.process_ids(self._proc)):
                self._refuse_timers()
                return
            if now == before:
                time.sleep(0.002)
            before = now

    def _halt(self, task: Task, is_patient: bool) -> bool:
        """Tell a task to stop, and say whether it already had."""
        if task.pid == self._init.pid:  # Asleep, it has started all that it was asked to start.
            return task.state != tasks.RUNNING
        if task.state in _ENDED:
            return True
        is_still = task.state in _STOPPED or (task.state == _IN_KERNEL and not is_patient)
        if task.tracer == self.native_id:
            return is_still
        if _ptrace(_SEIZE, task.tid, _HOLD_NEW_TASKS):
            self._traced.add(task.tid)
            _ptrace(_INTERRUPT, task.tid)
            return False
        if task.state not in _STOPPED:
            with contextlib.suppress(ProcessLookupError):
                os.kill(task.tid, signal.SIGSTOP)
                self._signalled[task.pid] = None
        return is_still

    def _refuse_timers(self) -> None:
        for pid in self._signalled:
            if b"signal: %d/" % signal.SIGCONT in tasks.read_file(f"/proc/{pid}/timers"):
                raise OSError("a process that may not be traced has a timer that would continue it")

    def _set_options(self, options: int) -> None:
        for tid in self._traced:
            _ptrace(_SET_OPTIONS, tid, options)

    def _reap(self) -> None:
        """Collect traced tasks that have ended.

        A thread that calls execve waits for that, and an attempt to trace it waits for the thread.
        """
        ended = os.WEXITED | os.WNOHANG | _ANY_TASK
        for tid in tuple(self._traced):
            with contextlib.suppress(ChildProcessError):
                # Collecting a stop would drop the signal that the task stopped for.
                seen = os.waitid(os.P_PID, tid, ended | os.WNOWAIT)
                if seen and seen.si_code != os.CLD_TRAPPED:
                    os.waitid(os.P_PID, tid, ended)


def _ptrace(request: int, tid: int, data: int = 0) -> bool:
    return bool(libc.ptrace(request, tid, None, ctypes.c_void_p(data)) == 0)
