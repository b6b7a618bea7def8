"""Shows what `undo`, `apply` or `discard` is about to do, and asks before it is done."""

import sys
from collections.abc import Iterable
from pathlib import Path

from claude_box.errors import ClaudeBoxError, UsageError
from claude_box.text import plain, say, tilde


def show(heading: str, lines: Iterable[str]) -> None:
    say(heading, *(f"  {line}" for line in lines))


def agrees(question: str) -> bool:
    """Asks on the terminal. Anything but a yes is a no."""
    print(f"{plain(question)} [y/N] ", end="", file=sys.stderr, flush=True)
    return sys.stdin.buffer.readline().strip().lower() in (b"y", b"yes")


def can_ask() -> bool:
    return all(stream and stream.isatty() for stream in (sys.stdin, sys.stderr))


def confirm(question: str, yes: bool) -> None:
    """Returns only if the user agrees. A no exits with 1, and the lack of a terminal with 2."""
    if yes:
        return
    if not can_ask():
        raise UsageError("nothing was changed, since there is no terminal to ask on", "Add --yes.")
    if not agrees(question):
        raise ClaudeBoxError("nothing was changed")


def report_left(left: Iterable[Path]) -> None:
    """Names the paths that `carry_out` returned."""
    for path in left:
        say(f"conflict: {tilde(path)}: it changed at the last moment, and was left alone")
