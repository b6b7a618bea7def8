"""Runs blocking reads off the event loop, one at a time, and keeps only the newest request."""

import asyncio
from collections.abc import Callable
from typing import Generic, TypeVar

from textual.widget import Widget

from claude_box.errors import ClaudeBoxError

Value = TypeVar("Value")


def outcome(work: Callable[[], Value]) -> Value | ClaudeBoxError:
    try:
        return work()
    except ClaudeBoxError as error:
        return error
    except OSError as error:
        return ClaudeBoxError(str(error))


class Latest(Generic[Value]):
    """A thread cannot be cancelled, so a key that repeats must not start one each time."""

    def __init__(self, owner: Widget, show: Callable[[Value | ClaudeBoxError], None]) -> None:
        self._owner, self._show = owner, show
        self._next: Callable[[], Value] | None = None
        self._is_wanted = False
        self.is_busy = False

    def request(self, read: Callable[[], Value]) -> None:
        """A read that is under way is still shown, unless `forget` is called."""
        self._next = read
        if not self.is_busy:
            self.is_busy = True
            self._owner.run_worker(self._run)  # type: ignore[arg-type]

    def forget(self) -> None:
        self._next, self._is_wanted = None, False

    async def _run(self) -> None:
        while read := self._next:
            self._next, self._is_wanted = None, True
            value = await asyncio.to_thread(outcome, read)
            if self._is_wanted:
                self._show(value)
        self.is_busy = False
