"""Reports on a step of a launch that can take long."""

import time
from collections.abc import Callable

from claude_box.text import counted

Progress = Callable[[str, int, int | None], None]
"""Is told what is being done, for how many files so far, and of how many once that is known."""

QUIET_SECONDS = 0.5
_SECONDS_BETWEEN = 0.1


def silent(doing: str, done: int, total: int | None) -> None:
    """Shows nothing."""


def throttled(progress: Progress) -> Progress:
    """Passes on nothing for the first half second from now, and then ten reports a second."""
    due = time.monotonic() + QUIET_SECONDS

    def report(doing: str, done: int, total: int | None) -> None:
        nonlocal due
        if (now := time.monotonic()) >= due:
            due = now + _SECONDS_BETWEEN
            progress(doing, done, total)

    return report


def in_words(doing: str, done: int, total: int | None) -> str:
    files = counted(total or done, "file")
    return f"{doing}: {done:,} of {files}" if total else f"{doing}: {files}"
