"""Picks the files that are judged by content alone, within a bound on what a launch reads."""

import contextlib
import os
import time
from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

from claude_box.guards.scan.content import secrets_in_file
from claude_box.guards.scan.file_types import is_sample
from claude_box.guards.scan.signatures import as_utf8
from claude_box.host.git.repository import Tracking
from claude_box.host.untrusted import NotRegularFile, open_regular
from claude_box.policy.mounts import Mount

LARGEST = 64 << 10
MOST_FILES = 5000
MOST_BYTES = 4 << 20
MOST_SECONDS = 2.0
"""Of CPU time. Ordinary files reach another bound long before this one."""
MOST_SECONDS_AT_ONCE = 0.05
"""For the files that change together in a running session, whose event loop waits meanwhile."""


class Judged(NamedTuple):
    kinds: dict[str, str]
    """The kind of each finding, by host path."""
    unread: int
    """How many files lay past the bound."""


def judge(
    mounts: Sequence[Mount],
    paths: Iterable[str],
    tracking: Tracking,
    was_hidden: Callable[[str], bool],
) -> Judged:
    """Read the files that git does not track, those nearest the top first.

    A box can stage a file, or bury it under others. So one that was hidden before is always read.
    """
    ranked = sorted(
        (not hidden, path.count("/"), path)
        for path in paths
        if (hidden := was_hidden(path)) or tracking.entry(path) is None
    )
    kinds: dict[str, str] = {}
    roots = {str(mount.tree) for mount in mounts}
    size, until = 0, time.thread_time() + MOST_SECONDS
    for count, (is_new, _, path) in enumerate(ranked):
        if is_new and (count >= MOST_FILES or size >= MOST_BYTES or time.thread_time() > until):
            return Judged(kinds, len(ranked) - count)
        try:
            text = read_text(path, LARGEST)
        except PermissionError:  # A box may have closed it, to open it again next time.
            kinds |= {} if is_new else {path: "config"}
            continue
        size += len(text)
        if kind := _kind(roots, path, text):
            kinds[path] = kind
    return Judged(kinds, 0)


def among_few(mounts: Sequence[Mount], paths: Iterable[str]) -> dict[str, str]:
    """Return the kinds of the findings. For a few files, reading costs less than git's index."""
    kinds, tracking = {}, Tracking()
    roots = {str(mount.tree) for mount in mounts}
    ranked = sorted(paths, key=lambda path: path.count("/"))
    until = time.thread_time() + MOST_SECONDS_AT_ONCE
    for path in ranked:
        with contextlib.suppress(PermissionError):
            kind = _kind(roots, path, read_text(path, LARGEST))
            if kind and tracking.entry(path) is None:
                kinds[path] = kind
        if time.thread_time() > until:
            break
    return kinds


def _kind(roots: set[str], path: str, text: bytes) -> str | None:
    secrets = secrets_in_file(os.path.basename(path), text, is_sample=is_sample(roots, path))
    return next((secret.kind for secret in secrets), None)


def read_text(path: str, largest: int) -> bytes:
    """Return nothing for a file that is large, binary or gone. Raises PermissionError."""
    try:
        with open(open_regular(path), "rb", buffering=0) as file:
            content = file.read(largest) if os.fstat(file.fileno()).st_size <= largest else b""
    except PermissionError:
        raise
    except (OSError, NotRegularFile):
        return b""
    content = as_utf8(content)
    return b"" if b"\0" in content else content
