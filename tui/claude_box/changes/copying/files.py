"""Copies one file, symlink or FIFO, with its mode and times, and as root with its owner.

The caller has set the umask to 0.
"""

import errno
import os
import stat
from collections.abc import Iterator

_NEW = os.O_RDWR | os.O_CREAT | os.O_EXCL
_SET_ID = stat.S_ISUID | stat.S_ISGID
_NO_RANGE_COPY = (errno.EXDEV, errno.EINVAL, errno.ENOSYS, errno.EOPNOTSUPP, errno.EPERM)
_LARGE = 1 << 20
_ATTEMPTS = 3


class FileCopier:
    def __init__(self) -> None:
        self._owner = os.geteuid(), os.getegid()
        self._can_copy_ranges = True

    def copy(self, source: int, status: os.stat_result, folder: int, name: str) -> int:
        """Copies an open file into the folder. Returns the copy's descriptor, open to read."""
        target = os.open(name, _NEW, status.st_mode & 0o777, dir_fd=folder)
        try:
            if status.st_size > _LARGE:
                status = self._copy_large(source, status, target)
            else:
                self._copy_range(source, target, 0, status.st_size)
            if (status.st_uid, status.st_gid) != self._owner:
                self.set_owner(target, status)
            # A set-id bit would lend the copier's rights to a program that was another user's.
            if status.st_mode & _SET_ID and os.fstat(target).st_uid == status.st_uid:
                os.fchmod(target, stat.S_IMODE(status.st_mode))
            os.utime(target, ns=(status.st_atime_ns, status.st_mtime_ns))
        except BaseException:
            os.close(target)
            raise
        return target

    def copy_special(self, source: int, folder: int, name: str) -> None:
        """Copies a symlink or a FIFO. A socket or a device leads to the host, so it stays out."""
        status = os.stat(name, dir_fd=source, follow_symlinks=False)
        if stat.S_ISLNK(status.st_mode):
            os.symlink(os.readlink(name, dir_fd=source), name, dir_fd=folder)
        elif stat.S_ISFIFO(status.st_mode):
            os.mkfifo(name, status.st_mode & 0o777, dir_fd=folder)
        else:
            return
        if self._owner[0] == 0:
            os.chown(name, status.st_uid, status.st_gid, dir_fd=folder, follow_symlinks=False)
        times = status.st_atime_ns, status.st_mtime_ns
        os.utime(name, ns=times, dir_fd=folder, follow_symlinks=False)

    def set_owner(self, target: int, status: os.stat_result) -> None:
        if self._owner[0] == 0:
            os.fchown(target, status.st_uid, status.st_gid)

    def _copy_large(self, source: int, status: os.stat_result, target: int) -> os.stat_result:
        """Keeps the file's holes, and begins again if the host writes to it meanwhile."""
        for attempt in range(_ATTEMPTS):
            if attempt:
                os.ftruncate(target, 0)
            for start, end in _data_ranges(source, status.st_size):
                self._copy_range(source, target, start, end)
            os.ftruncate(target, status.st_size)
            before, status = status, os.fstat(source)
            if before.st_ctime_ns == status.st_ctime_ns:
                break
        return before

    def _copy_range(self, source: int, target: int, start: int, end: int) -> None:
        """copy_file_range makes a reflink where the file system has them."""
        while start < end:
            if not self._can_copy_ranges:
                os.lseek(target, start, os.SEEK_SET)
                copied = os.sendfile(target, source, start, end - start)
            else:
                try:
                    copied = os.copy_file_range(source, target, end - start, start, start)
                except OSError as error:
                    if error.errno not in _NO_RANGE_COPY:
                        raise
                    self._can_copy_ranges = False
                    continue
            if not copied:  # The host has cut the file short.
                return
            start += copied


def _data_ranges(source: int, size: int) -> Iterator[tuple[int, int]]:
    end = 0
    while end < size:
        try:
            start = os.lseek(source, end, os.SEEK_DATA)
            end = os.lseek(source, start, os.SEEK_HOLE)
        except OSError as error:
            if error.errno == errno.ENXIO:  # Only a hole is left.
                return
            raise
        yield start, min(end, size)
