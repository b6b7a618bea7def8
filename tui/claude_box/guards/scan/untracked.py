"""Picks the files that are judged by content alone, within a bound on what a launch reads."""

import contextlib
import itertools
import os
from collections.abc import Callable, Iterable
from typing import NamedTuple

from claude_box.guards.scan.content import secrets_in
from claude_box.host.git.repository import Tracking
from claude_box.host.untrusted import NotRegularFile, open_regular

LARGEST = 64 << 10
MOST_FILES = 5000
MOST_BYTES = 4 << 20
MOST_AT_ONCE = 200
"""Of the files that change together in a running session, whose event loop waits meanwhile."""


class Judged(NamedTuple):
    kinds: dict[str, str]
    """The kind of each finding, by host path."""
    unread: int
    """How many files lay past the bound."""


def judge(paths: Iterable[str], tracking: Tracking, was_hidden: Callable[[str], bool]) -> Judged:
    """Read the files that git does not track, those nearest the top first.

    A box can stage a file, or bury it under others. So one that was hidden before is always read.
    """
    ranked = sorted(
        (not hidden, path.count("/"), path)
        for path in paths
        if (hidden := was_hidden(path)) or tracking.entry(path) is None
    )
    kinds: dict[str, str] = {}
    size = 0
    for count, (is_new, _, path) in enumerate(ranked):
        if is_new and (count >= MOST_FILES or size >= MOST_BYTES):
            return Judged(kinds, len(ranked) - count)
        try:
            text = read_text(path, LARGEST)
        except PermissionError:  # A box may have closed it, to open it again next time.
            kinds |= {} if is_new else {path: "config"}
            continue
        size += len(text)
        if secret := next(secrets_in(text), None):
            kinds[path] = secret.kind
    return Judged(kinds, 0)


def among_few(paths: Iterable[str]) -> dict[str, str]:
    """Return the kinds of the findings. For a few files, reading costs less than git's index."""
    kinds, tracking = {}, Tracking()
    for path in itertools.islice(paths, MOST_AT_ONCE):
        with contextlib.suppress(PermissionError):
            secret = next(secrets_in(read_text(path, LARGEST)), None)
            if secret and tracking.entry(path) is None:
                kinds[path] = secret.kind
    return kinds


def read_text(path: str, largest: int) -> bytes:
    """Return nothing for a file that is large, binary or gone. Raises PermissionError."""
    try:
        with open(open_regular(path), "rb", buffering=0) as file:
            content = file.read(largest) if os.fstat(file.fileno()).st_size <= largest else b""
    except PermissionError:
        raise
    except (OSError, NotRegularFile):
        return b""
    return b"" if b"\0" in content else content
