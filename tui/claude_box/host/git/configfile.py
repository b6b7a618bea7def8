"""Changes one of the user's git configs on disk, under git's own lock."""

import contextlib
import os
import time
from collections.abc import Callable, Iterator
from pathlib import Path

from claude_box.host.git.configedit import Values, edited, values
from claude_box.host.git.repoconfig import MOST_BYTES

LOCK_SECONDS = 2.0


def update(host: Path, choose: Callable[[Values], Values]) -> tuple[Values, Values]:
    """Make the changes that `choose` picks. Returns the values before, and those changes.

    It edits in place, since replacing the file would drop the guard of any other box on it.
    Raises OSError or ValueError.
    """
    folder = os.open(host.parent, os.O_PATH | os.O_DIRECTORY)
    with contextlib.ExitStack() as cleanup:
        cleanup.callback(os.close, folder)
        if os.readlink(f"/proc/self/fd/{folder}") != str(host.parent):
            raise OSError("its folder was replaced by a symlink")
        cleanup.enter_context(_locked(f"{host.name}.lock", folder))
        descriptor = os.open(host.name, os.O_RDWR | os.O_NOFOLLOW | os.O_NONBLOCK, dir_fd=folder)
        cleanup.callback(os.close, descriptor)
        content = os.pread(descriptor, MOST_BYTES + 1, 0)
        if len(content) > MOST_BYTES:
            raise OSError("it is too large")
        before = values(content)
        if taken := choose(before):
            _overwrite(descriptor, len(content), edited(content, taken))
        return before, taken


def _overwrite(descriptor: int, size: int, new: bytes) -> None:
    """Grow the file with blank lines first, so that a full disk leaves the old text whole."""
    blanks = b"\n" * (len(new) - size)
    if os.pwrite(descriptor, blanks, size) < len(blanks):
        raise OSError("the disk is full")
    os.pwrite(descriptor, new.ljust(size, b"\n"), 0)
    os.ftruncate(descriptor, len(new))


@contextlib.contextmanager
def _locked(name: str, folder: int) -> Iterator[None]:
    deadline = time.monotonic() + LOCK_SECONDS
    while True:
        try:
            os.close(os.open(name, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600, dir_fd=folder))
            break
        except FileExistsError:
            if time.monotonic() > deadline:
                raise OSError(f"{name} is in the way; delete it if no git is running") from None
            time.sleep(0.01)
    try:
        yield
    finally:
        os.unlink(name, dir_fd=folder)
