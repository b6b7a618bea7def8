"""Shares work on many small files between forked processes.

Threads would not do: they pass the interpreter's lock back and forth at every system call.
"""

import contextlib
import mmap
import os
import pickle
import signal
import threading
from collections.abc import Callable, Iterator
from typing import BinaryIO, TypeVar

_Result = TypeVar("_Result")

_MOST = 6
"""With more, they mostly wait for the file system's locks."""
_MOST_TICKETS = 2048
"""At two bytes each they fit into the smallest pipe."""


class Workers:
    """A number of workers, of which this process is the first, and their count of files done."""

    def __init__(self, *, alone: bool = False) -> None:
        """A process that has threads works alone, since a fork would keep their locks held."""
        alone = alone or threading.active_count() > 1
        self.count = 1 if alone else min(len(os.sched_getaffinity(0)), _MOST)
        self.number = 0
        self._parent = os.getpid()
        self._done = memoryview(mmap.mmap(-1, 8 * self.count)).cast("Q")

    def advance(self, files: int, report: Callable[[int], None]) -> None:
        """Counts files as done. The first worker reports the total; an orphaned one ends."""
        self._done[self.number] += files
        if self.number == 0:
            report(sum(self._done))
        elif os.getppid() != self._parent:
            os._exit(1)

    def run(self, work: Callable[[], _Result]) -> list[_Result]:
        """Calls `work` in every worker. Returns their results, or raises what one raised."""
        with contextlib.ExitStack() as children:
            replies = [self._fork(number, work, children) for number in range(1, self.count)]
            return [work(), *map(_received, replies)]

    def share(self, tasks: int, work: Callable[[Iterator[int]], _Result]) -> list[_Result]:
        """As `run`, but `work` is given task numbers. Each goes to the first worker that asks."""
        tickets, writer = os.pipe()

        def numbers() -> Iterator[int]:
            while ticket := os.read(tickets, 2):
                yield from range(int.from_bytes(ticket), tasks, _MOST_TICKETS)

        try:
            with open(writer, "wb") as pipe:
                pipe.writelines(each.to_bytes(2) for each in range(min(tasks, _MOST_TICKETS)))
            return self.run(lambda: work(numbers()))
        finally:
            os.close(tickets)

    def _fork(
        self, number: int, work: Callable[[], object], children: contextlib.ExitStack
    ) -> BinaryIO:
        reader, writer = os.pipe()
        replies = children.enter_context(os.fdopen(reader, "rb"))
        # Ctrl-C just after the fork would show a traceback. Only the parent takes it.
        mask = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
        with open(writer, "wb") as reply, contextlib.ExitStack() as forking:
            forking.callback(signal.pthread_sigmask, signal.SIG_SETMASK, mask)
            if (pid := os.fork()) == 0:
                try:
                    replies.close()
                    self.number = number
                    reply.write(pickle.dumps(_outcome(work)))
                    reply.flush()
                finally:
                    os._exit(0)
            children.callback(os.waitpid, pid, 0)
            children.callback(os.kill, pid, signal.SIGKILL)
        return replies


def _outcome(work: Callable[[], object]) -> object:
    try:
        return work()
    except Exception as error:
        return error


def _received(replies: BinaryIO) -> _Result:  # type: ignore[type-var]
    try:
        outcome: _Result | Exception = pickle.load(replies)
    except (EOFError, pickle.UnpicklingError):
        raise OSError("a worker process was killed") from None
    if isinstance(outcome, Exception):
        raise outcome
    return outcome
