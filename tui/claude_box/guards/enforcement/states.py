"""Tracks the state of each host path that has guards on it, or lies on the way to one.

The kernel drops a mount when another namespace renames a file over its mount point or deletes
it, as an editor's save and `git config` do. Until the guard is back, the box has the new file.

    From        Event                                          To
    (none)      a file with a copy's name appears              CANDIDATE
    CANDIDATE   it proves to be the host's copy                DOWN
    UP, GONE    the host puts something at the path            DOWN
    DOWN        the mount is back, and no event followed it    UP
    DOWN        nothing is there that the box could reach      GONE
    DOWN        the mount fails                                FAILED
    FAILED      a retry works, or the file goes                UP, GONE
    any         a copy or a candidate is deleted or moved      (none)

A path is unguarded while it is DOWN or FAILED, and the box is paused while one is FAILED. Use of
an unguarded path is suspect, and becomes an alert and possible taint unless the box cannot have
read anything: it has not run, or the file or folder has been empty so far.
"""

import os
import stat
from dataclasses import dataclass, field
from enum import Enum, auto

from claude_box.guards.enforcement.guard_watches import READ
from claude_box.guards.guard import Guard
from claude_box.host import inotify


class GuardState(Enum):
    UP = auto()
    CANDIDATE = auto()
    DOWN = auto()
    FAILED = auto()
    GONE = auto()


@dataclass(eq=False, repr=False)
class GuardedPath:
    """The state of one host path, and the guards that are mounted on it."""

    is_folder: bool
    guards: list[Guard] = field(default_factory=list)
    state: GuardState = GuardState.UP
    is_copy: bool = False
    was_replaced: bool = False
    """It has been replaced or removed since the launch, so its guard has not always been up."""
    identity: tuple[int, int] | None = None
    links: int = 1
    failure: str | None = None
    """Why the last attempt to mount the guards failed."""
    maker_opens: int = 0
    """Opens still expected from the maker of a file that was created in place."""
    is_being_made: bool = False
    """It was created in place, and nobody but its maker has opened it."""
    had_content: bool = False
    maybe_read: bool = False
    maybe_changed: bool = False
    maybe_held: bool = False
    """The box may have opened it while it was empty, and could read what is put in it later."""
    own_events: int = 0
    """The kinds of event that claude-box's own read is about to cause, once each."""

    @property
    def is_unguarded(self) -> bool:
        return self.state in (GuardState.CANDIDATE, GuardState.DOWN, GuardState.FAILED)

    def arrived(self, mask: int) -> None:
        self.had_content = self.is_unguarded and (self.maybe_read or self.maybe_changed)
        self.is_being_made = bool(mask & inotify.CREATE)
        self.maker_opens = int(self.is_being_made)
        self.maybe_held, self.was_replaced = False, True
        if self.state is not GuardState.CANDIDATE:
            self.state = GuardState.DOWN

    def used(self, mask: int) -> None:
        """Take in an event that happened while the path was unguarded."""
        self.had_content |= bool(mask & (inotify.ACCESS | inotify.MODIFY | inotify.LEFT))
        if mask & inotify.OPEN and self.maker_opens:
            self.maker_opens -= 1
        elif mask & READ:
            self.maybe_read = True
            self.is_being_made = False
        elif mask & inotify.MOVED_FROM or (mask & inotify.MODIFY and not self.is_being_made):
            self.maybe_read = self.maybe_changed = True
        elif mask & inotify.DELETE and not self.is_copy:
            self.maybe_changed = True

    def identify(self, status: os.stat_result) -> tuple[int, int]:
        """Tell one file from the next. Inode numbers are reused, so a guard's ctime counts too."""
        return status.st_ino, status.st_ctime_ns if self.guards else 0

    def fits(self, status: os.stat_result) -> bool:
        return not stat.S_ISLNK(status.st_mode) and stat.S_ISDIR(status.st_mode) == self.is_folder
