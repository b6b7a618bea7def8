"""Puts a guard back when the host replaces what it was mounted on.

The kernel drops a mount when another namespace renames a file over its mount point or deletes
it, as an editor's save and `git config` do. Until the guard is back, the box has the new file.
"""

import os
import stat
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field

from claude_box.errors import BoxError
from claude_box.host import inotify
from claude_box.policy.layout import is_within
from claude_box.policy.paths import Why, lineage
from claude_box.policy.profile import Access, Label
from claude_box.session.guards.alerts import Alerts
from claude_box.session.guards.guard import ChangedDuringLaunch, Guard
from claude_box.session.guards.tripwire import Taint

_READ = inotify.OPEN | inotify.ACCESS
_USED = _READ | inotify.MODIFY
_MOST_ROUNDS = 16


@dataclass(eq=False, repr=False)
class _Post:
    """A host path that has guards on it, or on the way to one."""

    is_folder: bool
    guards: list[Guard] = field(default_factory=list)
    identity: tuple[int, int] | None = None
    links: int = 1
    down: bool = False
    """Something is there that has no guard on it yet."""
    failure: str | None = None
    """Why the guards could not be put back."""
    created: bool = False
    """It was made in place, not renamed there, so its maker opens it and writes to it."""
    opens: int = 0


