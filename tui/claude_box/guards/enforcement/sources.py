"""Makes what is mounted for each guard, and mounts it in a running box."""

import contextlib
import itertools
import os
from collections import defaultdict, deque
from collections.abc import Callable, Iterable
from pathlib import Path

from claude_box.engines.interface import Box
from claude_box.errors import BoxError
from claude_box.folders import private_folder
from claude_box.guards.enforcement import gitview, standins
from claude_box.guards.enforcement.gitcopies import GitCopies
from claude_box.guards.enforcement.tripwire import Tripwires
from claude_box.guards.guard import Guard
from claude_box.guards.survey import Survey
from claude_box.host.git.repository import Tracking, is_own_config
from claude_box.policy.layout import File
from claude_box.policy.paths import Why, ancestors
from claude_box.policy.places import place_of
from claude_box.policy.profile import Access, Label
from claude_box.store.folder_lock import LockedFolder, delete_folder

_MOST_RETIRED = 256


class Sources:
    """A guard's source is a stand-in, a private copy, or the host's own file."""

    def __init__(
        self, survey: Survey, folder: Path, tripwires: Tripwires | None, git_copies: GitCopies
    ) -> None:
        self._git_copies = git_copies
        self._survey, self._folder, self._tripwires = survey, folder, tripwires
        self._numbers = itertools.count()
        self._tracking = Tracking()
        self._git = gitview.GitView(survey.policy.mounts, self._tracking)
        self._git_files: dict[str, File] = {}
        self._users_lists = gitview.UserLists("", "")
        self._known_to_git: set[str] = set()
        self._git_is_stale = False
        self._made: dict[Guard, Path] = {}
        self._memory: LockedFolder | None = None
        self._retired: deque[Path] = deque()
        self.notes: list[str] = []
        self.box: Box | None = None
        """Set while guards can be mounted in it."""
        self.on_mounted: Callable[[Guard, str], None] = lambda guard, source: None
        self._inside: defaultdict[Guard, list[Guard]] = defaultdict(list)
        """The guards directly within each."""
        for host in survey.stand_ins:
            self._git.ignore(survey.policy.mounts[0].in_box(host), host, is_stand_in=True)
        by_path = {guard.path: guard for guard in survey.guards}
        for guard in survey.guards:
            if around := [by_path[path] for path in ancestors(guard.path) if path in by_path][:-1]:
                self._inside[around[-1]].append(guard)

    def of(self, guard: Guard) -> Path:
        """The guard's source, made anew if it was deleted. Raises OSError."""
        source = self._made.get(guard)
        if source is None or not os.path.lexists(source):
            source = self._made[guard] = self._make(guard)
        return source

    def git_files(self, users_lists: gitview.UserLists) -> Iterable[File]:
        """The settings that make git in the box pass over the sources made so far."""
        self._users_lists, self._git_is_stale = users_lists, False
        self._git_files = {file.target: file for file in self._git.files(users_lists)}
        return self._git_files.values()

    def watch(self, guard: Guard) -> None:
        """Start to see opens of the guard's source. Raises OSError."""
        if self._tripwires and guard.label:
            self._tripwires.watch(self._made[guard], guard, self._inside[guard])
        self.on_mounted(guard, str(self._made[guard]))

    def restore(self, guard: Guard) -> None:
        """Mount a guard, but not a writable one: a running box takes only read-only mounts."""
        if self.box is None or guard.access is Access.WRITE:
            return
        if (guard.label or guard.masked) and not guard.is_folder and not self._has_source(guard):
            # Copying the file now would pass for the box's opening it. `refresh` comes next.
            self._made[guard] = self._place(in_memory=True)
            self._made[guard].touch()
        source = self.of(guard)
        self.watch(guard)
        self.box.cover(self._git_copies.link_for(guard) or source, self._place_in_box(guard))

    def pin_link(self, guard: Guard) -> None:
        """Mount the symlink at a guard's path onto itself, so that the box cannot replace it."""
        if self.box and guard.access is not Access.WRITE:
            self.box.cover(guard.host_path, self._place_in_box(guard))

    def refresh(self, guard: Guard) -> None:
        """Replace a file's copy with a new one. If that fails, the old one is still a guard."""
        is_copy = guard.label or is_own_config(str(guard.host_path))
        if self._git_copies.link_for(guard):
            self._git_copies.host_changed(guard)
        elif guard.masked and self._has_source(guard):
            with contextlib.suppress(OSError):
                standins.rewrite(self._made[guard], standins.masked(guard, self._survey))
        elif is_copy and not guard.is_folder and self._made.get(guard) != guard.host_path:
            with contextlib.suppress(BoxError, OSError):
                self._renew(guard)
        if self._git_is_stale:
            with contextlib.suppress(BoxError, OSError):  # The audit reports a staged stand-in.
                self._update_git()

    def _renew(self, guard: Guard) -> None:
        if self.box is None:
            return
        if self._tripwires:
            self._tripwires.release(guard)
        old, self._made[guard] = self._made.get(guard), self._make(guard)
        try:
            self.restore(guard)
        except (BoxError, OSError):
            self.forget(guard)
            raise
        finally:
            if old and guard not in self._made:
                self._made[guard] = old
            elif old:
                self._retire(old, guard)

    def forget(self, guard: Guard) -> None:
        """Give up the source of a file's guard."""
        if self._tripwires:
            self._tripwires.release(guard)
        if source := self._made.pop(guard, None):
            self._retire(source, guard)

    def _retire(self, source: Path, guard: Guard) -> None:
        """Empty an old copy now, and delete it later.

        A mount follows a rename, and nothing can be mounted over one whose source is deleted.
        """
        if source == guard.host_path:
            return
        self._retired.append(source)
        with contextlib.suppress(OSError):
            if guard.label:
                source.chmod(0o600)
                os.truncate(source, 0)
            if len(self._retired) > _MOST_RETIRED:
                self._retired.popleft().unlink()

    def close(self) -> None:
        if self._memory:
            delete_folder(self._memory.folder)
            self._memory.close()
            self._memory = None

    def _place_in_box(self, guard: Guard) -> str:
        return place_of(self._survey.policy.mounts, guard.path)

    def _has_source(self, guard: Guard) -> bool:
        return guard in self._made and os.path.lexists(self._made[guard])

    def _place(self, *, in_memory: bool = False) -> Path:
        """An unused name. `in_memory` asks for the runtime folder, if it is still there."""
        folder = private_folder(self._folder)
        if in_memory:
            runtime = self._survey.runtime / self._folder.parent.name
            if self._memory is None and not runtime.exists():
                with contextlib.suppress(OSError):
                    self._memory = LockedFolder(runtime)
            if self._memory and self._memory.folder.exists():
                folder = self._memory.folder.resolve()
        return folder / str(next(self._numbers))

    def _make(self, guard: Guard) -> Path:
        host, is_new_to_git = str(guard.host_path), guard.path not in self._known_to_git
        self._known_to_git.add(guard.path)
        self._git_is_stale |= is_new_to_git
        if guard.access is Access.HIDE:
            return self._make_stand_in(guard, is_new_to_git)
        # git could not stash a read-only file, nor leave a branch to which it had been added.
        is_obeyed = guard.rule == Why.HOST_RUNS
        is_ignored = guard.label is Label.SECRET or (is_obeyed and ".git" not in host.split("/"))
        if is_ignored and is_new_to_git:
            self._git.ignore(guard.path, host)
        if self._tripwires and guard.label:
            # A logout would empty a folder's copy. A deleted file stays whole while it is mounted.
            place = self._place(in_memory=not guard.is_folder)
            if self._tripwires.copy(place, guard, self._inside[guard]):
                return place
            delete_folder(place)
            self.notes.append(
                f"{guard.path} cannot be copied, so it is watched in place: opening it on the "
                "host while the box is busy taints the session too"
            )
        elif is_obeyed and standins.is_submodule_config(host) and os.access(host, os.R_OK):
            (place := self._place()).write_bytes(standins.git_config(host))
            return place
        return guard.host_path

    def _make_stand_in(self, guard: Guard, is_new_to_git: bool) -> Path:
        inside, host, tracked = self._inside[guard], str(guard.host_path), {}
        if guard in self._survey.tracked:
            tracked = standins.tracked_files(guard, inside, self._tracking)
        if len(tracked) > standins.MOST_TRACKED:
            self.notes.append(
                f"git in the box sees the {len(tracked):,} tracked files in {guard.path} as "
                "deleted, and `git add -A` would stage that"
            )
            tracked = {}
        if is_new_to_git:
            for path in tracked:
                self._git.freeze(guard.path + path[len(host) :], path)
            notice = f"/{standins.NOTICE_NAME}" if guard.is_folder else ""
            self._git.ignore(guard.path + notice, host + notice, is_stand_in=host not in tracked)
        standins.make(place := self._place(), guard, inside, tracked)
        if guard.masked:
            standins.rewrite(place, standins.masked(guard, self._survey))
        return place

    def _update_git(self) -> None:
        """Mount new versions of the lists that git in the box reads."""
        before = self._git_files
        for file in self.git_files(self._users_lists):
            if self.box and before.get(file.target, file) != file:
                (place := self._place(in_memory=file.executable)).write_bytes(file.content)
                place.chmod(0o555 if file.executable else 0o444)
                self.box.cover(place, file.target)
