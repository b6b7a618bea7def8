"""Follows changes in the mounts while a session runs, and passes them to the audit.

Two tasks share the work, so that a large tree never delays what matters most:

- One checks the files that changed. The priority paths, which are the top of each mount and the
  host-run files, are watched first, and are polled if inotify has no room.
- The other scans folders, shallowest first, and watches each. If they cannot all be watched, it
  scans the whole tree again at intervals.
"""

import asyncio
import contextlib
import heapq
import math
import os
import stat
import time
from collections.abc import Callable, Iterable

from claude_box.guards.alerts import Alerts
from claude_box.guards.scan.file_types import could_be_settings
from claude_box.guards.scan.signatures import KEY_FOLDERS, is_candidate
from claude_box.guards.scan.walk import DEPENDENCY_FOLDERS, LANDMARKS, Sightings, Walk, is_generated
from claude_box.guards.survey import Survey
from claude_box.guards.watching.audit import Audit
from claude_box.guards.watching.priority_paths import PriorityPaths
from claude_box.guards.watching.watches import PathChange, Watches
from claude_box.host import inotify
from claude_box.host.shared_inotify import SharedInotify
from claude_box.host.untrusted import names_in, real_path
from claude_box.policy.profile import Access
from claude_box.tasks import start_background

SETTLE_SECONDS = 0.2
"""A burst of changes gets this long to finish. A shorter command gets only the final check."""
POLL_SECONDS = 0.5

_SLICE_SECONDS = 0.005
"""A scan yields to the event loop this often, so that the gateway is not kept waiting."""
_SHORTEST_RESCAN_SECONDS = 2.0
_REST_PER_SCAN = 50
"""The pause between two scans of the whole tree, as a multiple of the CPU time that one took."""
_FOLDER_MASK = inotify.ARRIVED | inotify.CLOSE_WRITE | inotify.ATTRIB


