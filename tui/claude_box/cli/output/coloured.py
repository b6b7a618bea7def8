"""Prints a patch or a list of changed files for a terminal."""

import io
import os
import sys
from collections.abc import Iterable

from claude_box.changes.display import RUNS_OUTSIDE
from claude_box.changes.listing import readable_lines

_BOLD, _RED, _GREEN, _YELLOW, _CYAN = 1, 31, 32, 33, 36
_OF_PATCH_LINE = {"header": _BOLD, "hunk": _CYAN, "added": _GREEN, "removed": _RED}
_OF_ROW = {"A ": _GREEN, "D ": _RED}


def print_patch(patch: bytes) -> None:
    _print((line, _OF_PATCH_LINE.get(kind)) for kind, line in readable_lines(patch))


def print_rows(rows: Iterable[str]) -> None:
    _print(
        (row, _YELLOW if row.endswith(f"({RUNS_OUTSIDE})") else _OF_ROW.get(row[:2]))
        for row in rows
    )


def _print(lines: Iterable[tuple[str, int | None]]) -> None:
    is_plain = os.environ.get("NO_COLOR") or os.environ.get("TERM") == "dumb"
    in_colour = sys.stdout.isatty() and not is_plain
    if isinstance(sys.stdout, io.TextIOWrapper):  # The locale may lack a file's characters.
        sys.stdout.reconfigure(errors="backslashreplace")
    for line, colour in lines:
        print(f"\x1b[{colour}m{line}\x1b[m" if colour and in_colour else line)
