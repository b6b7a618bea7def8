"""Proves, where it can, that nothing in a box has run, and so that it has read nothing.

Read counters would excuse more, such as a program that only wakes for a timer. They are not
used, because `mmap` and `splice` read a file without moving them.
"""

import contextlib
from collections.abc import Callable, Hashable, Iterator

from claude_box.engines.interface import Box


class Idleness:
    """Compares the box with a checkpoint that is older than every event not yet handled."""

    def __init__(self) -> None:
        self.box: Box | None = None
        self._checkpoint: Hashable | None = None
        self._pause: object | None = None
        self._depth = 0

    def has_run(self) -> bool:
        """Whether the box may have run since the checkpoint."""
        return self._checkpoint is None or self._now() != self._checkpoint

    def checkpoint(self, drain: Callable[[], None]) -> bool:
        """Move the checkpoint to now, and say whether that changed it.

        `drain` must handle every queued event, since those are judged by the old checkpoint.
        """
        now = self._now()
        drain()
        before, self._checkpoint = self._checkpoint, now
        return before != now

    @contextlib.contextmanager
    def paused(self, drain: Callable[[], None]) -> Iterator[None]:
        """Pause the box for the block. Raises BoxError, with the box killed, if it cannot."""
        assert self.box is not None
        box, outer = self.box, self._pause
        box.pause()
        self._pause = outer or object()
        self._depth += 1
        try:
            self.checkpoint(drain)
            yield
        finally:
            self._depth -= 1
            if not self._depth:
                self._pause = None
            box.resume()

    def _now(self) -> Hashable | None:
        return self._pause or (self.box.progress() if self.box else None)
