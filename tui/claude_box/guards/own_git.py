"""Chooses the git configs and hooks folders of which a box gets a writable copy of its own.

The host's stay guarded. The copy is what the guard shows in their place.
"""

import os
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from claude_box.guards.guard import Guard
from claude_box.guards.hostrun import GIT_HOOKS, HostRun
from claude_box.host.git.repoconfig import MOST_BYTES
from claude_box.host.git.repository import is_git_folder, is_own_config
from claude_box.policy.layout import Grant, is_within
from claude_box.policy.mounts import mount_of
from claude_box.policy.paths import PathPolicy, Why
from claude_box.policy.profile import Access

MOST_HOOKS, MOST_HOOK_BYTES = 1000, 64 << 20
"""A hooks folder with more files or bytes than this stays read-only."""


class OwnGit(NamedTuple):
    configs: tuple[Guard, ...] = ()
    hooks: tuple[Guard, ...] = ()

    def has_hooks(self, host: str) -> bool:
        return any(str(guard.host_path) == host for guard in self.hooks)

    @property
    def grant(self) -> Grant:
        if not (self.configs or self.hooks):
            return Grant("own-git")
        return Grant(
            "own-git",
            "copies of git's config and hooks; only upstreams and new remotes come back",
            briefing=(
                "git's config and hooks are this session's own copies: change them with `git "
                "config`, `git remote` or a hook installer. Only upstreams, and new remotes with "
                "an https or ssh URL, reach the user's config afterwards. Tell the user of any "
                "other setting or hook that they need."
            ),
        )


def choose(policy: PathPolicy, guards: Sequence[Guard], host_run: Iterable[HostRun]) -> OwnGit:
    """Take what only a built-in protection keeps from the box, and no rule of the user's."""
    unprotected = policy._replace(protections={})
    generated = {item.path for item in host_run if item.kind == GIT_HOOKS and _is_generated(item)}
    configs, hooks = [], []
    for guard in guards:
        host, mount = str(guard.host_path), mount_of(policy.mounts, guard.path)
        if guard.rule not in (Why.HOST_RUNS, Why.SECRET) or mount is None:
            continue
        is_hooks = guard.is_folder and host in generated
        if not (is_hooks or (not guard.is_folder and is_own_config(host))):
            continue
        if unprotected.ruling(mount, host, guard.is_folder).access is not Access.WRITE:
            continue
        if not is_hooks:
            configs += [guard] if _fits([host], 1, MOST_BYTES) else []
        elif not any(each != guard and is_within(each.path, guard.path) for each in guards):
            hooks += [guard] if hooks_fit(guard.host_path) else []
    return OwnGit(tuple(configs), tuple(hooks))


def files_in(folder: Path) -> Iterator[str]:
    """Yield all that is below a folder, parents first, and follow no symlink."""
    for parent, folders, files in os.walk(folder):
        yield from (f"{parent}/{name}" for name in (*folders, *files))


def hooks_fit(folder: Path) -> bool:
    return _fits(files_in(folder), MOST_HOOKS, MOST_HOOK_BYTES)


def _is_generated(item: HostRun) -> bool:
    """Whether installers fill this folder. In any other, a copy would swallow the agent's work."""
    parent, name = os.path.split(item.path)
    return item.path.endswith("/.husky/_") or (name == "hooks" and is_git_folder(parent))


def _fits(paths: Iterable[str], most: int, most_bytes: int) -> bool:
    for count, path in enumerate(paths, 1):
        try:
            most_bytes -= os.lstat(path).st_size
        except OSError:
            return False
        is_readable = os.path.islink(path) or os.access(path, os.R_OK)
        if count > most or most_bytes < 0 or not is_readable:
            return False
    return True
