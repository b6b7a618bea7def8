"""Splices a fast download in a thread, for as long as it stays fast.

The event loop also carries the user's keys, and the scheduler makes a busy thread wait its turn.
"""

import os
import select
import threading
from collections.abc import Callable

from claude_box.gateway.filtering.flow import Flow

PIPE_SIZE = 1 << 20
_PAUSE_MS = 10
"""A pause this long ends a burst. `stop` may have to wait for it."""


class Burst(threading.Thread):
    """Runs until a pause, an error or the end, and leaves each of those to `on_end`.

    From `start` until `stop` has returned, the descriptors must stay open.
    """

    def __init__(
        self,
        flow: Flow,
        source: int,
        pipe: tuple[int, int],
        sink: int,
        on_end: Callable[[], object],
    ) -> None:
        super().__init__(daemon=True)
        self._flow, self._source, self._pipe, self._sink = flow, source, pipe, sink
        self._on_end = on_end
        self._is_wanted = True
        self.in_pipe = self.moved = 0
        self.error: OSError | None = None
        """The sink's if something is left in the pipe, and otherwise the source's."""

    def run(self) -> None:
        try:
            self._move()
        except OSError as error:
            self.error = error
        finally:
            self._on_end()

    def stop(self) -> None:
        self._is_wanted = False
        self.join()

    def _move(self) -> None:
        readable, writable = select.poll(), select.poll()
        readable.register(self._source, select.POLLIN)
        writable.register(self._sink, select.POLLOUT)
        has_waited = False
        while self._is_wanted and not self._flow.cut_by:
            try:
                if self.in_pipe:
                    sent = splice(self._pipe[0], self._sink, self.in_pipe)
                    self.in_pipe -= sent
                    self.moved += sent
                elif size := splice(self._source, self._pipe[1], PIPE_SIZE):
                    self.in_pipe = size
                else:
                    return
                has_waited = False
            except BlockingIOError:
                # Urgent data makes a socket readable, and yet stops the splice.
                if has_waited or not (writable if self.in_pipe else readable).poll(_PAUSE_MS):
                    return
                has_waited = True


def splice(source: int, sink: int, size: int) -> int:
    return os.splice(source, sink, size, flags=os.SPLICE_F_NONBLOCK)
