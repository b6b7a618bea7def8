"""Lists the files in the mounts that the host's tools load: git, direnv, editors and agents."""

import os
import re
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from claude_box.host.git import repoconfig
from claude_box.host.git.repository import common_folder, git_folder_of, is_git_folder
from claude_box.host.untrusted import names_in, real_path
from claude_box.policy import tool_files
from claude_box.policy.mounts import Mount, routes
from claude_box.policy.tool_files import TOOL_FILES, Guarding

GIT_CONFIG = "git config"
GIT_HOOKS = "git hooks"
GIT_POINTER = "git pointer"
REPOSITORY = "git repository"
_HOOK = "git hook"

ADVICE = {
    GIT_CONFIG: "read it with `cat` before running git there, since many settings name programs",
    GIT_HOOKS: "read it before running git there",
    _HOOK: "read it before running git there",
    GIT_POINTER: "check the hooks and config of the folder that it names before running git there",
    REPOSITORY: "read its config and hooks before running git there, or in a repository around it",
    **{kind.name: kind.advice for kind in tool_files.KINDS},
}
"""What an alert tells the user to check, for each kind of file."""

_DEEPEST_SUBMODULE = 16


class HostRun(NamedTuple):
    """A file or folder that a tool on the host runs or takes settings from."""

    path: str
    """The host path as the tool spells it. It may be a symlink, or not exist."""
    kind: str
    anchor: str
    """A `write` rule that matches here or deeper lifts its protection."""


def inventory(mounts: Sequence[Mount], landmarks: Iterable[str], home: str) -> dict[str, HostRun]:
    """Return, by path, the files that are made read-only unless git tracks them."""
    user = repoconfig.read_config(repoconfig.user_files(home), home)
    found = [HostRun(path, GIT_CONFIG, path) for path in user.files]
    work_trees: dict[str, list[str]] = {}
    for path in landmarks:
        folder, name = os.path.split(path)
        if name in TOOL_FILES:
            found += _tool_files(path, Guarding.PROTECT)
        elif name == "HEAD":
            if is_git_folder(folder):
                work_trees.setdefault(folder, [folder])
        else:
            if os.path.islink(path) or not os.path.isdir(path):
                found.append(HostRun(path, GIT_POINTER, path))
            if git_folder := git_folder_of(folder):
                work_trees.setdefault(git_folder, []).append(folder)
    heads = {*work_trees, *map(common_folder, work_trees)}
    git_folders = {each for folder in heads for each in _git_folders(mounts, folder)}
    for git_folder in sorted(git_folders | work_trees.keys()):
        found += _in_repository(git_folder, work_trees.get(git_folder, []), user, home)
    found += [link for each in found for link in _linked_scripts(each)]
    return {each.path: each for each in reversed(found) if _in_mounts(mounts, each.path)}


def alert_only(mounts: Sequence[Mount], landmarks: Iterable[str]) -> list[HostRun]:
    """Return the files that stay writable, and raise an alert when they change."""
    found = (each for path in landmarks for each in _tool_files(path, Guarding.ALERT))
    return [each for each in found if _in_mounts(mounts, each.path)]


def _tool_files(landmark: str, guarding: Guarding) -> Iterator[HostRun]:
    """Apply a landmark's rows of the table. The first row that matches an entry decides."""
    folder, name = os.path.split(landmark)
    decided = set()
    for row in TOOL_FILES.get(name, ()):
        parent = folder if row.beside else landmark
        paths = [landmark]
        if row.entries:
            matches = re.compile(row.entries, re.DOTALL).fullmatch
            paths = [f"{parent}/{each}" for each in filter(matches, names_in(parent))]
        for path in paths:
            if path not in decided and row.guarding is guarding:
                yield HostRun(path, row.kind.name, path if row.beside else landmark)
            decided.add(path)


def _in_mounts(mounts: Sequence[Mount], path: str) -> bool:
    real = real_path(path)
    return real is not None and bool(routes(mounts, real) or routes(mounts, path))


def _git_folders(mounts: Sequence[Mount], git_folder: str, depth: int = 0) -> Iterator[str]:
    """Yield a git folder and those of its linked worktrees and submodules, checked out or not."""
    if depth > _DEEPEST_SUBMODULE or os.path.islink(git_folder) or not routes(mounts, git_folder):
        return
    if depth and not os.path.lexists(f"{git_folder}/HEAD"):  # A submodule's name can hold slashes.
        children = names_in(git_folder)
    else:
        yield git_folder
        children = [
            f"{group}/{name}"
            for group in ("modules", "worktrees")
            if not os.path.islink(f"{git_folder}/{group}")
            for name in names_in(f"{git_folder}/{group}")
        ]
    for child in children:
        yield from _git_folders(mounts, f"{git_folder}/{child}", depth + 1)


def _in_repository(
    git_folder: str, work_trees: list[str], user: repoconfig.Config, home: str
) -> Iterator[HostRun]:
    common = common_folder(git_folder)
    own = [f"{common}/config", f"{git_folder}/config.worktree"]
    config = repoconfig.read_config(own, home)
    yield HostRun(git_folder, REPOSITORY, git_folder)
    yield HostRun(f"{common}/hooks", GIT_HOOKS, common)
    for name in ("commondir", "gitdir"):
        yield HostRun(f"{git_folder}/{name}", GIT_POINTER, git_folder)
    for path in config.files:
        yield HostRun(path, GIT_CONFIG, os.path.dirname(path) if path in own else path)
    # An empty value turns hooks off.
    for value in filter(None, (*user.values("core.hookspath"), *config.values("core.hookspath"))):
        for work_tree in work_trees or [git_folder]:
            path = os.path.normpath(repoconfig.as_path(value, work_tree, home))
            yield HostRun(path, GIT_HOOKS, path)
            if path.endswith("/.husky/_"):  # Each of husky's hooks runs the script above it.
                yield HostRun(path[:-2], GIT_HOOKS, path[:-2])


def _linked_scripts(item: HostRun) -> Iterator[HostRun]:
    """Yield the hooks that are symlinks, since the folder's guard does not cover their targets."""
    if item.kind == GIT_HOOKS:
        for name in names_in(item.path):
            if os.path.islink(path := f"{item.path}/{name}"):
                yield HostRun(path, _HOOK, item.anchor)
