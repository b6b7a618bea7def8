"""Remembers what each file held, so that a later snapshot reads only the files that changed.

A file is known by its inode, size, and times of change. No program can set the last of those.
"""

import contextlib
import os
import struct
from collections.abc import Mapping
from itertools import chain
from pathlib import Path

from claude_box.changes.snapshots.objects import Objects
from claude_box.changes.snapshots.trees import ENTRY
from claude_box.folders import private_folder, write_atomically

Key = bytes
"""It stays packed, which makes the cache quick to load and to save."""

_KEY = struct.Struct(">QQqq")
NO_KEY = b""
"""Stands for a file that cannot be remembered, such as one whose time is out of range."""

_RECORD = struct.Struct(f"{_KEY.size}s{ENTRY.size}s")
_SECOND = 1_000_000_000


def key_of(status: os.stat_result) -> Key:
    try:
        return _KEY.pack(status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns)
    except struct.error:
        return NO_KEY


def is_settled(changed_at: int, read_at: int) -> bool:
    """Says whether a write after the read must change the ctime. One in the same tick need not."""
    return changed_at + (_SECOND // 50 if changed_at % _SECOND else 2 * _SECOND) < read_at


class StatCache:
    def __init__(self, path: Path, objects: Objects) -> None:
        self._path = path
        self.known: dict[Key, bytes] = {}
        """Packed entries, from the last snapshot."""
        self.seen: dict[Key, bytes] = {}
        """Those that this snapshot has met."""
        self._is_changed = False
        with contextlib.suppress(OSError, struct.error):
            stored, records = objects.ids, _RECORD.iter_unpack(path.read_bytes())
            self.known = {key: packed for key, packed in records if packed[-32:] in stored}

    def remember(self, key: Key, packed: bytes) -> None:
        """The file was settled when it was read."""
        self.seen[key] = packed
        self._is_changed = True

    def save(self) -> None:
        if self._is_changed:
            _write(self._path, self.seen)

    @staticmethod
    def seed(path: Path, entries: Mapping[Key, bytes], true_at: int) -> None:
        """Starts the cache of a folder whose files were stored as they were made."""
        keys = (key for key in entries if key and is_settled(_KEY.unpack(key)[3], true_at))
        _write(path, {key: entries[key] for key in keys})


def _write(path: Path, entries: Mapping[Key, bytes]) -> None:
    with contextlib.suppress(OSError):  # The next snapshot only takes longer.
        private_folder(path.parent)
        write_atomically(path, b"".join(chain.from_iterable(entries.items())), sync=False)
