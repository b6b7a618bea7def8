"""Takes the steps of an undo or an apply in one folder: first it stages them, then commits.

Every step can be repeated, and none touches a path that is no longer what the step starts from.
"""

import contextlib
import errno
import os
import stat
from collections.abc import Iterator
from pathlib import Path

from claude_box.changes import live
from claude_box.changes.snapshots import nofollow, trees
from claude_box.changes.snapshots.objects import Objects
from claude_box.changes.snapshots.trees import Change, Entry, alike, is_folder
from claude_box.errors import ClaudeBoxError
from claude_box.text import tilde

_OVERTAKEN = (errno.ENOENT, errno.ENOTDIR, errno.ELOOP, errno.ENOTEMPTY, errno.EEXIST)
"""What a step fails with when the user has changed its surroundings since."""
_MOST_SYNCED_SINGLY = 200


class Writer:
    def __init__(
        self, objects: Objects, folder: Path, top: int, name: str, steps: list[Change]
    ) -> None:
        self._objects, self._folder, self._top, self._steps = objects, folder, top, steps
        self._made = {
            step.path for step in steps if is_folder(step.new) and not is_folder(step.old)
        }
        self._staged: dict[str, str] = {}
        """Where each path's new content waits: in the nearest folder that exists already."""
        self._renamed: set[str] = set()
        """These steps are done, even if the path changes again, as `git status` does an index."""
        self._syncs_singly = len(steps) <= _MOST_SYNCED_SINGLY
        for number, step in enumerate(steps):
            if step.new and not step.new.is_folder:
                place = os.path.dirname(step.path)
                while place in self._made:
                    place = os.path.dirname(place)
                self._staged[step.path] = trees.join(place, f"{name}-{number}")

    def stage(self) -> None:
        for step in self._steps:
            if not alike(live.entry(self._top, step.path), step.old):
                path = tilde(self._folder / step.path)
                raise ClaudeBoxError(f"{path} changed a moment ago", "Nothing was changed.")
            if step.new and step.path in self._staged:
                with self._parent_of(self._staged[step.path], step.path) as (parent, name):
                    self._write(parent, name, step.new)
            elif step.old or os.path.dirname(step.path) not in self._made:
                # A folder that is closed to this user shows now, and not halfway.
                with self._parent_of(step.path) as (parent, _):
                    if not os.access(".", os.W_OK, dir_fd=parent):
                        raise PermissionError(errno.EACCES, os.strerror(errno.EACCES))
        if not self._syncs_singly:
            os.sync()

    def restage(self) -> None:
        """Writes again what is still needed, since `git clean` may have taken staged files."""
        for path, _, new in self._steps:
            if new and path in self._staged and live.entry(self._top, path) != new:
                with (
                    _unless_overtaken(),
                    self._parent_of(self._staged[path], path) as (parent, name),
                ):
                    if (found := live.entry_in(parent, name)) != new:
                        if found:
                            os.unlink(name, dir_fd=parent)
                        self._write(parent, name, new)

    def drop_staged(self) -> None:
        for staged in self._staged.values():
            with _unless_overtaken(), self._parent_of(staged) as (parent, name):
                os.unlink(name, dir_fd=parent)

    def commit(self) -> list[str]:
        """Returns the paths that were left alone."""
        for step in reversed(self._steps):
            if step.old and (step.new is None or step.old.is_folder != step.new.is_folder):
                with _unless_overtaken(), self._parent_of(step.path) as (parent, name):
                    if alike(live.entry_in(parent, name), step.old):
                        (os.rmdir if step.old.is_folder else os.unlink)(name, dir_fd=parent)
        # Until it has a HEAD, a restored git folder is not one, so the host's git leaves it alone.
        for step in sorted(self._steps, key=_is_head):
            if step.new:
                with _unless_overtaken(), self._parent_of(step.path) as (parent, name):
                    self._put(step, parent, name)
        self.drop_staged()
        for path, _, new in reversed(self._steps):
            if new and new.is_folder:
                with _unless_overtaken(), self._parent_of(path) as (parent, name):
                    nofollow.set_folder_mode(parent, name, new.mode)
        doubtful = (step for step in self._steps if step.path not in self._renamed)
        return [path for path, _, new in doubtful if not alike(live.entry(self._top, path), new)]

    def _put(self, step: Change, parent: int, name: str) -> None:
        if is_folder(step.new):
            os.mkdir(name, 0o700, dir_fd=parent)
            _give_to_owner_of(os.fstat(parent), parent, name)
        elif live.entry_in(parent, name) == (None if is_folder(step.old) else step.old):
            with self._parent_of(self._staged[step.path]) as (waiting, staged):
                if step.old and not step.old.is_folder:
                    replaced = os.stat(name, dir_fd=parent, follow_symlinks=False)
                    _give_to_owner_of(replaced, waiting, staged)
                os.rename(staged, name, src_dir_fd=waiting, dst_dir_fd=parent)
                self._renamed.add(step.path)

    def _write(self, parent: int, name: str, entry: Entry) -> None:
        if not entry.is_file:
            os.symlink(self._objects.read(entry.id), name, dir_fd=parent)
            return _give_to_owner_of(os.fstat(parent), parent, name)
        flags = os.O_WRONLY | os.O_CREAT | os.O_EXCL
        with open(os.open(name, flags, 0o600, dir_fd=parent), "wb") as file:
            file.writelines(self._objects.chunks(entry.id))
            file.flush()
            _give_to_owner_of(os.fstat(parent), parent, name)
            os.fchmod(file.fileno(), stat.S_IMODE(entry.mode))
            if (
                self._syncs_singly
            ):  # Or a power cut could leave an empty file in the old one's place.
                os.fsync(file.fileno())
        return None

    @contextlib.contextmanager
    def _parent_of(self, path: str, shown: str | None = None) -> Iterator[tuple[int, str]]:
        """Opens the path's folder for writing. An error names the whole path, or `shown`."""
        folder, name = os.path.split(path)
        try:
            with nofollow.folder_below(self._top, folder, nofollow.CHANGE) as parent:
                yield parent, name
        except OSError as error:
            raise OSError(error.errno, error.strerror, self._folder / (shown or path)) from None


def _is_head(step: Change) -> bool:
    return os.path.basename(step.path) == "HEAD" and not is_folder(step.new)


@contextlib.contextmanager
def _unless_overtaken() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        if error.errno not in _OVERTAKEN:
            raise


def _give_to_owner_of(like: os.stat_result, parent: int, name: str) -> None:
    """Keeps root from leaving files of its own in another user's project."""
    if os.geteuid() == 0:
        now = os.stat(name, dir_fd=parent, follow_symlinks=False)
        if (now.st_uid, now.st_gid) != (like.st_uid, like.st_gid):
            os.chown(name, like.st_uid, like.st_gid, dir_fd=parent, follow_symlinks=False)
