"""Linux's inotify.

watchfiles reports no opens, and hands events over only after a delay. Guards need both the
opens and the promise that an event is queued before the call that caused it returns.
"""

import contextlib
import ctypes
import errno
import fcntl
import os
import socket
import struct
import sys
import termios
from collections.abc import Iterator
from typing import NamedTuple

ACCESS = 0x1
MODIFY = 0x2
ATTRIB = 0x4
CLOSE_WRITE = 0x8
CLOSE_NOWRITE = 0x10
OPEN = 0x20
MOVED_FROM = 0x40
MOVED_TO = 0x80
CREATE = 0x100
DELETE = 0x200
OVERFLOW = 0x4000
IGNORED = 0x8000
IS_FOLDER = 0x40000000
ARRIVED = CREATE | MOVED_TO
LEFT = DELETE | MOVED_FROM
NOT_UNLINKED = 0x4000000
"""In a watch's mask: report nothing more about a file once its name is deleted."""

_DONT_FOLLOW = 0x2000000
_ADD_TO_MASK = 0x20000000
_HEADER = struct.Struct("iIII")
_LIMITS = {
    errno.ENOSPC: "the inotify limit is reached: raise fs.inotify.max_user_watches",
    errno.EMFILE: "the inotify limit is reached: raise fs.inotify.max_user_instances",
    errno.ENFILE: "the system's table of open files is full: raise fs.file-max",
    errno.ENOMEM: "the kernel has no memory left for inotify",
}
NO_DESCRIPTORS = "claude-box has used up its file descriptors: raise `ulimit -n`"

_libc = ctypes.CDLL(None, use_errno=True)

RawEvent = tuple[int, int, bytes]
"""An `InotifyEvent` whose name is not decoded yet."""


class InotifyEvent(NamedTuple):
    watch: int
    mask: int
    name: str
    """The entry that changed. It is empty for a change to the watched file or folder itself."""

    @classmethod
    def of(cls, raw: RawEvent) -> "InotifyEvent":
        return cls(raw[0], raw[1], os.fsdecode(raw[2].rstrip(b"\0")))


class LimitReached(OSError):
    """A kernel table that inotify needs is full. The text names the table and how to raise it."""


def has_free_descriptor() -> bool:
    """Return whether this process can open one more file."""
    try:
        os.close(os.open("/", os.O_PATH))
    except OSError:
        return False
    return True


def unpack(data: bytes) -> Iterator[RawEvent]:
    at = 0
    while at < len(data):
        watch, mask, _, size = _HEADER.unpack_from(data, at)
        at += _HEADER.size + size
        yield watch, mask, data[at - size : at]


def _checked(result: int) -> int:
    if result >= 0:
        return result
    number = ctypes.get_errno()
    # inotify_init reports both the user's inotify limit and the process's file limit as EMFILE.
    if number == errno.EMFILE and not has_free_descriptor():
        raise LimitReached(NO_DESCRIPTORS)
    if number in _LIMITS:
        raise LimitReached(_LIMITS[number])
    raise OSError(number, os.strerror(number))


class Inotify:
    def __init__(self) -> None:
        descriptor = _checked(_libc.inotify_init1(os.O_NONBLOCK | os.O_CLOEXEC))
        self._file = open(descriptor, "rb", buffering=0)  # noqa: SIM115

    def fileno(self) -> int:
        return self._file.fileno()

    def watch(self, path: str, mask: int) -> int:
        """Add events to a file's watch, and return its number, which all its paths share."""
        mask |= _DONT_FOLLOW | _ADD_TO_MASK
        return _checked(_libc.inotify_add_watch(self.fileno(), os.fsencode(path), mask))

    def unwatch(self, watch: int) -> None:
        """Remove a watch, unless it has gone with its file."""
        _libc.inotify_rm_watch(self.fileno(), watch)

    def read(self) -> list[InotifyEvent]:
        """Return the changes that are queued, without waiting."""
        return list(map(InotifyEvent.of, unpack(self.read_bytes())))

    def read_bytes(self) -> bytes:
        """Take what is queued now and no more, so that a flood cannot hold the reader."""
        size = int.from_bytes(fcntl.ioctl(self._file, termios.FIONREAD, bytes(4)), sys.byteorder)
        return self._file.read(size) if size else b""

    def close(self) -> None:
        """Close the instance without waiting for the kernel to free it.

        That takes some 15 ms, a tenth of a short session. So the last reference is left in a
        socket that holds only itself, for the kernel to collect in the background.
        """
        with self._file, contextlib.suppress(OSError):
            sender, receiver = socket.socketpair()
            with sender, receiver, self._file:  # Closed first, or the kernel may be quicker.
                socket.send_fds(sender, [b"."], [self.fileno(), receiver.fileno()])
