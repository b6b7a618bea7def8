"""Makes the repositories in a copy self-contained, so that none leads back to the host's.

In the copy of a linked worktree or a submodule, `.git` becomes a folder like any other.
"""

import os
import re
from collections.abc import Collection, Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from claude_box.changes.copying import index
from claude_box.changes.copying.edits import CopyEditor
from claude_box.errors import BoxError
from claude_box.host.git import gitconfig, gitindex, repoconfig
from claude_box.host.git.repository import common_folder, pointed_at
from claude_box.policy.layout import is_within
from claude_box.text import tilde

_SHARED = frozenset(
    {"objects", "refs", "packed-refs", "logs", "shallow", "config", "hooks", "info", "worktrees"}
    | {"branches", "remotes", "rr-cache", "common", "description", "lfs", "svn", "annex"}
)
"""What all worktrees use of the common folder. The rest is the main checkout's own."""
_MAIN_CHECKOUTS = (
    *("logs/HEAD", "info/sparse-checkout"),
    *(
        f"{top}/{name}"
        for top in ("refs", "logs/refs")
        for name in ("bisect", "worktree", "rewritten")
    ),
)
_SECTION = re.compile(rb"(?m)^(?=[ \t]*\[)")


class Layout(NamedTuple):
    """Where a workspace and its git folder are on the host."""

    source: str
    target: str
    """The workspace's path in the box."""
    git_folder: str | None = None
    """Set if it lies outside the workspace, and has been found to belong to it."""
    common: str | None = None

    @classmethod
    def of(cls, source: Path, target: str, git_folder: str | None) -> "Layout":
        common = git_folder and common_folder(git_folder)
        if common != git_folder and os.path.isdir(f"{common}/reftable"):
            raise BoxError(
                f"{tilde(source)} cannot be copied: it is a linked worktree with a reftable",
                "Launch in the main checkout, or without --copy.",
            )
        return cls(str(source), target, git_folder, common)

    def in_copy(self, host: str) -> str | None:
        """Returns the path from the copy's top that a host path is copied to."""
        for top, place in ((self.git_folder, ".git"), (self.common, ".git"), (self.source, "")):
            if top and is_within(host, top):
                return f"{place}{host[len(top) :]}".lstrip("/")
        return None

    def on_host(self, path: str) -> str:
        if not (self.common and is_within(path, ".git")):
            return f"{self.source}/{path}"
        rest = path.removeprefix(".git")
        is_shared = not rest or rest.split("/")[1] in _SHARED
        return f"{self.common if is_shared else self.git_folder}{rest}"

    def is_git(self, folder: str) -> bool:
        if self.common and is_within(folder, self.common):
            return True
        return "/.git/" in folder[len(self.source) :] + "/"

    def choose(self, folder: str, names: Collection[str]) -> Collection[str]:
        """Chooses what to copy from a folder that is git's own."""
        if folder == self.common != self.git_folder:
            return [name for name in names if name in _SHARED]
        if folder.endswith("/worktrees") and os.path.lexists(f"{folder}/../HEAD"):
            return [name for name in names if self._is_copied_worktree(f"{folder}/{name}")]
        # The process that holds a lock will never release the copy's.
        return [name for name in names if not (name.endswith(".lock") or name == "gc.pid")]

    def _is_copied_worktree(self, record: str) -> bool:
        dot_git = pointed_at(f"{record}/gitdir") or "/"
        return is_within(dot_git, self.source) or is_within(dot_git, self.target)


def detach(edits: CopyEditor, layout: Layout, dot_gits: Iterable[str]) -> None:
    """Makes the pointers in the copy lead within it. `dot_gits` are host paths of `.git` files."""
    if layout.git_folder != layout.common:
        record = f".git/worktrees/{os.path.basename(layout.git_folder or '')}"
        for unshared in _MAIN_CHECKOUTS:
            edits.remove(f".git/{unshared}")
        for name in ("commondir", "gitdir", "locked"):
            edits.remove(f"{record}/{name}")
        edits.move(record, ".git")
    if layout.git_folder:
        _replace_in_core(edits, ".git", rb"worktree|bare", b"")
    for dot_git in dot_gits:
        path, named = layout.in_copy(dot_git), pointed_at(dot_git, "gitdir: ")
        git_folder = named and layout.in_copy(named)
        if not path or not git_folder or edits.read(path) is None:
            continue
        relative = os.path.relpath(f"/{git_folder}", os.path.dirname(f"/{path}"))
        edits.rewrite(path, os.fsencode(f"gitdir: {relative}\n"))
        work_tree = os.path.relpath(os.path.dirname(f"/{path}"), f"/{git_folder}")
        setting = gitconfig.spelled({"core.worktree": work_tree}).partition(b"\n")[2]
        _replace_in_core(edits, git_folder, rb"worktree", setting)
        if edits.read(f"{git_folder}/commondir"):
            edits.rewrite(f"{git_folder}/commondir", b"../..\n")
            edits.write(f"{git_folder}/gitdir", os.fsencode(f"{layout.target}/{path}\n"))


def git_folders(edits: CopyEditor, folders: Collection[str]) -> Iterator[str]:
    """Yields the git folders in a `.git`, given all the folders that the copy has."""
    for path in folders:
        is_marked = "/.git/" in f"/{path}/" and os.path.lexists(f"{edits.top}/{path}/HEAD")
        if is_marked and (f"{path}/objects" in folders or edits.read(f"{path}/commondir")):
            yield path


def settings(edits: CopyEditor, git_folder: str) -> dict[str, str]:
    is_linked = edits.read(f"{git_folder}/commondir") is not None
    common = git_folder.rsplit("/", 2)[0] if is_linked else git_folder
    return dict(repoconfig.parse(edits.read(f"{common}/config") or b""))


def refresh_index(
    edits: CopyEditor, git_folder: str, twins: index.Twins, owner: index.Owner
) -> None:
    if content := edits.read(path := f"{git_folder}/index", gitindex.MOST_BYTES):
        is_sha256 = settings(edits, git_folder).get("extensions.objectformat") == "sha256"
        edits.rewrite(
            path, index.refreshed(content, twins, owner, "sha256" if is_sha256 else "sha1")
        )


def _replace_in_core(edits: CopyEditor, git_folder: str, keys: bytes, new: bytes) -> None:
    """Replaces the lines of a git folder's config that set these keys of its `core` section."""
    line = re.compile(rb"(?im)^[ \t]*(?:%b)[ \t]*(?:=.*)?\r?$\n?" % keys)
    for path in (f"{git_folder}/config", f"{git_folder}/config.worktree"):
        if config := edits.read(path):
            sections = (
                line.sub(lambda _: new, each)
                if each.lstrip().lower().startswith(b"[core]")
                else each
                for each in _SECTION.split(config)
            )
            edits.rewrite(path, b"".join(sections))
