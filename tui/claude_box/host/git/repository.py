"""Finds git repositories, and what they track, without running git.

git obeys a repository's configuration, which a box may have written.
"""

import hashlib
import os
from collections.abc import Mapping
from typing import NamedTuple

from claude_box.host.git import gitindex, repoconfig
from claude_box.host.git.gitindex import IndexEntry
from claude_box.host.untrusted import read_start, real_path

_MOST_SEARCHES = 100
"""Searching an index's bytes so many times costs about as much as parsing it."""


class Repository(NamedTuple):
    root: str
    """The top of the work tree."""
    git_folder: str

    def relative(self, path: str) -> str:
        return path[len(self.root.rstrip("/")) + 1 :]


def pointer(path: str, prefix: str = "") -> str | None:
    """The path that a one-line file of git's holds, as it is written."""
    text = os.fsdecode(read_start(path, 4096) or b"").rstrip("\r\n")
    return text[len(prefix) :] if text.startswith(prefix) and text != prefix else None


def pointed_at(path: str, prefix: str = "") -> str | None:
    text = pointer(path, prefix)
    return real_path(os.path.join(os.path.dirname(path), text)) if text else None


def git_folder_of(root: str) -> str | None:
    """Follow `.git`, which is a folder, a symlink, or a file that names a folder."""
    dot_git = os.path.join(root, ".git")
    if os.path.isdir(dot_git):
        return real_path(dot_git)
    return pointed_at(dot_git, "gitdir: ")


def common_folder(git_folder: str) -> str:
    """Holds the objects, hooks and config. A linked worktree shares that of its main checkout."""
    return pointed_at(f"{git_folder}/commondir") or git_folder


def is_git_folder(folder: str) -> bool:
    """Apply git's own test for a git folder, which a folder of any name can pass."""
    if not os.path.lexists(f"{folder}/HEAD"):
        return False
    common = common_folder(folder)
    return all(os.access(f"{common}/{name}", os.F_OK) for name in ("objects", "refs"))


def is_own_config(path: str) -> bool:
    """Tell whether this is a repository's config, even a bare one's or a submodule's."""
    folder, name = os.path.split(path)
    return name == "config" and (folder.endswith("/.git") or is_git_folder(folder))


def settings_of(git_folder: str) -> dict[str, str]:
    """A repository's own config, with no includes."""
    content = read_start(f"{common_folder(git_folder)}/config", repoconfig.MOST_BYTES)
    return dict(repoconfig.parse(content or b""))


def blob_id(content: bytes, id_size: int) -> bytes:
    algorithm = "sha1" if id_size == 20 else "sha256"
    return hashlib.new(algorithm, b"blob %d\0%b" % (len(content), content)).digest()


class Tracking:
    """Says what git tracks. An index is read once, and parsed only if it may hold the path."""

    def __init__(self) -> None:
        self._repositories: dict[str, Repository | None] = {}
        self._contents: dict[str, bytes] = {}
        self._indexes: dict[str, Mapping[str, IndexEntry]] = {}
        self._searches = 0

    def repository(self, folder: str) -> Repository | None:
        """The innermost one whose work tree holds this folder."""
        climbed = []
        while folder not in self._repositories:
            climbed.append(folder)
            git_folder = git_folder_of(folder)
            if git_folder and is_git_folder(git_folder):
                self._repositories[folder] = Repository(folder, git_folder)
            elif folder == "/" or folder.endswith("/.git"):
                self._repositories[folder] = None
            else:
                folder = os.path.dirname(folder)
        self._repositories.update(dict.fromkeys(climbed, self._repositories[folder]))
        return self._repositories[folder]

    def index(self, git_folder: str) -> Mapping[str, IndexEntry]:
        if git_folder not in self._indexes:
            sha256 = settings_of(git_folder).get("extensions.objectformat") == "sha256"
            self._indexes[git_folder] = gitindex.read_index(git_folder, 32 if sha256 else 20)
        return self._indexes[git_folder]

    def entry(self, path: str) -> IndexEntry | None:
        repository = self.repository(os.path.dirname(path))
        if repository is None or not self._may_hold(repository, path, b"\0"):
            return None
        return self.index(repository.git_folder).get(repository.relative(path))

    def entries_below(self, folder: str) -> dict[str, IndexEntry]:
        """Return the index's entries below a folder, by their path from it."""
        repository = self.repository(folder)
        if repository is None:
            return {}
        if folder != repository.root and not self._may_hold(repository, folder, b"/"):
            return {}
        prefix = repository.relative(folder + "/")
        index = self.index(repository.git_folder)
        return {name[len(prefix) :]: index[name] for name in index if name.startswith(prefix)}

    def holds(self, path: str, is_folder: bool) -> bool:
        return bool(self.entries_below(path) if is_folder else self.entry(path))

    def _may_hold(self, repository: Repository, path: str, ending: bytes) -> bool:
        if ".git" in repository.relative(path).split("/"):  # Only a forged index says so.
            return False
        folder = repository.git_folder
        self._searches += 1
        if folder in self._indexes or self._searches > _MOST_SEARCHES:
            return True
        if folder not in self._contents:
            self._contents[folder] = read_start(f"{folder}/index", gitindex.MOST_BYTES) or b""
        content = self._contents[folder]
        spelled_out = content[7:8] in (b"\2", b"\3") and b"link\0" not in content
        return not spelled_out or os.fsencode(repository.relative(path)) + ending in content
