"""Copies a folder tree that the host may be changing. It follows no symlink.

Every worker walks the tree, and the one that makes a folder copies that folder's files.
Afterwards the folders that changed meanwhile are brought up to date. So an editor's temporary file
does not stay, and neither a moved folder nor an object that git has just packed is missed.
"""

import contextlib
import errno
import os
import stat
import time
from collections.abc import Callable, Collection, Container
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from claude_box.changes.copying.files import FileCopier
from claude_box.changes.copying.location import remove_in
from claude_box.changes.snapshots import nofollow
from claude_box.changes.snapshots.capture import DEEPEST, GONE, LARGEST_FILE
from claude_box.changes.snapshots.dependencies import could_be_dependencies
from claude_box.changes.snapshots.objects import CHUNK, Objects
from claude_box.changes.snapshots.reading import store_file
from claude_box.changes.snapshots.statcache import Key, is_settled, key_of
from claude_box.changes.snapshots.trees import join
from claude_box.changes.snapshots.workers import Workers

RESERVE = 64 << 20
"""The room that a copy leaves on its disk, so that the session can be logged."""

_CATCH_UPS = 3
_FILES_PER_CHECK = 256
_LINKS_OF_A_LEAF = 2
"""The link count of a folder that holds no folder, on the file systems that keep one."""

Choose = Callable[[str, Collection[str]], Collection[str]]
"""Given a folder's host path and the names in it, returns the names to copy."""


class Folder(NamedTuple):
    status: os.stat_result
    listed_at: int


@dataclass
class Copied:
    folders: dict[str, Folder] = field(default_factory=dict)
    """The originals, by path from the top."""
    stored: dict[Key, bytes] = field(default_factory=dict)
    """What the copy's stat cache can be told."""
    twins: dict[tuple[int, int], tuple[int, int]] = field(default_factory=dict)
    """A copied file's inode and ctime, by those of its original. Inodes have git's 32 bits."""
    unreadable: set[str] = field(default_factory=set)
    """The host paths that could not be read, or lie too deep."""


class Rules(NamedTuple):
    choose: Choose
    secrets: Container[tuple[int, int]]
    """The fingerprints of hidden files and folders, which stay out under any other name too."""
    judged_at: int
    """When the tree was scanned. What is newer is not stored, since it could be a new secret."""
    labelled: Container[int] = ()
    """The inodes of files and folders that are copied, and never stored."""


