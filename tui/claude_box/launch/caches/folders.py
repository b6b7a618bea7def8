"""Opens a folder in a box's caches from the host, without following a symlink."""

import contextlib
import os
from collections.abc import Iterator
from pathlib import Path

from claude_box.changes.snapshots import nofollow


@contextlib.contextmanager
def made(top: Path, path: str) -> Iterator[int]:
    """Open a folder below `top`. It is made if need be, in place of a file or a symlink."""
    with contextlib.ExitStack() as opened:
        at = opened.enter_context(nofollow.folder(None, str(top), nofollow.CHANGE))
        for name in filter(None, path.split("/")):
            with contextlib.suppress(FileNotFoundError, IsADirectoryError):
                os.unlink(name, dir_fd=at)
            with contextlib.suppress(FileExistsError):
                os.mkdir(name, dir_fd=at)
            at = opened.enter_context(nofollow.folder(at, name, nofollow.CHANGE))
        yield at
