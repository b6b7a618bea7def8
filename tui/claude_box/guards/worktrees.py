"""Gives a linked worktree or a submodule its git folder, which lies outside the mount.

A box can write the `.git` file that names that folder. So the folder is mounted only if it
names the mount in return, which takes a write outside the mount.
"""

import os
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from claude_box.host.git.elsewhere import typed
from claude_box.host.git.repository import common_folder, is_git_folder, pointed_at, settings_of
from claude_box.host.untrusted import names_in, real_path
from claude_box.policy.layout import Bind, File, Grant, is_within
from claude_box.policy.mounts import Mount, mount_of, routes
from claude_box.text import tilde


class GitFolders(NamedTuple):
    mounts: tuple[Mount, ...]
    """Each at its host path, where git's own pointers expect it."""
    grants: tuple[Grant, ...]
    notes: tuple[str, ...]


def git_folders(mounts: tuple[Mount, ...]) -> GitFolders:
    added: list[Mount] = []
    grants, notes = [], []
    for mount in mounts:
        git_folder = pointed_at(f"{mount.tree}/.git", "gitdir: ")
        if git_folder is None or routes((*mounts, *added), git_folder):
            continue
        common = common_folder(git_folder)
        if problem := _problem(str(mount.tree), git_folder, common, (*mounts, *added)):
            notes.append(
                f"git will not work in {mount.target}: its .git file names {tilde(git_folder)}, "
                f"which is not mounted because {problem}" + _remedy(git_folder, common)
            )
            continue
        added.append(Mount(Path(common), common, mount.writable))
        mode = "writable but for its hooks and config" if mount.writable else "read-only"
        grants.append(
            Grant(
                "git-folder",
                f"{tilde(common)}, the git folder of {mount.target}: {mode}",
                (Bind(Path(common), common, mount.writable),),
            )
        )
    return GitFolders(tuple(added), tuple(grants), tuple(notes))


def _remedy(git_folder: str, common: str) -> str:
    if not is_git_folder(git_folder):
        return "; if the repository has moved, run `git worktree repair` in its main checkout"
    return f"; if you set that up, add `--layout host --rw {typed(common)}`"


def _problem(root: str, git_folder: str, common: str, mounts: tuple[Mount, ...]) -> str | None:
    if not is_git_folder(git_folder) or not is_git_folder(common):
        return "it is not a git folder"
    if common == git_folder:
        work_tree = settings_of(git_folder).get("core.worktree")
        points_back = work_tree and real_path(os.path.join(git_folder, work_tree)) == root
    else:
        in_place = os.path.dirname(git_folder) == f"{common}/worktrees"
        points_back = in_place and pointed_at(f"{git_folder}/gitdir") == f"{root}/.git"
    if not points_back:
        return "it does not name this folder as its work tree"
    if os.stat(common).st_uid != os.stat(root).st_uid:
        return "it has another owner"
    if any(is_within(str(mount.tree), common) for mount in mounts):
        return "it holds a mounted folder"
    if mount_of(mounts, common):
        return "a mount has taken its path in the box"
    return None


def absent_worktrees(mounts: tuple[Mount, ...], git_folders: Iterable[str]) -> Grant:
    """An empty `.git` for each worktree that the box lacks, or its git would prune the record."""
    markers = []
    for folder in git_folders:
        for name in names_in(f"{folder}/worktrees"):
            record = f"{folder}/worktrees/{name}"
            dot_git = pointed_at(f"{record}/gitdir")
            if not dot_git or routes(mounts, dot_git) or mount_of(mounts, dot_git):
                continue
            if dot_git.endswith("/.git") and pointed_at(dot_git, "gitdir: ") == record:
                markers.append(File(dot_git, b""))
    return Grant("other-worktrees", placements=tuple(markers))
