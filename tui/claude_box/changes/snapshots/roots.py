"""A folder that is recorded, and which paths in it are git's own."""

import re
from pathlib import Path
from typing import NamedTuple

# In any letter case, since some file systems ignore it.
_GIT_FOLDER = re.compile(r"(?:.*?/)??\.git(?=/|\Z)", re.IGNORECASE | re.DOTALL)
_OBJECT_STORE = re.compile(
    r"(?:modules/.+?/)??(?:lfs/)?objects(?=\Z|/(?:pack|[0-9a-f]{2})(?:/|\Z))", re.DOTALL
)


class Fingerprint(NamedTuple):
    """Recognises a file under another name. An inode's number alone is soon used again."""

    inode: int
    modified: int


class Root(NamedTuple):
    """A folder that a box can write."""

    target: str
    """Its path in the box."""
    source: Path
    """The user's folder."""
    tree: Path
    """The folder that the box writes: `source`, or a copy of it."""
    guarded: tuple[str, ...] = ()
    """Paths from its top that the box cannot change. They are never read or written."""
    secrets: tuple[Fingerprint, ...] = ()
    """Those of the hidden files, so that one stays unrecorded if the host moves its folder."""
    is_git_folder: bool = False
    """The root is itself a git folder, such as that of a linked worktree."""
    hidden: tuple[str, ...] = ()
    """Hidden and labelled files, and symlinks to them. Editors' copies of them go unrecorded."""
    only: tuple[str, ...] = ()
    """If set, every other name at its top is passed over as guarded."""

    @property
    def is_copy(self) -> bool:
        return self.tree != self.source

    def git_folder(self, path: str) -> str | None:
        """Returns the git folder that the path is, or is in."""
        if self.is_git_folder:
            return ""
        found = _GIT_FOLDER.match(path)
        return found[0] if found else None

    def in_git_folder(self, path: str) -> str | None:
        """Returns the part of the path that follows its git folder."""
        folder = self.git_folder(path)
        return None if folder is None else path[len(folder) :].removeprefix("/")

    def holds_git_objects(self, path: str) -> bool:
        """Says whether the path is among git's or LFS's objects, which are named by content."""
        return _OBJECT_STORE.match(self.in_git_folder(path) or "") is not None
