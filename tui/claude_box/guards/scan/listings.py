"""Keeps what the launch's walk saw in each folder, so that the watcher need not list it again.

A listing holds while its folder is the same one and has the same ctime, which every new, renamed
or deleted entry moves and no program can set back. It says nothing of the files' content.
"""

import ctypes
import os
import time

_LOCAL = {0xEF53, 0x58465342, 0x9123683E, 0xF2F52010, 0x2FC12FC1, 0x01021994, 0x794C7630}
"""ext4, XFS, Btrfs, F2FS, ZFS, tmpfs and overlayfs. Others may cache times or make them up."""
_COARSEST_CLOCK_NS = 2 * 10**9


class Listings:
    def __init__(self) -> None:
        self._before = time.time_ns() - _COARSEST_CLOCK_NS
        self.inodes: dict[str, int] = {}
        self.entries: dict[str, list[os.DirEntry[str]]] = {}
        """For each folder, its entries but for the files that the scan passes over."""
        self._is_local: dict[int, bool] = {}

    def __reduce__(self) -> tuple[type["Listings"], tuple[()]]:
        """A DirEntry cannot be pickled, so another process lists the folders itself."""
        return Listings, ()

    def take(self, folder: str) -> list[os.DirEntry[str]] | None:
        """Return a folder's entries if they still hold, and forget them. Raises OSError."""
        entries, inode = self.entries.pop(folder, None), self.inodes.pop(folder, None)
        if entries is None:
            return None
        status = os.lstat(folder)
        if status.st_ino != inode or status.st_ctime_ns >= self._before:
            return None
        if status.st_dev not in self._is_local:
            self._is_local[status.st_dev] = _file_system(folder) in _LOCAL
        return entries if self._is_local[status.st_dev] else None


def _file_system(path: str) -> int:
    """The type, which is the first field of `struct statfs`, or 0."""
    fields = (ctypes.c_ulong * 64)()
    ctypes.CDLL(None).statfs(os.fsencode(path), fields)
    return int(fields[0])
