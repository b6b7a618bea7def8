"""Takes a snapshot of one root, in two passes.

The first lists every folder and finds the files that the stat cache does not know. So a root that
is too large is refused before anything is read. The second reads those files and writes the trees.
"""

import errno
import os
import stat
from collections.abc import Callable
from typing import NamedTuple

from claude_box.changes.snapshots import nofollow, trees
from claude_box.changes.snapshots.dependencies import could_be_dependencies, is_dependencies
from claude_box.changes.snapshots.objects import Objects, object_id
from claude_box.changes.snapshots.reading import read_all
from claude_box.changes.snapshots.roots import Root
from claude_box.changes.snapshots.statcache import StatCache, key_of
from claude_box.changes.snapshots.trees import ENTRY, Entry, Omission, join
from claude_box.errors import BoxError
from claude_box.host.git.repository import Tracking
from claude_box.policy.copy_names import is_temporary, originals
from claude_box.text import size, tilde

LARGEST_FILE = 100 << 20
"""git's own files are recorded at any size."""
MOST_FILES = 1_000_000
MOST_NEW_BYTES = 8 << 30
DEEPEST = 200

Progress = Callable[[int, int | None], None]
"""Is told how many files are done, and of how many once that is known."""

GONE = (errno.ENOENT, errno.ENOTDIR, errno.ELOOP, errno.EINVAL, errno.ENXIO)
"""What an open or a readlink says when the path has become something else since the listing."""


class CannotSnapshot(BoxError):
    """The root is too large, or there is no room for it."""


class Snapshot(NamedTuple):
    tree: bytes
    omitted: dict[str, Omission]
    """What is left out, by path. The root's guarded paths are not listed."""


class _Folder:
    __slots__ = ("folders", "mode", "packed", "path", "unread")

    def __init__(self, path: str, mode: int) -> None:
        self.path, self.mode = path, mode
        self.packed: dict[str, bytes] = {}
        self.folders: dict[str, _Folder] = {}
        self.unread: dict[str, int] = {}
        """The size of each file that the stat cache does not know."""


def large_entry(status: os.stat_result) -> Entry:
    """Returns what stands for a file that is too large. It differs once the file has changed."""
    return Entry(Omission.LARGE, status.st_size, object_id(b"%d" % status.st_mtime_ns))


