"""A terminal's size, kept within what the shadow screen can hold."""

import os

Size = tuple[int, int]
"""Columns, then rows."""

DEFAULT_SIZE = (80, 24)
LARGEST = (1000, 500)


def bounded(columns: int, rows: int) -> Size:
    """Clamp a size. Zero, from a terminal that does not know its size, gives the default."""
    if columns < 2 or rows < 1:
        return DEFAULT_SIZE
    return min(columns, LARGEST[0]), min(rows, LARGEST[1])


def terminal_size() -> Size:
    """Return the size of the terminal on stdout, or the default if stdout is no terminal."""
    return bounded(*os.get_terminal_size(1)) if os.isatty(1) else DEFAULT_SIZE
