"""Turns the paths that a user names into paths in the box."""

import os
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from claude_box.changes.snapshots.roots import Root
from claude_box.errors import UsageError
from claude_box.policy.layout import is_within
from claude_box.policy.plan import WORKSPACE


class Selection(NamedTuple):
    paths: tuple[str, ...] = ()
    """In the box. With none, everything is selected."""

    def covers(self, root: Root, path: str) -> bool:
        """Naming a folder does not select git's own state below it. Naming `.git` does."""
        if not self.paths:
            return True
        git_folder = root.git_folder(path)
        least = "/" if git_folder is None else f"{root.target}/{git_folder}".rstrip("/")
        in_box = f"{root.target}/{path}"
        return any(is_within(in_box, each) and is_within(each, least) for each in self.paths)

    def names(self, root: Root, path: str) -> bool:
        return f"{root.target}/{path}" in self.paths


def select(roots: Sequence[Root], given: Iterable[str], cwd: str) -> Selection:
    """Takes paths on the host or in the box. Outside the mounts, `cwd` stands for the workspace."""
    return Selection(tuple(each for path in given for each in _in_box(roots, path, cwd)))


def _in_box(roots: Sequence[Root], given: str, cwd: str) -> list[str]:
    folder, name = os.path.split(os.path.normpath(os.path.join(cwd, given)))
    on_host = os.path.join(os.path.realpath(folder), name)
    if found := _from_host(roots, on_host):
        return found
    has_workspace = any(is_within(root.target, WORKSPACE) for root in roots)
    in_box = os.path.normpath(os.path.join(WORKSPACE if has_workspace else roots[0].target, given))
    if any(is_within(in_box, r.target) or is_within(r.target, in_box) for r in roots):
        return [in_box]
    if found := _from_host(roots, os.path.realpath(on_host)):  # A link to a mount.
        return found
    raise UsageError(f"{given} is not in a folder that the session could write")


def _from_host(roots: Sequence[Root], host: str) -> list[str]:
    """Translates a host path that is in a root, or that holds some."""
    work_trees = [root for root in roots if not root.is_git_folder]
    return [
        *(r.target + host[len(str(r.source)) :] for r in roots if is_within(host, str(r.source))),
        *(r.target for r in work_trees if is_within(str(r.source.parent), host)),
    ]
