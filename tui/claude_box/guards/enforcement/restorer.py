"""Puts a guard back when the host replaces its file, and guards the host's copies of one.

`states.py` opens with the states and transitions that this drives from inotify's events.
"""

import os
import stat
import time
from collections.abc import Callable, Iterable
from typing import Protocol

from claude_box.errors import BoxError
from claude_box.guards.editors_copies import CopyDetector, Originals
from claude_box.guards.enforcement.gaps import Gaps
from claude_box.guards.enforcement.guard_watches import (
    FILE_MASK,
    FOLDER_MASK,
    READ,
    WRITTEN,
    GuardWatches,
)
from claude_box.guards.enforcement.links import guards_for_target
from claude_box.guards.enforcement.states import GuardedPath, GuardState
from claude_box.guards.guard import ChangedDuringLaunch, Guard, guards_for_copy
from claude_box.guards.survey import Survey
from claude_box.host import inotify
from claude_box.host.git.repository import is_own_config
from claude_box.host.untrusted import follow, read_start, real_path
from claude_box.policy.mounts import routes
from claude_box.policy.paths import Why, ancestors
from claude_box.policy.profile import Access

MOST_COPIES = 256
"""Copies guarded at once, and also candidates followed at once."""

_DRAIN_SECONDS = 0.05
"""A host that keeps saving must not hold the event loop. What is left waits for the next drain."""
_COMPARED_BYTES = 64 << 10


class Mounter(Protocol):
    def restore(self, guard: Guard) -> None:
        """Mount a guard without opening its file. Raises BoxError or OSError."""

    def pin_link(self, guard: Guard) -> None:
        """Keep the box from replacing the symlink that is now at a guard's path."""

    def refresh(self, guard: Guard) -> None:
        """Bring a mounted guard up to date with its file, which it may open."""

    def forget(self, guard: Guard) -> None:
        """Delete what was made for a guard whose file is gone."""