class MountWatcher:
    def __init__(
        self,
        survey: Survey,
        shared: SharedInotify,
        audit: Audit,
        alert: Alerts,
        before_reading: Callable[[], None],
        on_deletion: Callable[[], None] | None = None,
    ) -> None:
        self._on_deletion = on_deletion
        self._scanned_mask = _FOLDER_MASK | (inotify.LEFT if on_deletion else 0)
        self._audit, self._alert, self._before_reading = audit, alert, before_reading
        self._mounts, self._listings = survey.policy.mounts, survey.listings
        folders = [guard for guard in survey.guards if guard.is_folder]
        self._leave_out = {
            *(str(guard.host_path) for guard in folders if guard.access is Access.HIDE),
            *(str(guard.host_path) for guard in folders if guard.label),
            *survey.git_folders,
        }
        reopened = (str(guard.host_path) for guard in folders if guard.access is Access.WRITE)
        self._roots = {*(str(mount.tree) for mount in self._mounts), *reopened} - self._leave_out
        self._watches = Watches(shared, self._on_change, self._on_overflow, self._on_limit)
        self._priority = PriorityPaths(self._mounts)
        self._folder_queue: list[tuple[int, str]] = []
        """A heap of the folders to scan, each with its depth below a root or a new folder."""
        self._queued: set[str] = set()
        self._changed_files: set[str] = set()
        self._host_run_changed = True
        self._has_changes, self._has_folders = asyncio.Event(), asyncio.Event()
        self._rescan: asyncio.TimerHandle | None = None
        self._tasks: list[asyncio.Task[None]] = []

    def start(self) -> None:
        """Start the tasks. An error in either ends the session."""
        self._queue_everything()
        self._tasks = [
            start_background(self._scan_folders()),
            start_background(self._check_changes()),
        ]

    def close(self) -> None:
        """Stop watching, and check whatever has not been checked yet."""
        has_failed = any(task.done() for task in self._tasks)
        for task in self._tasks:
            task.cancel()
        self._watches.close()
        if has_failed or not self._watches.is_complete:
            self._queue_everything()
        if self._rescan:
            self._rescan.cancel()
        self._audit.check_links()
        self._audit.check_indexes()
        self._scan(until=math.inf)
        self._host_run_changed = True
        self._check()

    async def _check_changes(self) -> None:
        while True:
            await asyncio.sleep(SETTLE_SECONDS)
            await self._wait_for_descriptor()
            self._has_changes.clear()
            if self._watches.is_closed and (changed := self._priority.poll(self._top_files())):
                self._changed_files |= {p for p in changed if os.path.dirname(p) in self._roots}
                self._host_run_changed = True
            self._check()
            if self._watches.is_closed:
                await asyncio.sleep(POLL_SECONDS - SETTLE_SECONDS)
            else:
                await self._has_changes.wait()

    async def _scan_folders(self) -> None:
        while True:
            await asyncio.sleep(SETTLE_SECONDS)
            cost = 0.0
            while self._folder_queue:
                await self._wait_for_descriptor()
                began = time.thread_time()
                self._scan(until=time.monotonic() + _SLICE_SECONDS)
                cost += time.thread_time() - began
                await asyncio.sleep(0)
            if not self._watches.is_complete and self._rescan is None:
                pause = max(_SHORTEST_RESCAN_SECONDS, _REST_PER_SCAN * cost)
                self._rescan = asyncio.get_running_loop().call_later(pause, self._queue_everything)
            self._has_folders.clear()
            await self._has_folders.wait()

    async def _wait_for_descriptor(self) -> None:
        """Put a check off while no file can be opened, since it would see nothing."""
        while not inotify.has_free_descriptor():
            reason = (
                f"alerts about changes in the mounts are late, because {inotify.NO_DESCRIPTORS}"
            )
            self._alert("watch-limit", None, reason, "descriptors")
            await asyncio.sleep(POLL_SECONDS)

    def _scan(self, until: float) -> None:
        """Scan queued folders until this time. Each is watched before it is read."""
        walk = Walk(self._mounts, leave_out=self._leave_out)
        while self._folder_queue and time.monotonic() < until:
            depth, folder = heapq.heappop(self._folder_queue)
            self._queued.remove(folder)
            if depth or real_path(folder) == folder:
                if not walk.is_too_deep(folder):  # Or each new folder in it is reported too.
                    is_root = folder in self._roots
                    self._watches.add(folder, self._scanned_mask, priority=is_root, scanned=True)
                self._queue(walk.scan_folder(folder, self._listings), depth + 1)
        self._examine(walk.seen)

    def _check(self) -> None:
        for mount in self._mounts:
            self._watches.add(str(mount.tree.parent), inotify.LEFT, priority=True)
        self._audit.check_mounts()
        files, self._changed_files = self._changed_files, set()
        self._examine(_classify(files, self._roots))
        if self._host_run_changed:
            self._host_run_changed = False
            self._audit.check_host_run()
            self._watch_host_run()

    def _examine(self, seen: Sightings) -> None:
        # A folder's watch reports a write only when the file is closed, which may be never.
        for path in seen.candidates:
            at_top = os.path.dirname(path) in self._roots
            self._watches.add(path, inotify.MODIFY, priority=at_top, scanned=True)
        self._before_reading()
        self._audit.check_secrets(seen)
        if seen.landmarks:
            self._note_host_run_change()

    def _watch_host_run(self) -> None:
        self._priority.update(self._audit)
        added = [
            self._watches.add(
                path, _FOLDER_MASK if os.path.isdir(path) else inotify.MODIFY, priority=True
            )
            for path in sorted(self._priority.paths)
        ]
        if any(added):  # Something may have changed just before its watch began.
            self._note_host_run_change()

    def _top_files(self) -> list[str]:
        names = ((root, name) for root in self._roots for name in names_in(root))
        return [f"{root}/{name}" for root, name in names if name in LANDMARKS or is_candidate(name)]

    def _queue(self, folders: Iterable[str], depth: int = 0) -> None:
        for folder in folders:
            if folder not in self._queued:
                self._queued.add(folder)
                heapq.heappush(self._folder_queue, (depth, folder))
                self._has_folders.set()

    def _queue_everything(self) -> None:
        if self._rescan:
            self._rescan.cancel()
            self._rescan = None
        self._queue(self._roots)
        self._note_host_run_change()

    def _note_host_run_change(self) -> None:
        self._host_run_changed = True
        self._has_changes.set()

    def _on_overflow(self) -> None:
        self._queue_everything()
        if self._on_deletion:
            self._on_deletion()

    def _on_limit(self, cause: str) -> None:
        reason = "changes below the top of a mount may now be found late, by a periodic scan"
        self._alert("watch-limit", None, f"{reason}, because {cause}", "mounts")
        self._has_changes.set()
        self._has_folders.set()

    def _on_change(self, change: PathChange) -> None:
        path, mask, scanned = change
        folder, name = os.path.split(path)
        if mask & inotify.LEFT:
            if any(path == str(mount.tree) for mount in self._mounts):
                self._has_changes.set()
            if scanned and self._on_deletion:
                self._on_deletion()
            return
        if self._priority.affects(path):
            self._note_host_run_change()
        if not scanned or path in self._leave_out or name in DEPENDENCY_FOLDERS:
            return
        if mask & inotify.IS_FOLDER and name != ".git":
            self._queue([path])
        is_read = is_candidate(name) or could_be_settings(name) or folder.endswith(KEY_FOLDERS)
        if mask & inotify.ARRIVED or is_read:
            self._changed_files.add(path)
            self._has_changes.set()


def _classify(paths: set[str], roots: set[str]) -> Sightings:
    """Sort single paths as a walk would have."""
    seen = Sightings()
    for path in paths:
        folder, name = os.path.split(path)
        if name in LANDMARKS:
            seen.landmarks.append(path)
        elif name in ("objects", "refs", "commondir"):  # The last part of a bare repository.
            seen.landmarks.append(f"{folder}/HEAD")
        if is_candidate(name) or folder.endswith(KEY_FOLDERS):
            seen.candidates.append(path)
        if could_be_settings(name) and not is_generated(roots, folder):
            seen.others.append(path)
        with contextlib.suppress(OSError):
            if stat.S_ISSOCK(os.lstat(path).st_mode):
                seen.sockets.append(path)
    return seen
