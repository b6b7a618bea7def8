"""Finds the user's terminal on the standard descriptors, and writes to one."""

import os
import select


def has_terminal() -> bool:
    return os.isatty(0) and os.isatty(1)


def write_all(fd: int, data: bytes) -> None:
    """Write all of the data, even if another program left the descriptor non-blocking."""
    rest = memoryview(data)
    while rest:
        try:
            rest = rest[os.write(fd, rest) :]
        except BlockingIOError:
            select.select([], [fd], [])
