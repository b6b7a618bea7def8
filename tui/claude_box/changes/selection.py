"""Turns the paths that a user names into paths in the box."""

import os
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from claude_box.changes.snapshots.roots import Root
from claude_box.errors import UsageError
from claude_box.policy.layout import is_within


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
    return Selection(tuple(_in_box(roots, path, cwd) for path in given))


def _in_box(roots: Sequence[Root], given: str, cwd: str) -> str:
    folder, name = os.path.split(os.path.normpath(os.path.join(cwd, given)))
    on_host = os.path.join(os.path.realpath(folder), name)
    for root in roots:
        if is_within(on_host, str(root.source)):
            return root.target + on_host[len(str(root.source)) :]
    in_box = os.path.normpath(os.path.join(roots[0].target, given))
    if any(is_within(in_box, root.target) for root in roots):
        return in_box
    raise UsageError(f"{given} is not in a folder that the session could write")
