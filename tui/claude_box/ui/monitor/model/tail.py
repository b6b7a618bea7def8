"""Reads what has been added to a session's log since the last look."""

import json
import os
from pathlib import Path
from typing import Any

CHUNK = 512 << 10
"""The most that one look reads, so that keys are answered while a long log is opened."""


class Tail:
    def __init__(self, path: Path) -> None:
        self._path = path
        self._offset = 0
        self._unfinished = b""
        self.behind = True
        """There may be more to read at once."""

    def read(self) -> list[Any]:
        """The JSON value of each new whole line. Raises OSError."""
        self.behind = False
        if os.stat(self._path).st_size <= self._offset:
            return []
        with self._path.open("rb") as log:
            log.seek(self._offset)
            chunk = log.read(CHUNK)
        self._offset += len(chunk)
        self.behind = len(chunk) == CHUNK
        whole, _, unfinished = (self._unfinished + chunk).rpartition(b"\n")
        self._unfinished = unfinished[-CHUNK:]
        return _decode(whole)


def _decode(lines: bytes) -> list[object]:
    """One call for all the lines is twice as fast as one each. Halving finds a torn line."""
    try:
        values: list[object] = json.loads(b"[%b]" % lines.replace(b"\n", b","))
    except (ValueError, RecursionError):
        each = lines.split(b"\n")
        half = len(each) // 2
        return _decode(b"\n".join(each[:half])) + _decode(b"\n".join(each[half:])) if half else []
    return values