class TreeCopy:
    def __init__(
        self,
        source: Path,
        target: Path,
        rules: Rules,
        objects: Objects | None,
        progress: Callable[[int], None],
    ) -> None:
        """`target` is an empty folder. With `objects`, files are stored for the first snapshot."""
        self._source, self._target, self._rules = source, target, rules
        self._objects, self._progress = objects, progress
        self._workers, self._files, self._made = Workers(), FileCopier(), Copied()
        self._unchecked = 0

    def run(self) -> Copied:
        """Raises OSError. Folders stay writable, and get their modes and times from `finish`."""
        with contextlib.ExitStack() as stack:
            stack.callback(os.umask, os.umask(0))
            source = stack.enter_context(nofollow.top_folder(self._source))
            target = stack.enter_context(nofollow.top_folder(self._target))
            for other in self._workers.run(lambda: self._work(source, target))[1:]:
                self._made.folders |= other.folders
                self._made.stored |= other.stored
                self._made.twins |= other.twins
                self._made.unreadable |= other.unreadable
            for _ in range(_CATCH_UPS):
                for path in (changed := self._changed_folders(source)):
                    self._catch_up(source, target, path)
                if not changed:
                    return self._made
            # git stores an object before it refers to it, so objects are the last to be copied.
            for path in self._changed_folders(source):
                if "objects" in path.split("/"):
                    self._catch_up(source, target, path)
        return self._made

    def _work(self, source: int, target: int) -> Copied:
        # Forks share the position in a descriptor's listing, so each opens its own.
        with nofollow.folder(source, os.curdir) as own:
            is_first = self._workers.number == 0
            self._walk(own, target, "", is_mine=is_first, stores=self._objects is not None)
        if self._objects:
            self._objects.commit()
        return self._made

    def _walk(self, source: int, target: int, path: str, *, is_mine: bool, stores: bool) -> None:
        folder = Folder(os.fstat(source), time.time_ns())
        entries = self._chosen(source, path)
        stores = stores and not (path and could_be_dependencies(os.path.basename(path), entries))
        # A folder that was moved in since the scan holds files whose own times do not say so.
        stores = stores and not (path and folder.status.st_ctime_ns >= self._rules.judged_at)
        stores = stores and folder.status.st_ino not in self._rules.labelled
        inner = [name for name, entry in entries.items() if entry.is_dir(follow_symlinks=False)]
        if is_mine:
            self._made.folders[path] = folder
            self._files.set_owner(target, folder.status)
            for entry in entries.values():
                if not entry.is_dir(follow_symlinks=False):
                    self._copy_entry(source, target, path, entry, stores)
        for name in inner:
            self._enter(source, target, join(path, name), stores)

    def _chosen(self, source: int, path: str) -> dict[str, os.DirEntry[str]]:
        with os.scandir(source) as listing:
            entries = {entry.name: entry for entry in listing}
        chosen = self._rules.choose(self._on_host(path), entries)
        return entries if chosen is entries else {name: entries[name] for name in chosen}

    def _enter(self, source_parent: int, target_parent: int, path: str, stores: bool) -> None:
        name = os.path.basename(path)
        if path.count("/") >= DEEPEST:
            return self._made.unreadable.add(self._on_host(path))
        try:
            source = os.open(name, nofollow.FOLDER, dir_fd=source_parent)
        except OSError as error:
            return self._pass_over(path, error)
        try:
            status = os.fstat(source)
            if (status.st_ino, status.st_mtime_ns) in self._rules.secrets:
                return None
            try:
                os.mkdir(name, status.st_mode & 0o777 | stat.S_IRWXU, dir_fd=target_parent)
                is_mine = True
            except FileExistsError:
                if status.st_nlink == _LINKS_OF_A_LEAF:  # There is nothing below to help with.
                    return None
                is_mine = False
            target = os.open(name, nofollow.FOLDER, dir_fd=target_parent)
            try:
                return self._walk(source, target, path, is_mine=is_mine, stores=stores)
            finally:
                os.close(target)
        except NotADirectoryError:  # It was a file when another worker came by.
            return None
        finally:
            os.close(source)

    def _copy_entry(
        self, source: int, target: int, path: str, entry: os.DirEntry[str], stores: bool
    ) -> None:
        try:
            if entry.is_file(follow_symlinks=False):
                self._copy_file(source, target, entry.name, stores)
            else:
                self._files.copy_special(source, target, entry.name)
        except FileExistsError:  # It was a folder when another worker came by.
            pass
        except OSError as error:
            self._pass_over(join(path, entry.name), error)
        self._unchecked += 1
        if self._unchecked == _FILES_PER_CHECK:
            self._workers.advance(self._unchecked, self._progress)
            self._unchecked = 0
            _check_room(target)

    def _copy_file(self, source: int, target: int, name: str, stores: bool) -> None:
        original = os.open(name, nofollow.FILE, dir_fd=source)
        try:
            old = os.fstat(original)
            if (
                not stat.S_ISREG(old.st_mode)
                or (old.st_ino, old.st_mtime_ns) in self._rules.secrets
            ):
                return
            copy = self._files.copy(original, old, target, name)
        finally:
            os.close(original)
        try:
            new = os.fstat(copy)
            self._made.twins[old.st_ino & 0xFFFFFFFF, old.st_ctime_ns] = new.st_ino, new.st_ctime_ns
            if new.st_size > CHUNK:
                _check_room(target)
            # A git config may hold a login, which is taken out later.
            stores = stores and not name.startswith("config") and new.st_size <= LARGEST_FILE
            stores = stores and old.st_ino not in self._rules.labelled
            if self._objects and stores and old.st_ctime_ns < self._rules.judged_at:
                self._made.stored[key_of(new)] = store_file(self._objects, copy, new)
        finally:
            os.close(copy)

    def _changed_folders(self, top: int) -> list[str]:
        """Returns parents first."""
        changed = []
        for path, (old, listed_at) in self._made.folders.items():
            with contextlib.suppress(OSError):  # Then its parent has changed.
                new = os.stat(path or os.curdir, dir_fd=top, follow_symlinks=False)
                if key_of(new) != key_of(old) or not is_settled(old.st_ctime_ns, listed_at):
                    changed.append(path)
        return sorted(changed)

    def _catch_up(self, source_top: int, target_top: int, path: str) -> None:
        with contextlib.ExitStack() as stack:
            try:
                source = stack.enter_context(nofollow.folder_below(source_top, path))
                target = stack.enter_context(nofollow.folder_below(target_top, path))
            except OSError as error:
                return self._pass_over(path, error)
            before, now = self._made.folders[path], Folder(os.fstat(source), time.time_ns())
            if now.status.st_ino != before.status.st_ino:  # Its parent's turn replaces it.
                return None
            self._made.folders[path] = now
            entries = self._chosen(source, path)
            for name in os.listdir(target):
                if name in entries and self._is_current(entries[name], path, before.listed_at):
                    del entries[name]
                else:
                    remove_in(target, name)
            for name, entry in entries.items():
                if entry.is_dir(follow_symlinks=False):
                    self._enter(source, target, join(path, name), stores=False)
                else:
                    self._copy_entry(source, target, path, entry, stores=False)
        return None

    def _is_current(self, entry: os.DirEntry[str], folder: str, listed_at: int) -> bool:
        try:
            status = entry.stat(follow_symlinks=False)
        except OSError:
            return False
        if not stat.S_ISDIR(status.st_mode):
            return is_settled(status.st_ctime_ns, listed_at)
        copied = self._made.folders.get(join(folder, entry.name))
        return copied is not None and copied.status.st_ino == status.st_ino

    def _pass_over(self, path: str, error: OSError) -> None:
        """Passes over a path that is gone or closed. Any other error, a full disk too, is fatal."""
        if error.errno == errno.EACCES:
            self._made.unreadable.add(self._on_host(path))
        elif error.errno not in GONE:
            raise OSError(error.errno, error.strerror, self._on_host(path)) from None

    def _on_host(self, path: str) -> str:
        return f"{self._source}/{path}" if path else str(self._source)


def _check_room(folder: int) -> None:
    disk = os.fstatvfs(folder)
    if disk.f_blocks and disk.f_bavail * disk.f_frsize < min(
        RESERVE, disk.f_blocks * disk.f_frsize // 10
    ):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
