"""Says whether so many files are gone that the user should know.

These do not count: git's own files, a file that was only moved, and one that git took away for a
checkout, a reset or a merge. One that git ignores counts only at the end of a turn, since a build
deletes such files and then makes them again.
"""

import contextlib
import functools
import os
import re
from collections.abc import Callable

from pathspec import GitIgnoreSpec

from claude_box.changes.losses.interval import Interval
from claude_box.changes.snapshots import trees
from claude_box.changes.snapshots.objects import Objects
from claude_box.changes.snapshots.roots import Root
from claude_box.host.git.gitindex import staged_paths
from claude_box.host.git.repository import Tracking
from claude_box.policy.paths import ancestors

MANY = 50
FEWEST = 10
"""From this number on, half of a root's files are many too."""

_MOVE_OF_HEAD = re.compile(rb"\t(?!commit)")
"""In a reflog, the message follows a tab."""


def mass_deletion(interval: Interval, number: int, *, with_ignored: bool) -> list[str]:
    """Returns the files that one root has lost if they are many, and otherwise none."""
    objects, root, old = interval.objects, interval.roots[number], interval.old[number]
    every = trees.compare(objects, old, interval.new[number])
    changes = [change for change in every if root.git_folder(change.path) is None]
    arrived = {new.id for _, old_entry, new in changes if new and not old_entry}
    gone = [
        path
        for path, before, after in changes
        if before and before.is_file and not after and before.id not in arrived
    ]
    if len(gone) < FEWEST:
        return []
    counts = _judge(interval, with_ignored)
    gone = [path for path in gone if counts(f"{root.tree}/{path}")]
    is_half = len(gone) >= FEWEST and 2 * len(gone) >= _count(objects, root, old)
    return gone if len(gone) >= MANY or is_half else []


def _judge(interval: Interval, with_ignored: bool) -> Callable[[str], bool]:
    """Returns a test of whether a deleted host path counts."""
    tracking = Tracking()

    @functools.cache
    def staged(git_folder: str) -> list[set[str]]:
        states = (interval.old, interval.new)
        return [staged_paths(interval.read(state, f"{git_folder}/index")) for state in states]

    @functools.cache
    def has_checked_out(git_folder: str) -> bool:
        old, new = (interval.read(s, f"{git_folder}/logs/HEAD") for s in interval[2:])
        return _MOVE_OF_HEAD.search(new.removeprefix(old)) is not None

    @functools.cache
    def rules(folder: str) -> GitIgnoreSpec:
        text = interval.read(interval.old, f"{folder}/.gitignore").decode("utf-8-sig", "replace")
        with contextlib.suppress(ValueError):
            return GitIgnoreSpec.from_lines(text.splitlines())
        return GitIgnoreSpec.from_lines([])

    def is_ignored(host: str) -> bool:
        for folder in reversed(list(ancestors(os.path.dirname(host)))):
            verdict = rules(folder).check_file(host[len(folder) + 1 :]).include
            if verdict is not None:
                return verdict
        return False

    def counts(host: str) -> bool:
        if repository := tracking.repository(os.path.dirname(host)):
            before, after = staged(repository.git_folder)
            if (name := repository.relative(host)) in before:
                return name in after or not has_checked_out(repository.git_folder)
        return with_ignored or not is_ignored(host)

    return counts


def _count(objects: Objects, root: Root, tree: bytes) -> int:
    files = (change for change in trees.compare(objects, None, tree) if change.new)
    return sum(1 for path, _, new in files if new and new.is_file and root.git_folder(path) is None)
