"""Locks a folder for as long as the process that uses it is alive.

The kernel drops the lock when its holder dies, even by SIGKILL, so unlike a process id it
never says that a dead supervisor is alive.
"""

import contextlib
import fcntl
import os
import shutil
from pathlib import Path

from claude_box.folders import private_folder

_LOCK = "lock"


class LockedFolder:
    def __init__(self, folder: Path) -> None:
        """Make the folder. It is already locked when it appears under its name."""
        draft = private_folder(folder.parent) / f".{folder.name}"
        draft.mkdir(mode=0o700)
        self._lock = os.open(draft / _LOCK, os.O_RDWR | os.O_CREAT, 0o600)
        fcntl.flock(self._lock, fcntl.LOCK_EX)
        self.folder = draft.rename(folder)

    def close(self) -> None:
        os.close(self._lock)


def is_locked(folder: Path) -> bool:
    try:
        with open(folder / _LOCK, "rb") as lock:
            fcntl.flock(lock, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except BlockingIOError:
        return True
    except OSError:
        pass
    return False


def signal_holder(folder: Path, pid: int, number: int) -> bool:
    """Signal the process, and return True, only if it really has the folder's lock open.

    A stored process id may have been reused, or belong to another machine that shares the home.
    """
    try:
        lock = (folder / _LOCK).stat()
        for descriptor in Path(f"/proc/{pid}/fd").iterdir():
            with contextlib.suppress(FileNotFoundError):
                if os.path.samestat(lock, descriptor.stat()):
                    os.kill(pid, number)
                    return True
    except OSError:
        pass
    return False


def delete_folder(folder: Path) -> None:
    shutil.rmtree(folder, ignore_errors=True)
