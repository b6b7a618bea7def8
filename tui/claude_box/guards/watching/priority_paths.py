"""Tracks the paths at which a change can alter what the host runs."""

import contextlib
import os
from collections.abc import Iterable, Sequence

from claude_box.guards.hostrun import REPOSITORY
from claude_box.guards.watching.audit import Audit
from claude_box.host.untrusted import real_path
from claude_box.policy.mounts import Mount, routes
from claude_box.policy.paths import ancestors
from claude_box.policy.tool_files import NAMED_KINDS, TOOL_FILES


class PriorityPaths:
    def __init__(self, mounts: Sequence[Mount]) -> None:
        self._mounts = mounts
        self.paths: set[str] = set()
        """The host-run files and the folders above them, within the mounts. Some do not exist."""
        self._folders: set[str] = set()
        """The folders in which an entry of any name can be a host-run file."""
        self._stamps: dict[str, tuple[int, int, int]] = {}

    def update(self, audit: Audit) -> None:
        """Take the paths from the audit's latest check."""
        folders, files = set(audit.snapshot.folders), set(audit.snapshot.files)
        for item in audit.host_run:
            if item.kind == REPOSITORY:
                folders |= {f"{item.path}/{name}" for name in ("modules", "worktrees")}
            else:
                (files if item.kind in NAMED_KINDS else folders).add(item.path)
        for path in audit.landmarks:
            folder, name = os.path.split(path)
            if name != ".git":
                folders.add(path)
            if any(row.beside for row in TOOL_FILES.get(name, ())):
                folders.add(folder)
        self._folders = _with_targets(folders)
        above = {each for path in self._folders | _with_targets(files) for each in ancestors(path)}
        self.paths = {path for path in above if routes(self._mounts, path)}

    def affects(self, path: str) -> bool:
        """Return whether a change at this path calls for a new check of the host-run files."""
        return path in self.paths or os.path.dirname(path) in self._folders

    def poll(self, more: Iterable[str]) -> set[str]:
        """Return those of the paths, and of `more`, that are new or changed since the last poll."""
        before, self._stamps = self._stamps, {}
        for path in (*self.paths, *more):
            with contextlib.suppress(OSError, ValueError):
                status = os.lstat(path)
                self._stamps[path] = (status.st_ino, status.st_ctime_ns, status.st_size)
        return {path for path, stamp in self._stamps.items() if before.get(path) != stamp}


def _with_targets(paths: set[str]) -> set[str]:
    """Add the path that each one resolves to."""
    return paths | set(filter(None, map(real_path, paths)))
