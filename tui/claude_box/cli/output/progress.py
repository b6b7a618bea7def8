"""Shows a launch's progress on stderr."""

import contextlib
import os
import sys
from collections.abc import Iterable

from claude_box.progress import in_words
from claude_box.text import say

_ERASE_LINE = "\r\x1b[K"


class ProgressLine:
    """On a terminal it is one line that changes. Elsewhere each step is named once."""

    def __init__(self) -> None:
        self._doing: str | None = None
        self._redraws = os.isatty(2) and os.environ.get("TERM") != "dumb"

    def __enter__(self) -> "ProgressLine":
        return self

    def __exit__(self, *_: object) -> None:
        self.clear()

    def __call__(self, doing: str, done: int, total: int | None) -> None:
        if self._redraws:
            _write(f"{_ERASE_LINE}claude-box: {in_words(doing, done, total)}")
        elif doing != self._doing:
            say(f"{doing}...")
        self._doing = doing

    def end_with(self, notes: Iterable[str]) -> None:
        """Replaces the line with the launch's notes."""
        self.clear()
        for note in dict.fromkeys(notes):
            say(note)

    def clear(self) -> None:
        if self._redraws and self._doing:
            _write(_ERASE_LINE)
        self._doing = None


def _write(text: str) -> None:
    with contextlib.suppress(OSError):
        print(text, end="", file=sys.stderr, flush=True)
