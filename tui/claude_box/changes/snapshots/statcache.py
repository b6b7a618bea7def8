"""Remembers what each file held, so that a later snapshot reads only the files that changed.

A file is known by its inode, size, and times of change. No program can set the last of those.
"""

import contextlib
import os
import struct
from pathlib import Path

from claude_box.changes.snapshots.objects import Objects
from claude_box.changes.snapshots.trees import ENTRY
from claude_box.folders import private_folder, write_atomically

Key = tuple[int, int, int, int]

_RECORD = struct.Struct(f">QQqq{ENTRY.size}s")
_SECOND = 1_000_000_000


def key_of(status: os.stat_result) -> Key:
    return status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns


class StatCache:
    def __init__(self, path: Path, objects: Objects) -> None:
        self._path = path
        self.known: dict[Key, bytes] = {}
        """Packed entries, from the last snapshot."""
        self.seen: dict[Key, bytes] = {}
        """Those that this snapshot has met."""
        self._is_changed = False
        with contextlib.suppress(OSError, struct.error):
            records = _RECORD.iter_unpack(path.read_bytes())
            self.known = {each[:4]: each[4] for each in records if each[4][-32:] in objects}

    def remember(self, status: os.stat_result, packed: bytes, read_at: int) -> None:
        """A write within the same tick of the file system's clock would leave the key as it is."""
        tick = _SECOND // 50 if status.st_ctime_ns % _SECOND else 2 * _SECOND
        if status.st_ctime_ns + tick < read_at and abs(status.st_mtime_ns) < 1 << 63:
            self.seen[key_of(status)] = packed
            self._is_changed = True

    def save(self) -> None:
        if self._is_changed:
            content = b"".join([_RECORD.pack(*key, packed) for key, packed in self.seen.items()])
            with contextlib.suppress(OSError):  # The next snapshot only takes longer.
                private_folder(self._path.parent)
                write_atomically(self._path, content, sync=False)
