"""Walks the mounts, and lists by name the paths that the scan and the guards need."""

import itertools
import os
import stat
from collections.abc import Callable, Container, Mapping, Sequence

from claude_box.guards.scan.file_types import BUILD_FOLDERS, NOT_SETTINGS, SETTINGS_IN_SOURCE
from claude_box.guards.scan.listings import Listings
from claude_box.guards.scan.signatures import ENDS, KEY_FOLDERS, NAMES, STARTS, is_candidate
from claude_box.host.untrusted import follow
from claude_box.policy import patterns
from claude_box.policy.mounts import Mount
from claude_box.policy.patterns import NOWHERE, MatchState
from claude_box.policy.profile import PathRule
from claude_box.policy.tool_files import TOOL_FILES

# By name only. A box could plant a marker such as pyvenv.cfg to keep the next scan out of a folder.
DEPENDENCY_FOLDERS = frozenset(
    {"node_modules", "bower_components", ".pnpm-store", "site-packages", "dist-packages"}
    | {"__pycache__", ".mypy_cache", ".ruff_cache", ".tox", ".nox"}
)
LANDMARKS = frozenset({".git", "HEAD", *TOOL_FILES})
"""These names mark a repository, or a file or folder that a tool on the host loads."""
LONGEST_FOLDER_PATH = 3072
"""A folder whose path has more bytes, on the host or in the box, counts as unreadable.

A guard is mounted by path, and a path holds 4,096 bytes. The rest is room for a file's name and
for the prefix under which an engine assembles the box.
"""

OnFilesSeen = Callable[[int], None]
"""The walk calls this with the number of files seen so far. It may raise to end the walk."""
Pending = tuple[str, MatchState, bool]
"""A folder to read, the path rules' state there, and whether it is scanned too."""

_PROGRESS_FOLDERS = 100
_GENERATED = DEPENDENCY_FOLDERS | BUILD_FOLDERS
_NOTABLE = NAMES | {name.lower() for name in LANDMARKS}
_FIRST_THREE = frozenset(start[:3] for start in (*STARTS, *SETTINGS_IN_SOURCE))
_LAST_THREE = frozenset(name[-3:] for name in (*_NOTABLE, *ENDS))
"""Nearly every name is in neither of these, and so needs no closer look."""


class Sightings:
    """The host paths that a walk found."""

    def __init__(self) -> None:
        self.files = 0
        self.folders: list[str] = []
        """The folders that were scanned."""
        self.unreadable: list[str] = []
        self.candidates: list[str] = []
        """The files whose names suggest a secret."""
        self.others: list[str] = []
        """The files whose content could be settings or notes, whatever their names suggest."""
        self.sockets: list[str] = []
        self.landmarks: list[str] = []
        self.matches: dict[str, bool] = {}
        """Each path that a path rule matches, and whether it is a folder."""
        self.links: dict[str, str] = {}
        """Symlinks that a rule or a signature names, and where they lead."""
        self.used_rules: set[PathRule] = set()

    def add(self, other: "Sightings") -> None:
        for name, more in vars(other).items():
            own = getattr(self, name)
            setattr(self, name, own | more if isinstance(own, dict | set) else own + more)


