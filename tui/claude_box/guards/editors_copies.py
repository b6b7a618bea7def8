"""Recognises editors' and tools' copies of a hidden or labelled file.

At launch a copy's name is enough. While a box runs, a file of such a name may be the box's own,
and a mount on it would stop the box from using or removing it. inotify does not say who made a
file, so `CopyDetector` weighs what it does say.
"""

import os
import time
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from pathlib import Path
from typing import NamedTuple

from claude_box.guards.guard import Guard
from claude_box.guards.hidden_files import HiddenFiles
from claude_box.host import inotify
from claude_box.host.git.repository import Tracking, blob_id
from claude_box.host.untrusted import names_in, read_start
from claude_box.policy.copy_names import CopyKind, is_temporary, originals
from claude_box.policy.paths import Why

HOST_SECONDS, BOX_SECONDS = 0.25, 1.0
"""For how long after it used a file each is taken to be the maker of a copy."""

_COMPARED_BYTES = 64 << 10
_MOST_HASHED_BYTES = 16 << 20
_SHORTEST_LINE = 8


class Candidate(NamedTuple):
    """What a file may be a copy of, going by its name."""

    original: str
    kind: CopyKind


class Originals:
    """The hidden and labelled files, by each name that leads to one."""

    def __init__(self, guards: Iterable[Guard], links: Mapping[str, str]) -> None:
        self.files = {
            str(guard.host_path)
            for guard in guards
            if guard.is_sensitive and not guard.is_folder and guard.rule != Why.SOCKET
        }
        self.by_folder: defaultdict[str, dict[str, str]] = defaultdict(dict)
        for path, original in (*zip(self.files, self.files, strict=True), *links.items()):
            if original in self.files:
                folder, name = os.path.split(path)
                self.by_folder[folder][name] = original

    def editors_files(self) -> Iterator[str]:
        for folder in self.by_folder:
            for path in (f"{folder}/{name}" for name in names_in(folder)):
                if any(each.kind is CopyKind.EDITOR for each in self.candidates(path)):
                    yield path

    def is_named_copy(self, path: str) -> bool:
        return any(each.kind is not CopyKind.TEMPORARY for each in self.candidates(path))

    def candidates(self, path: str) -> list[Candidate]:
        folder, name = os.path.split(path)
        if not (beside := self.by_folder.get(folder)):
            return []
        if is_temporary(name):
            return [Candidate(original, CopyKind.TEMPORARY) for original in beside.values()]
        return [Candidate(beside[each], kind) for each, kind in originals(name) if each in beside]


def existing_copies(
    known: Originals, tracking: Tracking, hidden_files: HiddenFiles
) -> Iterator[tuple[str, str]]:
    """Each copy that is there at launch, with its original."""
    for folder in known.by_folder:
        for path in (f"{folder}/{name}" for name in names_in(folder)):
            for original, kind in known.candidates(path):
                if os.path.islink(path) or not os.path.isfile(path):
                    break
                if kind is CopyKind.TEMPORARY and not lines_of(path) & lines_of(original):
                    continue
                if not _is_in_git(path, kind, tracking, hidden_files):
                    yield path, original
                    break


def lines_of(path: str) -> set[bytes]:
    lines = (read_start(path, _COMPARED_BYTES) or b"").splitlines()
    return {line for line in lines if len(line) >= _SHORTEST_LINE}


def _is_in_git(path: str, kind: CopyKind, tracking: Tracking, hidden_files: HiddenFiles) -> bool:
    """Whether git tracks the file. A box can write the index, but not an unseen content's id."""
    if (entry := tracking.entry(path)) is None:
        return False
    if kind is not CopyKind.EDITOR:
        return not hidden_files.doubts(Path(path), entry)
    content = read_start(path, _MOST_HASHED_BYTES) or b""
    return blob_id(content, len(entry.object_id)) == entry.object_id


class _Use:
    held_by_host: bool = False
    by_host: float = -HOST_SECONDS
    by_box: float = -BOX_SECONDS


class CopyDetector:
    """Decides whether a new file with a copy's name is the host's copy.

    While a file's guard is up, the box opens what is mounted there and only the host opens the
    file itself. So each side's use of the original is known, and points to a copy's maker.
    """

    def __init__(self, box_has_run: Callable[[], bool], read: Callable[[str], bytes]) -> None:
        self._box_has_run, self._read = box_has_run, read
        self._uses: defaultdict[str, _Use] = defaultdict(_Use)

    def host_used(self, original: str, mask: int) -> None:
        use = self._uses[original]
        use.by_host = time.monotonic()
        if not mask & (inotify.ACCESS | inotify.MODIFY):
            use.held_by_host = bool(mask & inotify.OPEN)

    def box_used(self, original: str) -> None:
        self._uses[original].by_box = time.monotonic()

    def is_copy(self, path: str, candidate: Candidate, mask: int) -> bool:
        """Judge the file at an event that made it or wrote to it."""
        use, now = self._uses[candidate.original], time.monotonic()
        by_host, by_box = now - use.by_host < HOST_SECONDS, now - use.by_box < BOX_SECONDS
        if candidate.kind is CopyKind.TEMPORARY:
            # A mount follows a rename, so a wrong guess would hide an ordinary file.
            return by_host and use.held_by_host
        if candidate.kind is CopyKind.EDITOR:
            is_new = bool(mask & inotify.ARRIVED)
            return by_host or (is_new and (use.held_by_host or not by_box))
        is_whole = bool(mask & (inotify.CLOSE_WRITE | inotify.MOVED_TO))
        return (
            by_host
            or not self._box_has_run()
            or (is_whole and not by_box and self._are_alike(path, candidate.original))
        ) and Tracking().entry(path) is None

    def _are_alike(self, path: str, original: str) -> bool:
        """Only a whole match counts, so that a box cannot guess at a secret line by line."""
        try:
            return 0 < os.lstat(path).st_size == os.lstat(original).st_size and (
                self._read(path) == self._read(original)
            )
        except OSError:
            return False
