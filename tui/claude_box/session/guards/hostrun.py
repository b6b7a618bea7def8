"""The files in a mount that the host's own tools obey: git, direnv, editors, Claude Code."""

import os
import re
import stat
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from claude_box.host import repoconfig
from claude_box.host.repository import common_folder, git_folder_of, is_git_folder
from claude_box.host.untrusted import names_in, read_start, real_path
from claude_box.policy.paths import routes
from claude_box.policy.plan import Mount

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
    "direnv script": "read it before `direnv allow`",
    "MCP server list": "check its commands before running Claude Code there outside a box",
    "Claude Code settings": "check its hooks and env before running Claude Code outside a box",
    "editor tasks": "check its commands before opening the folder in an editor",
}
"""What to check, for each kind."""

_FILES = {".envrc": "direnv script", ".mcp.json": "MCP server list"}
_TOOL_FOLDERS = {
    ".claude": ("Claude Code settings", r"settings.*\.json|hooks"),
    ".vscode": ("editor tasks", r"(tasks|launch|settings|mcp)\.json"),
    ".zed": ("editor tasks", r"(tasks|debug|settings)\.json"),
}
# What git, gh and editors write in everyday use, and none of which names a program.
_INERT_SETTING = (
    r"branch\..*\.(merge|rebase|description|(vscode|gh)-merge-base|github-pr-[a-z-]+)"
    r"|remote\..*\.(fetch|tagopt|prune|gh-resolved)|lfs\.(repositoryformatversion|.*\.access)"
    r"|user\.(name|email)|pull\.(rebase|ff)|push\.default|submodule\..*\.active"
)
_LOCATION_SETTING = r"branch\..*\.(push)?remote|(remote|submodule)\..*\.(push)?url"
_MOST_BYTES = 1 << 20
_DEEPEST_SUBMODULE = 16


class HostRun(NamedTuple):
    path: str
    """On the host, as the tool spells it: it may be a symlink, or not exist."""
    kind: str
    anchor: str
    """A `write` rule that matches here or deeper lifts its protection."""


def inventory(mounts: Sequence[Mount], landmarks: Iterable[str], home: str) -> dict[str, HostRun]:
    """All that the walk's landmarks lead to within the mounts, by path."""
    user = repoconfig.read_config(repoconfig.user_files(home), home)
    found = [HostRun(path, GIT_CONFIG, path) for path in user.files]
    work_trees: dict[str, list[str]] = {}
    for path in landmarks:
        folder, name = os.path.split(path)
        if name in _FILES:
            found.append(HostRun(path, _FILES[name], path))
        elif name in _TOOL_FOLDERS:
            kind, names = _TOOL_FOLDERS[name]
            chosen = (each for each in names_in(path) if re.fullmatch(names, each))
            found += [HostRun(f"{path}/{each}", kind, path) for each in chosen]
        elif name == "HEAD":
            if is_git_folder(folder):
                work_trees.setdefault(folder, [folder])
        else:
            if os.path.islink(path) or not os.path.isdir(path):
                found.append(HostRun(path, GIT_POINTER, path))
            if git_folder := git_folder_of(folder):
                work_trees.setdefault(git_folder, []).append(folder)
    heads = {*work_trees, *map(common_folder, work_trees)}
    git_folders = {each for folder in heads for each in _family(mounts, folder)}
    for git_folder in sorted(git_folders | work_trees.keys()):
        found += _in_repository(git_folder, work_trees.get(git_folder, []), user, home)
    found += [link for each in found for link in _linked_scripts(each)]
    return {each.path: each for each in reversed(found) if _in_mounts(mounts, each.path)}


def _in_mounts(mounts: Sequence[Mount], path: str) -> bool:
    real = real_path(path)
    return real is not None and bool(routes(mounts, real) or routes(mounts, path))


def _family(mounts: Sequence[Mount], git_folder: str, depth: int = 0) -> Iterator[str]:
    """A git folder, with those of its linked worktrees and submodules, checked out or not."""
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
        yield from _family(mounts, f"{git_folder}/{child}", depth + 1)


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
    """A hook that is a symlink runs a file that the folder's guard does not cover."""
    if item.kind == GIT_HOOKS:
        for name in names_in(item.path):
            if os.path.islink(path := f"{item.path}/{name}"):
                yield HostRun(path, _HOOK, item.anchor)


def helper_folders(item: HostRun) -> list[str]:
    """Hooks run what is in `pre-commit.d` or husky's `_`, and git often ignores those."""
    names = names_in(item.path) if item.kind == GIT_HOOKS else []
    paths = (f"{item.path}/{name}" for name in names if name not in (".git", "__pycache__"))
    return list(filter(os.path.isdir, paths))


def fingerprints(items: Iterable[HostRun]) -> dict[str, tuple[HostRun, object]]:
    """What the host would run, for each file that exists. A folder is the files in it."""
    prints: dict[str, tuple[HostRun, object]] = {}
    for item in items:
        if item.kind == REPOSITORY:
            if os.path.lexists(f"{item.path}/HEAD"):
                prints[item.path] = (item, None)
            continue
        paths = [item.path]
        if item.kind != GIT_POINTER and os.path.isdir(item.path):
            if not os.access(item.path, os.R_OK):  # git still runs a hook that is in it.
                prints[item.path] = (item, "unlisted")
            paths = [
                f"{folder}/{name}"
                for folder in (item.path, *helper_folders(item))
                for name in names_in(folder)
                if not name.endswith(".sample")
            ]
        for path in paths:
            if fingerprint := _fingerprint(path, item.kind):
                prints.setdefault(path, (item, fingerprint))
    return prints


def _fingerprint(path: str, kind: str) -> object:
    real = real_path(path) or path
    try:
        status = os.stat(real)
    except (OSError, ValueError):
        return real if os.path.islink(path) else None
    if not stat.S_ISREG(status.st_mode):
        return real if os.path.islink(path) else None
    content = read_start(real, _MOST_BYTES) if status.st_size <= _MOST_BYTES else None
    if content is None:
        return (real, status.st_ino, status.st_ctime_ns)
    if kind == GIT_CONFIG:
        return tuple(each for each in repoconfig.parse(content) if not _is_inert(*each))
    import hashlib

    return (real != path and real, status.st_mode & stat.S_IXUSR, hashlib.sha256(content).digest())


def _is_inert(key: str, value: str) -> bool:
    if re.fullmatch(_LOCATION_SETTING, key):
        return "::" not in value  # `ext::` and its like run a program.
    return re.fullmatch(_INERT_SETTING, key) is not None
