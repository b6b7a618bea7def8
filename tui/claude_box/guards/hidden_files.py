"""Remembers which files were hidden, so that a box cannot get one shown by adding it to git.

A finding that git tracks is left readable, and a box can write the index. What it cannot write
there is the id of content that it has never seen.
"""

import hashlib
import os
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import NamedTuple

from claude_box.folders import private_folder
from claude_box.host.git.gitindex import IndexEntry
from claude_box.host.git.repository import blob_id
from claude_box.host.untrusted import names_in, read_start

_MOST_BYTES = 16 << 20


class HiddenFiles(NamedTuple):
    folder: Path

    def remember(self, hidden: Iterable[Path]) -> None:
        for path in hidden:
            private_folder(self.folder)
            self._mark(path).touch(0o600)

    def forget(self, committed: Iterable[Path]) -> None:
        for path in committed:
            self._mark(path).unlink(missing_ok=True)

    def recall(self) -> Callable[[str], bool]:
        """Return a test for having been hidden, quick enough to ask of every file in a tree."""
        marks = set(names_in(str(self.folder)))
        return lambda path: bool(marks) and _name_of(path) in marks

    def doubts(self, path: Path, entry: IndexEntry) -> bool:
        """Whether the file was hidden before, and git has staged other content for it."""
        if not os.path.lexists(self._mark(path)):
            return False
        content = read_start(str(path), _MOST_BYTES)
        return content is None or blob_id(content, len(entry.object_id)) != entry.object_id

    def _mark(self, path: Path) -> Path:
        return self.folder / _name_of(path)


def _name_of(path: Path | str) -> str:
    return hashlib.sha256(os.fsencode(path)).hexdigest()[:32]
