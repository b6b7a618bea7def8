"""Checks the objects that come out of a copy, and works out the steps that add them to a `.git`.

Nothing that a box wrote is handed on. git checks the pack in a scratch folder, and then makes a new
one of just the objects that the branch needs. An LFS object must have the hash that names it.
"""

import contextlib
import hashlib
import os
import re
import stat
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

from claude_box.changes import live
from claude_box.changes.branches.repository import Repository
from claude_box.changes.snapshots import nofollow
from claude_box.changes.snapshots.capture import MOST_NEW_BYTES
from claude_box.changes.snapshots.objects import Objects
from claude_box.changes.snapshots.trees import Change, Entry
from claude_box.errors import ClaudeBoxError
from claude_box.host.git.repository import settings_of
from claude_box.text import tilde

_LARGEST_POINTER = 1024
_POINTER = re.compile(rb"\nversion https://\S+\n(?:ext-.*\n)*oid sha256:([0-9a-f]{64})\nsize \d+\n")
_OBJECT_MODE = stat.S_IFREG | 0o444


@contextlib.contextmanager
def open_untrusted(path: Path) -> Iterator[BinaryIO]:
    """Opens a regular file that a box could have written, following no symlink. Raises OSError."""
    with (
        nofollow.top_folder(path.parent) as parent,
        open(nofollow.open_file(parent, path.name), "rb") as file,
    ):
        if not stat.S_ISREG(os.fstat(file.fileno()).st_mode):
            raise FileNotFoundError(2, "not a regular file", str(path))
        yield file


class Incoming:
    """The objects that lead up to one commit."""

    def __init__(self, repository: Repository, pack: Path, tip: str) -> None:
        """Raises ClaudeBoxError unless git finds the objects sound and complete."""
        self._repository = repository
        limit = f"--max-input-size={MOST_NEW_BYTES}"
        try:
            with open_untrusted(pack) as file:
                repository.run("index-pack", "--strict", "--stdin", limit, file=file)
            if repository.commits([tip]) != {tip: tip}:
                raise ClaudeBoxError("", f"{tip} is not a commit")
            self._new = repository.lines(
                "rev-list", "--objects", "--no-object-names", tip, "--not", "--all"
            )
        except ClaudeBoxError as error:
            refusal = f"the copy's commits do not pass git's checks, so {repository.name} gets none"
            raise ClaudeBoxError(refusal, *error.lines[1:]) from None
        self.missing_from_lfs = 0
        """How many LFS objects the commits name that the copy does not have either."""

    def steps(self, objects: Objects, new_lfs: Path, in_copy: Path) -> list[Change]:
        """Returns the steps, from the git folder.

        LFS objects are sought in the folder `new_lfs`, and in the copy's git folder `in_copy`.
        """
        if not self._new:
            return []
        steps: dict[str, Change] = {}
        with nofollow.top_folder(self._repository.git_folder) as top:
            for path, entry in (*self._lfs(objects, top, new_lfs, in_copy), *self._pack(objects)):
                for folder in map(str, reversed(Path(path).parents[:-1])):
                    now = live.entry(top, folder, hashed=False)
                    if now is None:
                        steps[folder] = Change(folder, None, Entry(os.fstat(top).st_mode))
                    elif not now.is_folder:
                        place = tilde(self._repository.git_folder / folder)
                        raise ClaudeBoxError(f"{place} is not a folder, and no symlink is followed")
                if live.entry(top, path, hashed=False) is None:
                    steps[path] = Change(path, None, entry)
        return list(steps.values())

    def _pack(self, objects: Objects) -> Iterator[tuple[str, Entry]]:
        arguments = ("pack-objects", "-q", "--delta-base-offset", "checked")
        for name in self._repository.lines(*arguments, given=self._new):
            for suffix in ("pack", "idx"):  # git uses a pack from the moment that it has an index.
                with open(self._repository.scratch / f"checked-{name}.{suffix}", "rb") as file:
                    yield f"objects/pack/pack-{name}.{suffix}", _stored(objects, file)

    def _lfs(
        self, objects: Objects, top: int, new: Path, in_copy: Path
    ) -> Iterator[tuple[str, Entry]]:
        for name in self._lfs_names():
            below = f"objects/{name[:2]}/{name[2:4]}/{name}"
            path = f"{_lfs_storage(self._repository.git_folder)}/{below}"
            if live.entry(top, path, hashed=False):
                continue
            entry = next(
                filter(None, (_if_readable(objects, x) for x in (new / below, in_copy / path))),
                None,
            )
            if entry is None:
                self.missing_from_lfs += 1
                continue
            digest = hashlib.sha256()
            for chunk in objects.chunks(entry.id):
                digest.update(chunk)
            if digest.hexdigest() != name:
                raise ClaudeBoxError(f"the copy's LFS object {name} does not hold what it should")
            yield path, entry

    def _lfs_names(self) -> list[str]:
        rows = map(str.split, self._repository.lines("cat-file", "--batch-check", given=self._new))
        small = (x for x, kind, size in rows if kind == "blob" and int(size) < _LARGEST_POINTER)
        contents = self._repository.run("cat-file", "--batch", given=small)
        return sorted({name.decode() for name in _POINTER.findall(contents)})


def _lfs_storage(git_folder: Path) -> str:
    """Returns where the repository keeps LFS objects, from its git folder."""
    storage = os.path.normpath(settings_of(str(git_folder)).get("lfs.storage") or "lfs")
    if not re.fullmatch(r"[\w.-]*lfs[\w.-]*", storage, re.IGNORECASE):
        raise ClaudeBoxError(
            f"lfs.storage is {storage}, and a branch writes LFS objects only to a folder like "
            f"{tilde(git_folder)}/lfs",
            "Apply the files instead, without --branch.",
        )
    return storage


def _if_readable(objects: Objects, path: Path) -> Entry | None:
    with contextlib.ExitStack() as stack:
        try:
            file = stack.enter_context(open_untrusted(path))
        except OSError:
            return None
        return _stored(objects, file)


def _stored(objects: Objects, file: BinaryIO) -> Entry:
    size = min(os.fstat(file.fileno()).st_size, MOST_NEW_BYTES)
    stored, length = objects.add_chunks(nofollow.chunks(file.fileno(), size))
    return Entry(_OBJECT_MODE, length, stored)
