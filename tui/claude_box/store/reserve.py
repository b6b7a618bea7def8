"""Disk space set aside at launch, so that a session's end can be recorded on a full disk."""

import contextlib
import os
from pathlib import Path


class Reserve:
    def __init__(self, path: Path, size: int) -> None:
        """Allocate `size` bytes in a new file. Raises OSError if there is no room."""
        self._path = path
        with open(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600), "wb") as file:
            os.posix_fallocate(file.fileno(), 0, size)

    def spend_on(self, target: Path, content: bytes) -> None:
        """Replace `target` atomically, and free the rest of the space. Raises OSError.

        The content goes into the reserved blocks themselves. If they were freed first, whatever
        is filling the disk could take them.
        """
        with self._path.open("r+b") as file:
            file.write(content)
            file.truncate()
        self._path.replace(target)

    def release(self) -> None:
        with contextlib.suppress(OSError):
            self._path.unlink()