class Walk:
    def __init__(
        self,
        mounts: Sequence[Mount],
        states: Mapping[str, MatchState] | None = None,
        *,
        everything: bool = False,
        leave_out: Container[str] = (),
        every_file: bool = False,
        keep: Listings | None = None,
    ) -> None:
        """With `every_file`, source code and what builds have made are among the `others`.

        `keep` is filled with the folders' listings, for `scan_folder` in a later walk.
        """
        self._keep = keep
        self.seen = Sightings()
        self._every_file = every_file
        self.states = dict(states or {})
        """The patterns' state at each mount. The walk adds the targets of symlinks they name."""
        self._mounts = mounts
        self._skipped = {".git"} if everything else {".git", *DEPENDENCY_FOLDERS}
        self._leave_out = leave_out
        self._roots = {str(mount.tree) for mount in mounts}
        longer_in_box = (_size(mount.target) - _size(str(mount.tree)) for mount in mounts)
        self._longest = LONGEST_FOLDER_PATH - max([0, *longer_in_box])
        self._scanned_roots: set[str] = set()
        self._generated: dict[str, bool] = {}
        self._pending: list[Pending] = []
        self._linked: list[tuple[str, MatchState]] = []

    def run(self, progress: OnFilesSeen | None = None) -> Sightings:
        for root in sorted(self._roots):  # Outer ones first, which pass through the inner ones.
            if root in self._scanned_roots:
                continue
            self._scanned_roots.add(root)
            self._reach(root, self.states.get(root, NOWHERE), is_folder=True, scanned=True)
            self._read_pending(progress)
        while self._linked:
            path, state = self._linked.pop()
            self._reach(path, state, os.path.isdir(path), scanned=False)
            self._read_pending(None)
        return self.seen

    def scan_folder(self, folder: str, earlier: Listings) -> list[str]:
        """Scan one folder's entries, and return the subfolders that need scanning too."""
        self._read(folder, NOWHERE, True, earlier)
        below, self._pending = self._pending, []
        return [path for path, _, _ in below]

    def is_too_deep(self, folder: str) -> bool:
        # A character has at most four bytes, so most paths need no encoding.
        return len(folder) * 4 > self._longest and _size(folder) > self._longest

    def _read_pending(self, progress: OnFilesSeen | None) -> None:
        count = itertools.count()
        while self._pending:
            if progress and next(count) % _PROGRESS_FOLDERS == 0:
                progress(self.seen.files)
            self._read(*self._pending.pop())

    def _read(
        self, folder: str, state: MatchState, scanned: bool, earlier: Listings | None = None
    ) -> None:
        if self.is_too_deep(folder):
            self.seen.unreadable.append(folder)
            return
        try:
            if earlier is None or (entries := earlier.take(folder)) is None:
                with os.scandir(folder) as listing:
                    entries = list(listing)
            if scanned:
                self._scan(folder, entries, state)
            if state:
                self._match(entries, state, scanned)
        except (FileNotFoundError, NotADirectoryError):
            if folder in self._roots:
                self.seen.unreadable.append(folder)
        except OSError:
            self.seen.unreadable.append(folder)

    def _scan(self, folder: str, entries: list[os.DirEntry[str]], state: MatchState) -> None:
        """This loop is most of a scan's time, so it calls as little as it can for each file."""
        seen, files, notable = self.seen, len(entries), []
        seen.folders.append(folder)
        holds_keys = folder.endswith(KEY_FOLDERS)
        has_others = self._every_file or not self._is_generated(folder)
        passed_over = () if self._every_file else NOT_SETTINGS
        for entry in entries:
            if entry.is_file(follow_symlinks=False) or entry.is_symlink():
                name = entry.name.lower()
                has_known_start = name[:3] in _FIRST_THREE
                is_other = has_others and (
                    name.rpartition(".")[2] not in passed_over
                    or "." not in name
                    or (has_known_start and name.startswith(SETTINGS_IN_SOURCE))
                )
                if holds_keys or (
                    (has_known_start or name[-3:] in _LAST_THREE)
                    and (name in _NOTABLE or is_candidate(name))
                ):
                    seen.candidates.append(entry.path)
                    if entry.name in LANDMARKS:
                        seen.landmarks.append(entry.path)
                elif not is_other:
                    continue
                if is_other:
                    seen.others.append(entry.path)
            else:
                files -= 1
                self._see_special(entry, state)
            notable.append(entry)
        seen.files += files
        if self._keep:
            self._keep.entries[folder] = notable

    def _see_special(self, entry: os.DirEntry[str], state: MatchState) -> None:
        """Take in a folder, a socket, or anything else that is neither a file nor a symlink."""
        if entry.is_dir(follow_symlinks=False):
            if entry.name in LANDMARKS:
                self.seen.landmarks.append(entry.path)
                if entry.name == ".git":
                    self.seen.candidates.append(entry.path + "/config")
            if self._keep:
                self._keep.inodes[entry.path] = entry.inode()
            if not state:
                self._enter(entry, NOWHERE, scanned=True)
        elif _is_socket(entry):
            self.seen.sockets.append(entry.path)

    def _is_generated(self, folder: str) -> bool:
        parent, _, name = folder.rpartition("/")
        if folder in self._roots or parent not in self._generated:
            answer = is_generated(self._roots, folder)
        else:
            answer = self._generated[parent] or name in _GENERATED
        self._generated[folder] = answer
        return answer

    def _match(self, entries: list[os.DirEntry[str]], before: MatchState, scanned: bool) -> None:
        for entry in entries:
            state = patterns.step(before, entry.name)
            if entry.is_dir(follow_symlinks=False):
                self._enter(entry, state, scanned)
            elif not entry.is_symlink():
                self._reach(entry.path, state, is_folder=False, scanned=False)
            elif passed := patterns.through_link(before, state):
                self._follow(entry.path, passed)

    def _enter(self, entry: os.DirEntry[str], state: MatchState, scanned: bool) -> None:
        path = entry.path
        scanned = scanned and entry.name not in self._skipped
        if path in self._roots:
            state |= self.states.get(path, NOWHERE)
            scanned = path not in self._scanned_roots
            self._scanned_roots.add(path)
        if state:
            self._reach(path, state, is_folder=True, scanned=scanned)
        elif scanned and path not in self._leave_out:
            self._pending.append((path, state, True))

    def _reach(self, path: str, state: MatchState, is_folder: bool, scanned: bool) -> None:
        if state and (rules := patterns.matched(state, is_folder)):
            self.seen.matches[path] = is_folder
            self.seen.used_rules.update(rules)
        if is_folder and path not in self._leave_out:
            deeper = bool(state) and patterns.goes_deeper(state)
            if scanned or deeper:
                self._pending.append((path, state if deeper else NOWHERE, scanned))

    def _follow(self, link: str, state: MatchState) -> None:
        target = follow(self._mounts, link)
        if target is None or not os.path.lexists(target) or os.path.islink(target):
            return
        self.seen.links[link] = target
        known = self.states.get(target, NOWHERE)
        if not state <= known:
            self.states[target] = known | state
            self._linked.append((target, state - known))


def is_generated(roots: Container[str], folder: str) -> bool:
    """Say whether a folder is, or is in, one of dependencies or of a build's output."""
    while folder and folder not in roots:
        folder, _, name = folder.rpartition("/")
        if name in _GENERATED:
            return True
    return False


def _size(path: str) -> int:
    return len(os.fsencode(path))


def _is_socket(entry: os.DirEntry[str]) -> bool:
    try:
        return stat.S_ISSOCK(entry.stat(follow_symlinks=False).st_mode)
    except FileNotFoundError:
        return False
