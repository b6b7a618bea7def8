"""Follows changes in the mounts while a session runs, and has the audit look at them."""

import asyncio
import contextlib
import os
import stat
import time
from collections.abc import Callable, Iterator

from claude_box.checks.signatures import KEY_FOLDERS, is_candidate
from claude_box.checks.walk import DEPENDENCY_FOLDERS, LANDMARKS, Sightings, Walk
from claude_box.host import inotify
from claude_box.host.untrusted import real_path
from claude_box.policy.paths import lineage, routes
from claude_box.policy.profile import Access
from claude_box.session.guards.alerts import Alerts
from claude_box.session.guards.audit import Audit
from claude_box.session.guards.hostrun import REPOSITORY, helper_folders
from claude_box.session.guards.survey import Survey

MOST_WATCHES = 30_000
"""The user's editor and other sessions draw on the same limit."""
SETTLE_SECONDS = 0.2
"""Before each look. A command that ends sooner is looked after by the last look alone."""
POLL_SECONDS = 2.0

_SLICE_SECONDS = 0.005
_MASK = inotify.ARRIVED | inotify.CLOSE_WRITE | inotify.ATTRIB


class Lookout:
    def __init__(
        self, survey: Survey, audit: Audit, alert: Alerts, before_reading: Callable[[], None]
    ) -> None:
        self._audit, self._alert, self._before_reading = audit, alert, before_reading
        self._mounts = survey.policy.mounts
        folders = [guard for guard in survey.guards if guard.is_folder]
        self._leave_out = {
            *(str(guard.host_path) for guard in folders if guard.access is Access.HIDE),
            *(str(guard.host_path) for guard in folders if guard.label),
            *survey.git_folders,
        }
        reopened = (str(guard.host_path) for guard in folders if guard.access is Access.WRITE)
        self._roots = {*(str(mount.host) for mount in self._mounts), *reopened} - self._leave_out
        self._inotify: inotify.Inotify | None = None
        self._blind = False
        self._folders: dict[int, str] = {}
        self._scanned: set[int] = set()
        self._obeyed: set[str] = set()
        """What the host runs, and the folders on the way there."""
        self._run_folders: set[str] = set()
        """Those in which any name can matter."""
        self._trees = set(self._roots)
        """Still to be walked."""
        self._walking: str | None = None
        self._files: set[str] = set()
        self._recheck = True
        self._wake = asyncio.Event()

    def start(self) -> None:
        self._task = asyncio.get_running_loop().create_task(self._run())

    def close(self) -> None:
        """The last look."""
        self._task.cancel()
        self._take_changes()
        self._stop_watching()
        if self._blind or self._walking:
            self._trees |= self._roots
        self._blind = self._recheck = True
        self._audit.check_links()
        self._audit.check_indexes()
        for _ in self._look():
            pass

    async def _run(self) -> None:
        while True:
            await asyncio.sleep(SETTLE_SECONDS)
            self._wake.clear()
            began = rested = time.monotonic()
            for _ in self._look():
                if time.monotonic() - rested > _SLICE_SECONDS:
                    await asyncio.sleep(0)
                    rested = time.monotonic()
            if self._blind:
                await asyncio.sleep(max(POLL_SECONDS, 100 * (time.monotonic() - began)))
                self._trees |= self._roots
                self._recheck = True
            else:
                await self._wake.wait()

    def _look(self) -> Iterator[None]:
        """In small steps, so that the gateway is not kept waiting."""
        for mount in self._mounts:
            self._watch(str(mount.host.parent), inotify.LEFT)
        self._audit.check_mounts()
        for tree in sorted(self._trees):
            self._trees.remove(tree)
            self._walking = tree
            walk = Walk(self._mounts, leave_out=self._leave_out)
            for folder in walk.steps(tree) if real_path(tree) == tree else ():
                self._watch(folder, _MASK, scanned=True)
                yield
            self._check(walk.seen)
            self._walking = None
        files, self._files = self._files, set()
        self._check(_sighted(files))
        if self._recheck:
            self._recheck = False
            self._audit.check_host_run()
            self._watch_host_run()

    def _check(self, seen: Sightings) -> None:
        self._before_reading()
        self._audit.check_secrets(seen)
        self._recheck |= bool(seen.landmarks)

    def _watch_host_run(self) -> None:
        if self._blind:
            return
        paths = set()
        for item in self._audit.host_run:
            if item.kind == REPOSITORY:
                paths |= {f"{item.path}/{name}" for name in ("modules", "worktrees")}
            else:
                paths |= {item.path, *helper_folders(item)}
        paths |= {path for path in self._audit.landmarks if not path.endswith("/.git")}
        self._run_folders = paths | set(filter(None, map(real_path, paths)))
        self._obeyed = {each for path in self._run_folders for each in lineage(path)}
        watches = len(self._folders)
        for folder in sorted(self._obeyed):
            if routes(self._mounts, folder) and os.path.isdir(folder):
                self._watch(folder, _MASK)
        if len(self._folders) > watches:  # Something may have changed just before its watch.
            self._recheck = True
            self._wake.set()

    def _watch(self, folder: str, mask: int, scanned: bool = False) -> None:
        if self._blind:
            return
        try:
            if self._inotify is None:
                self._inotify = inotify.Inotify()
                asyncio.get_running_loop().add_reader(self._inotify, self._take_changes)
            if len(self._folders) >= MOST_WATCHES:
                raise inotify.LimitReached(f"the mounts hold more than {MOST_WATCHES:,} folders")
            watch = self._inotify.watch(folder, mask)
        except inotify.LimitReached as error:
            self._blind = True
            self._stop_watching()
            reason = f"changes in the mounts are now found by a periodic scan, because {error}"
            self._alert("watch-limit", None, reason)
        except OSError:
            pass  # It is gone, or unreadable; the walk finds out which.
        else:
            self._folders[watch] = folder
            if scanned:
                self._scanned.add(watch)

    def _stop_watching(self) -> None:
        if self._inotify:
            asyncio.get_running_loop().remove_reader(self._inotify)
            self._inotify.close()
            self._inotify = None

    def _take_changes(self) -> None:
        for watch, mask, name in self._inotify.read() if self._inotify else ():
            if mask & inotify.OVERFLOW:
                self._trees |= self._roots
                self._recheck = True
                self._wake.set()
            elif mask & inotify.IGNORED:
                self._folders.pop(watch, None)
                self._scanned.discard(watch)
            elif name and (folder := self._folders.get(watch)):
                self._take(folder, name, mask, watch in self._scanned)

    def _take(self, folder: str, name: str, mask: int, scanned: bool) -> None:
        path = os.path.join(folder, name)
        if mask & inotify.LEFT:
            if any(path == str(mount.host) for mount in self._mounts):
                self._wake.set()
            return
        if path in self._obeyed or folder in self._run_folders:
            self._recheck = True
            self._wake.set()
        if not scanned or path in self._leave_out or name in DEPENDENCY_FOLDERS:
            return
        if mask & inotify.IS_FOLDER and name != ".git":
            self._trees.add(path)
        if mask & inotify.ARRIVED or is_candidate(name) or folder.endswith(KEY_FOLDERS):
            self._files.add(path)
        if self._trees or self._files:
            self._wake.set()


def _sighted(paths: set[str]) -> Sightings:
    seen = Sightings()
    for path in paths:
        folder, name = os.path.split(path)
        if name in LANDMARKS:
            seen.landmarks.append(path)
        elif name in ("objects", "refs", "commondir"):  # The last part of a bare repository.
            seen.landmarks.append(f"{folder}/HEAD")
        if is_candidate(name) or folder.endswith(KEY_FOLDERS):
            seen.candidates.append(path)
        with contextlib.suppress(OSError):
            if stat.S_ISSOCK(os.lstat(path).st_mode):
                seen.sockets.append(path)
    return seen