class Restorer:
    def __init__(
        self,
        survey: Survey,
        mounter: Mounter,
        watches: GuardWatches,
        box_has_run: Callable[[], bool],
        on_gap: Callable[[Guard], None],
    ) -> None:
        """Start to watch. Raises ChangedDuringLaunch if a path is not what the survey saw."""
        self._policy, self._mounter = survey.policy, mounter
        self.watches = watches
        self._gaps = Gaps(self.watches, box_has_run, on_gap)
        self._originals = Originals(
            (g for g in survey.guards if str(g.host_path) not in survey.policy.copies), survey.links
        )
        self._surveyed = survey.editors_files
        self._detector = CopyDetector(box_has_run, self._read_file)
        self._paths: dict[str, GuardedPath] = {}
        self._candidates: dict[str, GuardedPath] = {}
        self._unsettled: set[str] = set()
        self._stale: set[str] = set()
        self._moved: GuardedPath | None = None
        self.is_behind = False
        """Whether the last drain ran out of time, and left guards to put back."""
        for guard in survey.guards:
            host = str(guard.host_path)
            self._add(host, guard.is_folder).guards.append(guard)
            self._paths[host].is_copy = host in survey.policy.copies
        self._watch(self._paths)
        for folder in self._originals.by_folder:
            self.watches.add_folder(folder, FILE_MASK)
        for path, entry in sorted(self._paths.items()):
            status = _status(path)
            if status is None or not entry.fits(status):
                raise ChangedDuringLaunch.at(path)
            entry.identity, entry.links = entry.identify(status), status.st_nlink

    @property
    def needs_polling(self) -> bool:
        return bool(self.watches.blind or self._unsettled)

    @property
    def failures(self) -> list[tuple[Guard, str]]:
        """The guards that could not be mounted, and why."""
        if not self._unsettled:
            return []
        entries = (self._paths[path] for path in sorted(self._unsettled & self._paths.keys()))
        return [(guard, e.failure) for e in entries if e.failure for guard in e.guards]

    def is_lost(self, guard: Guard) -> bool:
        """Whether a guard's failure stands, and did not come of a race with the next save."""
        return self._paths[str(guard.host_path)].state is GuardState.FAILED

    def is_guarded(self, host: str) -> bool:
        return host in self._paths and any(g.is_sensitive for g in self._paths[host].guards)

    def has_stayed_read_only(self, host: str) -> bool:
        """Whether a mount has kept the box from writing this path ever since the launch."""
        entries = [self._paths[path] for path in ancestors(host) if path in self._paths]
        guards = next((entry.guards for entry in reversed(entries) if entry.guards), [])
        return (
            self.watches.blind is None
            and not any(entry.was_replaced for entry in entries)
            and len(guards) == len(routes(self._policy.mounts, host)) > 0
            and all(guard.access is Access.READ for guard in guards)
        )

    def confirm(self) -> None:
        """Raise ChangedDuringLaunch if a path was replaced while the engine was mounting it.

        Engines follow symlinks, so another box could have had any host file mounted that way.
        """
        for watch, mask, name in self.watches.read():
            path = f"{self.watches.folders.get(watch)}/{name}"
            if mask & inotify.OVERFLOW:
                raise ChangedDuringLaunch.at(next(iter(self._paths)))
            is_new_copy = mask & inotify.ARRIVED and self._originals.is_named_copy(path)
            if (mask & FOLDER_MASK and path in self._paths) or is_new_copy:
                raise ChangedDuringLaunch.at(path)
        for path in self._replaced() if self.watches.blind else ():
            raise ChangedDuringLaunch.at(path)
        for path in self._unknown_copies():
            raise ChangedDuringLaunch.at(path)

    def watch_source(self, guard: Guard, source: str) -> None:
        """Follow opens of what is mounted for a guard, which only the box makes."""
        host = str(guard.host_path)
        if host in self._originals.files and source != host:
            self.watches.add_source(source, host)

    def drain(self, *, retry: bool = False) -> None:
        """Handle every event so far, and put back the guards that fell."""
        failed = self._failed(self._unsettled)
        down = (self._unsettled if retry else self._unsettled - failed) | self._take_events()
        deadline = time.monotonic() + _DRAIN_SECONDS
        while down:
            targets = {t for path in sorted(down) if (t := self._put_back(path))}
            # What is queued by now may have happened before the guards were back.
            again = self._take_events() | targets
            for path in down - again:
                self._settle(path)
            self._gaps.judge()
            failed |= down
            down = again
            if time.monotonic() > deadline:
                break
        self.is_behind = bool(down)
        self._gaps.judge()
        self._unsettled = down | self._failed(failed)
        for path in self._stale - self._unsettled if self._stale else ():
            self._stale.remove(path)
            self._refresh(path)

    def _failed(self, paths: set[str]) -> set[str]:
        return {p for p in paths if p in self._paths and self._paths[p].failure} if paths else set()

    def _add(self, host: str, is_folder: bool) -> GuardedPath:
        for path in ancestors(host):
            if path not in self._paths and routes(self._policy.mounts, path):
                entry = self._paths[path] = GuardedPath(path != host or is_folder)
                entry.identity = (status := _status(path)) and entry.identify(status)
        return self._paths[host]

    def _watch(self, paths: Iterable[str]) -> None:
        masks: dict[str, int] = {}
        for path in paths:
            if (folder := os.path.dirname(path)) in self._paths:
                mask = FOLDER_MASK if self._paths[path].is_folder else FILE_MASK
                masks[folder] = masks.get(folder, 0) | mask
        for folder, mask in masks.items():
            self.watches.add_folder(folder, mask)

    def _take_events(self) -> set[str]:
        """Apply the queued events. Returns the paths that need their guards put back."""
        down: set[str] = set()
        missed = self.watches.blind is not None
        for watch, mask, name in self.watches.read():
            missed |= bool(mask & inotify.OVERFLOW)
            if mask & inotify.IGNORED:
                self.watches.sources.pop(watch, None)
            elif watch in self.watches.sources:
                self._detector.box_used(self.watches.sources[watch])
            elif name and (folder := self.watches.folders.get(watch)):
                down |= self._take(folder, f"{folder}/{name}", mask)
        if missed:
            for path in self._replaced():
                down |= set() if path in down else self._arrived_unseen(path)
            for path in list(self._unknown_copies()):
                self._take(os.path.dirname(path), path, inotify.MOVED_TO)
                down |= self._arrived_unseen(path)
        return down

    def _take(self, folder: str, path: str, mask: int) -> set[str]:
        moved, self._moved = self._moved if mask & inotify.MOVED_TO else None, None
        if mask & inotify.ARRIVED and folder in self._paths:
            self._gaps.content_landed(self._paths[folder])
        if (entry := self._paths.get(path)) is None:
            return self._follow_candidate(path, mask)
        if mask & inotify.ARRIVED and entry.is_folder:
            return self._arrived_unseen(path)
        if mask & inotify.ARRIVED:
            # A box could have renamed its own file over one that the host had just put there.
            entry.maybe_changed |= entry.is_unguarded and all(map(_only_protects, entry.guards))
            entry.arrived(mask)
            entry.maybe_read |= bool(moved and moved.maybe_read)
            self._gaps.suspect(entry)
            return {path}
        if _is_own_event(entry, mask):
            return set()
        if mask & inotify.MODIFY:
            self._gaps.content_landed(entry)
        if mask & inotify.CLOSE_WRITE and entry.is_being_made:
            self._stale.add(path)  # A labelled file may have been copied before it was whole.
        is_derived = is_own_config(path) or any(guard.masked for guard in entry.guards)
        if mask & inotify.CLOSE_WRITE and is_derived:
            self._stale.add(path)  # The box has a copy, which a save in place does not reach.
        if path in self._originals.files and not entry.is_unguarded:
            self._detector.host_used(path, mask)
        if entry.is_unguarded and not (entry.is_copy and mask & inotify.LEFT):
            entry.used(mask)
            self._gaps.suspect(entry)
        entry.was_replaced |= bool(mask & inotify.LEFT)
        if entry.is_copy and mask & inotify.LEFT:
            self._moved = self._paths.pop(path)
            for guard in entry.guards:
                self._mounter.forget(guard)
        return set()

    def _follow_candidate(self, path: str, mask: int) -> set[str]:
        """Follow a file that has a copy's name, and start to guard it once it proves to be one."""
        entry = self._candidates.get(path)
        if mask & inotify.LEFT:
            self._moved = self._candidates.pop(path, None)
            return set()
        if mask & inotify.IS_FOLDER or not (entry or mask & (inotify.ARRIVED | WRITTEN)):
            return set()
        if not (candidates := self._originals.candidates(path)):
            return set()
        if entry is None or mask & inotify.ARRIVED:
            entry = GuardedPath(is_folder=False, state=GuardState.CANDIDATE, is_copy=True)
            entry.arrived(mask if mask & inotify.ARRIVED else inotify.CREATE)
            self._candidates[path] = entry
            if len(self._candidates) > MOST_COPIES:
                del self._candidates[next(iter(self._candidates))]
        elif not _is_own_event(entry, mask):
            entry.used(mask)
        for candidate in candidates if mask & (inotify.ARRIVED | WRITTEN) else ():
            if self._detector.is_copy(path, candidate, mask):
                entry.guards = guards_for_copy(self._policy, path, candidate.original)
                if entry.guards:
                    entry.state = GuardState.DOWN
                    self._paths[path] = self._candidates.pop(path)
                    self._gaps.suspect(entry)
                    return {path}
        return set()

    def _read_file(self, path: str) -> bytes:
        """Read a file's start, and keep that from passing for anyone else's use of it."""
        if (content := read_start(path, _COMPARED_BYTES)) is None:
            raise OSError(f"cannot read {path}")
        if entry := self._paths.get(path) or self._candidates.get(path):
            entry.own_events = READ | inotify.CLOSE_NOWRITE
        return content

    def _unknown_copies(self) -> Iterable[str]:
        """Editors' files whose arrival no event has reported."""
        paths = self._originals.editors_files()
        unknown = (p for p in paths if p not in self._paths and p not in self._candidates)
        return (path for path in unknown if path not in self._surveyed)

    def _arrived_unseen(self, top: str) -> set[str]:
        """Mark all at or below a path as down and as read, since nothing was watching there."""
        below = [path for path in self._paths if top in ancestors(path)]
        self._watch(below)
        for path in filter(_status, below):
            entry = self._paths[path]
            entry.arrived(inotify.MOVED_TO)
            entry.maybe_read = True
            self._gaps.suspect(entry)
        return set(below)

    def _replaced(self) -> list[str]:
        return [
            path
            for path, entry in self._paths.items()
            if (status := _status(path)) and entry.identify(status) != entry.identity
        ]

    def _put_back(self, path: str) -> str | None:
        """Mount a path's guards. Return the path to guard next, if it now leads to another file."""
        if (entry := self._paths.get(path)) is None:
            return None
        entry.failure = None
        if (status := _status(path)) is None:
            return None
        entry.identity = entry.identify(status)
        try:
            if real_path(path) != path:
                return self._follow_link(path, entry)
            if entry.guards and not entry.fits(status):
                raise BoxError("it is now another kind of file")
            if entry.is_copy and sum(e.is_copy for e in self._paths.values()) > MOST_COPIES:
                raise BoxError(f"there are more than {MOST_COPIES} copies of guarded files")
            for guard in entry.guards:
                self._mounter.restore(guard)
        except (BoxError, OSError) as error:
            entry.failure = str(error)
            if (now := _status(path)) and entry.identify(now) != entry.identity:
                return path
        return None

    def _follow_link(self, path: str, entry: GuardedPath) -> str | None:
        """Guard the file that a hidden or labelled path now leads to, as a launch would."""
        if entry.is_copy or not entry.guards:
            return None
        if not all(guard.is_sensitive for guard in entry.guards):
            return self._protect_link(path, entry)
        target = follow(self._policy.mounts, path)
        if not target or not os.path.exists(target) or any(map(self.is_guarded, ancestors(target))):
            return None
        if entry.is_folder or not os.path.isfile(target):
            raise BoxError("it is now a symlink to a folder that has no guard")
        linked = self._add(target, is_folder=False)
        linked.guards = guards_for_copy(self._policy, target, path)
        self._arrived_unseen(target)
        self._watch(each for each in ancestors(target) if each in self._paths)
        return target

    def _protect_link(self, path: str, entry: GuardedPath) -> str | None:
        """Pin a protected path that is now a symlink. Return its target, if that needs a guard."""
        folder = os.path.dirname(path)
        if real_path(folder) != folder or any(guard.is_sensitive for guard in entry.guards):
            raise BoxError("it is now reached through a symlink, which the box could replace")
        for guard in entry.guards:
            self._mounter.pin_link(guard)
        guards = guards_for_target(self._policy.mounts, entry.guards[0], self._paths)
        if not guards:
            return None
        linked = self._add(target := str(guards[0].host_path), guards[0].is_folder)
        linked.guards = guards
        linked.arrived(inotify.MOVED_TO)
        self._watch(each for each in ancestors(target) if each in self._paths)
        return target

    def _settle(self, path: str) -> None:
        if (entry := self._paths.get(path)) is None:
            return
        status = _status(path)
        if status is None or (not entry.failure and real_path(path) != path):
            entry.state, entry.failure = GuardState.GONE, None
            return
        entry.state = GuardState.FAILED if entry.failure else GuardState.UP
        # inotify does not report an open through another hard link, or through a symlink.
        has_new_name = not entry.is_folder and status.st_nlink > entry.links
        if has_new_name or stat.S_ISLNK(status.st_mode):
            entry.maybe_read = entry.maybe_changed = entry.had_content = True
            self._gaps.suspect(entry)
        if not entry.failure:
            self._stale.add(path)

    def _refresh(self, path: str) -> None:
        entry = self._paths.get(path)
        for guard in entry.guards if entry and entry.state is GuardState.UP else ():
            self._mounter.refresh(guard)


def _is_own_event(entry: GuardedPath, mask: int) -> bool:
    is_own = bool(entry.own_events & mask)
    entry.own_events &= ~mask
    return is_own


def _only_protects(guard: Guard) -> bool:
    return guard.rule == Why.PATH_RULE and guard.access is Access.READ and not guard.label


def _status(path: str) -> os.stat_result | None:
    try:
        return os.lstat(path)
    except OSError:
        return None