class Capture:
    def __init__(
        self,
        objects: Objects,
        cache: StatCache,
        root: Root,
        first: bytes | None = None,
        progress: Progress = lambda done, total: None,
    ) -> None:
        """`first` is the session's first tree."""
        self._objects, self._cache, self._root = objects, cache, root
        self._first, self._progress = first, progress
        self._guarded = frozenset(root.guarded)
        self._hidden = frozenset(root.hidden)
        self._beside_hidden = set(map(os.path.dirname, root.hidden))
        self._guarded_folders = {*map(os.path.dirname, root.guarded), *self._beside_hidden}
        self._secrets = frozenset(root.secrets)
        self._tracking = Tracking()
        self._omitted: dict[str, Omission] = {}
        self._with_unread: dict[str, _Folder] = {}
        self._files = self._unread_bytes = 0

    def run(self, room: int) -> Snapshot:
        """Raises CannotSnapshot if more than `room` bytes are needed, or OSError."""
        top = _Folder("", stat.S_IFDIR)
        with nofollow.top_folder(self._root.tree) as descriptor:
            entries = _entries(descriptor)
            for name in entries.keys() - set(self._root.only or entries):
                del entries[name]
                top.packed[name] = ENTRY.pack(*Entry(Omission.GUARDED))
            self._list(descriptor, top, entries)
            if self._unread_bytes > room:
                needed = size(self._unread_bytes >> 20 << 20)
                raise CannotSnapshot(f"there is no room for the {needed} in {self._name}")
            self._read_all(descriptor)
        tree = self._store(top)
        self._objects.commit()
        self._cache.save()
        return Snapshot(tree, self._omitted)

    @property
    def _name(self) -> str:
        return tilde(self._root.source)

    def _list(self, descriptor: int, folder: _Folder, entries: dict[str, os.DirEntry[str]]) -> None:
        is_git = self._root.git_folder(folder.path) is not None
        has_guards = folder.path in self._guarded_folders
        known, seen, packed = self._cache.known, self._cache.seen, folder.packed
        for name, entry in entries.items():
            if has_guards and join(folder.path, name) in self._guarded:
                packed[name] = ENTRY.pack(*Entry(Omission.GUARDED))
                continue
            if has_guards and self._is_editors_copy(folder.path, entry):
                self._omit(folder, name, Entry(Omission.GUARDED))
                continue
            try:
                status = entry.stat(follow_symlinks=False)
            except FileNotFoundError:
                continue
            if found := known.get(key := key_of(status)):
                packed[name] = seen[key] = found
            elif not (is_git and _is_passing(name)):
                self._list_entry(descriptor, folder, name, status, is_git)
        self._files += len(entries)
        self._progress(self._files, None)
        if self._files > MOST_FILES:
            raise CannotSnapshot(f"{self._name} holds more than {MOST_FILES:,} files")
        if self._unread_bytes > MOST_NEW_BYTES:
            raise CannotSnapshot(f"{self._name} holds more than {size(MOST_NEW_BYTES)}")

    def _list_entry(
        self, descriptor: int, folder: _Folder, name: str, status: os.stat_result, is_git: bool
    ) -> None:
        kind = stat.S_IFMT(status.st_mode)
        if (status.st_ino, status.st_mtime_ns) in self._secrets:
            folder.packed[name] = ENTRY.pack(*Entry(Omission.GUARDED))
        elif kind == stat.S_IFDIR:
            self._list_folder(descriptor, folder, name, status, is_git)
        elif kind not in (stat.S_IFREG, stat.S_IFLNK):
            self._omit(folder, name, Entry(Omission.SPECIAL))
        elif status.st_size > LARGEST_FILE and not (is_git or folder.path.endswith("objects/pack")):
            self._omit(folder, name, large_entry(status))
        else:
            folder.unread[name] = status.st_size
            self._with_unread[folder.path] = folder
            self._unread_bytes += status.st_size

    def _list_folder(
        self, parent: int, above: _Folder, name: str, status: os.stat_result, is_git: bool
    ) -> None:
        folder = _Folder(join(above.path, name), status.st_mode)
        if folder.path.count("/") >= DEEPEST:
            return self._omit(above, name, Entry(Omission.DEEP))
        try:
            with nofollow.listed_folder(parent, name, status.st_mode) as descriptor:
                entries = _entries(descriptor)
                if not is_git and self._is_dependencies(folder.path, name, entries):
                    return self._omit(above, name, Entry(Omission.DEPENDENCIES))
                self._list(descriptor, folder, entries)
        except OSError as error:
            return self._failed(above, name, error)
        above.folders[name] = folder
        return None

    def _is_editors_copy(self, folder: str, entry: os.DirEntry[str]) -> bool:
        if folder not in self._beside_hidden or entry.is_dir(follow_symlinks=False):
            return False
        named = (join(folder, original) for original, _ in originals(entry.name))
        if not (is_temporary(entry.name) or not self._hidden.isdisjoint(named)):
            return False
        path = join(folder, entry.name)
        if self._first is None:
            return self._tracking.entry(f"{self._root.tree}/{path}") is None
        at_first = trees.find(self._objects, self._first, [path])[path]
        return at_first is None or at_first.omission is not None

    def _is_dependencies(self, path: str, name: str, entries: dict[str, os.DirEntry[str]]) -> bool:
        if not could_be_dependencies(name, entries):
            return False
        # What the session began with stands, or a box could plant a marker to hide its changes.
        if self._first and (at_first := trees.find(self._objects, self._first, [path])[path]):
            return at_first.omission is Omission.DEPENDENCIES
        return is_dependencies(self._root.tree, path, entries, self._tracking)

    def _read_all(self, top: int) -> None:
        wanted = {path: folder.unread for path, folder in self._with_unread.items()}
        known = self._files - sum(map(len, wanted.values()))

        def progress(done: int) -> None:
            self._progress(known + done, self._files)

        for path, name, read in read_all(self._objects, top, wanted, MOST_NEW_BYTES, progress):
            if isinstance(read, OSError):
                self._failed(self._with_unread[path], name, read)
            else:
                packed, key = read
                self._with_unread[path].packed[name] = packed
                if key:
                    self._cache.remember(key, packed)

    def _store(self, folder: _Folder) -> bytes:
        for name, inner in folder.folders.items():
            folder.packed[name] = ENTRY.pack(inner.mode, 0, self._store(inner))
        return trees.write(self._objects, folder.packed)

    def _failed(self, folder: _Folder, name: str, error: OSError) -> None:
        """Passes over a path that is gone or closed. Any other error, a full disk too, is fatal."""
        if isinstance(error, PermissionError):
            self._omit(folder, name, Entry(Omission.UNREADABLE))
        elif error.errno not in GONE:
            raise error

    def _omit(self, folder: _Folder, name: str, entry: Entry) -> None:
        folder.packed[name] = ENTRY.pack(*entry)
        self._omitted[join(folder.path, name)] = Omission(entry.mode)


def _entries(descriptor: int) -> dict[str, os.DirEntry[str]]:
    with os.scandir(descriptor) as listing:
        return {entry.name: entry for entry in listing}


def _is_passing(name: str) -> bool:
    """Says whether git keeps this file only for a moment. A lock that came back would block it."""
    return name.endswith(".lock") or name in ("gc.pid", "fsmonitor--daemon.ipc", "FETCH_HEAD")