class Sentry:
    def __init__(
        self,
        guards: Iterable[Guard],
        roots: Sequence[str],
        restore: Callable[[Guard], None],
        refresh: Callable[[Guard], None],
        alert: Alerts,
        taint: Taint,
    ) -> None:
        """Starts to watch. Raises BoxError if a path is no longer what the survey saw.

        `restore` must not open the file, which would pass for the box's doing. `refresh` may.
        """
        self._restore, self._refresh = restore, refresh
        self._alert, self._taint = alert, taint
        self._posts: dict[str, _Post] = {}
        self._fallen: set[str] = set()
        self._folders: dict[int, str] = {}
        self._inotify: inotify.Inotify | None = None
        self.blind: str | None = None
        """Why there are no events, if so. Then `drain` has to look for itself."""
        for guard in guards:
            host = str(guard.host_path)
            for path in lineage(host):
                if any(is_within(path, root) for root in roots):
                    self._posts.setdefault(path, _Post(path != host or guard.is_folder))
            self._posts[host].guards.append(guard)
        self._posts = dict(sorted(self._posts.items()))
        self._watch(self._posts)
        for path, post in self._posts.items():
            status = _status(path)
            if status is None or not _fits(status, post):
                raise ChangedDuringLaunch.at(path)
            post.identity, post.links = _identity(status, post), status.st_nlink

    def fileno(self) -> int | None:
        return self._inotify.fileno() if self._inotify else None

    @property
    def needs_polling(self) -> bool:
        return bool(self.blind or self._fallen)

    def confirm(self) -> None:
        """Raises BoxError if a path was swapped while the engine was mounting it.

        Engines follow symlinks, so another box could have had any host file mounted that way.
        """
        for watch, mask, name in self._inotify.read() if self._inotify else ():
            path = f"{self._folders.get(watch)}/{name}"
            if mask & inotify.OVERFLOW:
                raise ChangedDuringLaunch.at(next(iter(self._posts)))
            if mask & (inotify.ARRIVED | inotify.LEFT) and path in self._posts:
                raise ChangedDuringLaunch.at(path)
        for path in self._replaced() if self.blind else ():
            raise ChangedDuringLaunch.at(path)

    def drain(self) -> None:
        fallen = self._fallen | self._read()
        for _ in range(_MOST_ROUNDS):
            if not fallen:
                break
            for path in sorted(fallen):
                self._put_back(path)
            # What is queued by now may have happened before the guards were back.
            again = self._read()
            for path in fallen - again:
                self._settle(path)
            fallen = again
        self._fallen = fallen

    def close(self) -> None:
        if self._inotify:
            self._inotify.close()
            self._inotify = None

    def _watch(self, paths: Iterable[str]) -> None:
        masks: dict[str, int] = {}
        for path in paths:
            if (folder := os.path.dirname(path)) in self._posts:
                mask = (
                    inotify.ARRIVED | inotify.LEFT | (0 if self._posts[path].is_folder else _USED)
                )
                masks[folder] = masks.get(folder, 0) | mask
        for folder, mask in masks.items():
            try:
                if self.blind is None:
                    self._inotify = self._inotify or inotify.Inotify()
                    self._folders[self._inotify.watch(folder, mask)] = folder
            except inotify.LimitReached as error:
                self.blind = str(error)
            except OSError:
                continue  # It is gone, or closed to this user and so to the box.

    def _read(self) -> set[str]:
        """Take in what has happened. Returns the paths that need their guards put back."""
        fallen: set[str] = set()
        unseen = self.blind is not None
        for watch, mask, name in self._inotify.read() if self._inotify else ():
            unseen |= bool(mask & inotify.OVERFLOW)
            path = f"{self._folders.get(watch)}/{name}"
            if (post := self._posts.get(path)) is None:
                continue
            if mask & inotify.ARRIVED and post.is_folder:
                fallen |= self._folder_arrived(path)
            elif mask & inotify.ARRIVED:
                if post.down:  # A box could have renamed its own file there.
                    self._exposed(g for g in post.guards if _only_protects(g))
                post.down, post.created, post.opens = True, bool(mask & inotify.CREATE), 0
                fallen.add(path)
            elif post.down:
                self._used(post, mask)
        for path in self._replaced() if unseen else ():
            if path not in fallen:
                fallen |= self._folder_arrived(path)
        return fallen

    def _used(self, post: _Post, mask: int) -> None:
        post.opens += bool(mask & inotify.OPEN)
        is_maker = post.created and post.opens <= 1 and mask & (inotify.OPEN | inotify.MODIFY)
        if not is_maker:
            # git reads its config as soon as it has replaced it, and reading that harms nothing.
            harmful = not mask & _READ
            self._exposed(g for g in post.guards if harmful or g.rule != Why.HOST_RUNS)

    def _folder_arrived(self, folder: str) -> set[str]:
        """Nothing was watching in it, so all that it holds counts as opened."""
        below = [path for path in self._posts if is_within(path, folder)]
        self._watch(below)
        for path in below:
            if _status(path):
                self._exposed(g for g in self._posts[path].guards if g.rule != Why.HOST_RUNS)
        return set(below)

    def _replaced(self) -> list[str]:
        return [
            path
            for path, post in self._posts.items()
            if (status := _status(path)) and _identity(status, post) != post.identity
        ]

    def _put_back(self, path: str) -> None:
        post, status = self._posts[path], _status(path)
        post.failure = None
        if status is None:
            return
        post.identity = _identity(status, post)
        for guard in post.guards:
            try:
                if not _fits(status, post):
                    raise BoxError("it is now another kind of file")
                self._restore(guard)
            except (BoxError, OSError) as error:
                post.failure = str(error)

    def _settle(self, path: str) -> None:
        post, status = self._posts[path], _status(path)
        post.down = bool(status and post.failure)
        if status is None:
            return
        # What another name leads to is opened unseen.
        if stat.S_ISLNK(status.st_mode) or (not post.is_folder and status.st_nlink > post.links):
            self._exposed(post.guards)
        for guard in post.guards:
            if post.failure:
                reason = f"{guard.path} was replaced on the host and is no longer guarded"
                self._alert("guard-lost", guard.path, f"{reason}: {post.failure}")
            else:
                self._refresh(guard)

    def _exposed(self, guards: Iterable[Guard]) -> None:
        for guard in guards:
            doing = "changed" if guard.access is Access.READ and not guard.label else "read"
            self._alert(
                "guard-gap",
                guard.path,
                f"{guard.path} was replaced on the host, and the box may have {doing} it before "
                "its guard was back",
            )
            for label in [Label.SECRET] if guard.access is Access.HIDE else sorted(guard.labels):
                self._taint(label, guard.path)


def _only_protects(guard: Guard) -> bool:
    return guard.rule == Why.PATH_RULE and guard.access is Access.READ and not guard.label


def _status(path: str) -> os.stat_result | None:
    try:
        return os.lstat(path)
    except OSError:
        return None


def _identity(status: os.stat_result, post: _Post) -> tuple[int, int]:
    """An inode's number is soon used again, so for a guard any change counts as a replacement."""
    return status.st_ino, status.st_ctime_ns if post.guards else 0


def _fits(status: os.stat_result, post: _Post) -> bool:
    return not stat.S_ISLNK(status.st_mode) and stat.S_ISDIR(status.st_mode) == post.is_folder
