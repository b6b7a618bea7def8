"""Works out the steps that merge a copy's changes, three ways, into the user's folder.

The copy is hostile input. Only recorded content is read from it, and nothing of its `.git`.
"""

import stat
from collections.abc import Callable, Sequence

from claude_box.changes import live, steps
from claude_box.changes.git import LARGEST_TEXT, Git
from claude_box.changes.snapshots import trees
from claude_box.changes.snapshots.objects import Objects
from claude_box.changes.snapshots.roots import Root
from claude_box.changes.snapshots.trees import Change, Entry


def between(
    objects: Objects, root: Root, base: bytes, copy: bytes, is_chosen: Callable[[str], bool]
) -> list[Change]:
    """Returns the copy's changes to files, from the `base` that was last applied."""
    changes = [
        change
        for change in trees.compare(objects, base, copy)
        if not change.omission and root.git_folder(change.path) is None
    ]
    return steps.selected(changes, is_chosen)


def fit(objects: Objects, git: Git, top: int, changes: Sequence[Change]) -> steps.Fit:
    def resolve(change: Change, ours: Entry | None) -> Change | str:
        path, base, theirs = change
        if ours is None:
            return "you deleted it, and the session changed it"
        if theirs is None:
            return "you changed it, and the session deleted it"
        if not (ours.is_file and theirs.is_file):
            return "you and the session made different things of it"
        if ours.size > LARGEST_TEXT:
            return "you and the session both changed it, and it is too large to merge"
        mine = live.content(top, path)
        merged = _merged(objects, git, base, mine, theirs)
        if merged is None:
            return "your changes and the session's overlap"
        mode = theirs.mode if base and base.mode == ours.mode else ours.mode
        objects.add(mine)
        return Change(path, ours, Entry(mode, len(merged), objects.add(merged)))

    return steps.fit(top, [_without_privileges(change) for change in changes], resolve)


def _merged(
    objects: Objects, git: Git, base: Entry | None, ours: bytes, theirs: Entry
) -> bytes | None:
    other = objects.read(theirs.id)
    if other == ours:
        return ours
    if not (base and base.is_file):
        return None
    original = objects.read(base.id)
    if original in (ours, other):  # One side changed only the mode.
        return other if original == ours else ours
    return git.merge(original, ours, other)


def _without_privileges(change: Change) -> Change:
    if change.new and change.new.is_file:
        mode = change.new.mode & ~(stat.S_ISUID | stat.S_ISGID)
        return change._replace(new=change.new._replace(mode=mode))
    return change
