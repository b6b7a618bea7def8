"""Works out the steps that take one root back to an earlier tree.

git's own state is restored as files, with three rules that keep a repository whole:

- An object is never deleted from a repository that remains, since later commits may need it.
- Every object of the earlier state comes back if it is missing, even if a later `git gc` took it.
- Two indexes are the same if they stage the same content. `git status` rewrites the file.
"""

import os
from collections.abc import Callable, Iterator, Sequence

from claude_box.changes import live, steps
from claude_box.changes.snapshots import trees
from claude_box.changes.snapshots.objects import Objects
from claude_box.changes.snapshots.roots import Root
from claude_box.changes.snapshots.trees import Change, Entry
from claude_box.host.git.gitindex import staged_content


def between(
    objects: Objects,
    root: Root,
    top: int,
    expected: bytes,
    earlier: bytes,
    is_chosen: Callable[[str], bool],
) -> list[Change]:
    """Returns the changes that lead from the `expected` tree to the `earlier` one."""
    every = [
        change
        for change in trees.compare(objects, expected, earlier)
        if not (change.new and change.new.omission) and not _is_refresh(objects, root, change)
    ]
    chosen = [each for each in steps.selected(every, is_chosen) if each.new or not each.omission]
    wanted = {change.path: change for change in _sparing_objects(root, chosen)}
    for folder in {root.git_folder(path) for path in wanted}:
        if folder is not None:
            missing = _missing_objects(objects, root, top, earlier, folder)
            wanted |= {change.path: change for change in missing}
    return sorted(wanted.values(), key=lambda change: change.path.split("/"))


def reversal(
    objects: Objects, root: Root, taken: bytes, is_chosen: Callable[[str], bool]
) -> list[Change]:
    """Returns the changes that take back a stored list of steps."""
    changes = [step.reversed() for step in trees.read_changes(objects, taken)]
    return _sparing_objects(root, steps.selected(changes, is_chosen))


def fit(objects: Objects, root: Root, top: int, changes: Sequence[Change], since: str) -> steps.Fit:
    """`since` says after what a path must not have changed, such as "the session ended"."""

    def resolve(change: Change, now: Entry | None) -> Change | str:
        if change.omission:
            is_free = now is None
            return change._replace(old=None) if is_free else "what is there now is not recorded"
        if _is_index(root, change.path) and now and now.is_file:
            content = live.content(top, change.path)
            if any(_stages_the_same(objects, side, content) for side in (change.old, change.new)):
                objects.add(content)
                return change._replace(old=now)
        return f"it has changed since {since}"

    return steps.fit(top, changes, resolve)


def _missing_objects(
    objects: Objects, root: Root, top: int, earlier: bytes, folder: str
) -> Iterator[Change]:
    tree = trees.subtree(trees.find(objects, earlier, [folder])[folder]) if folder else earlier
    for change in trees.compare(objects, None, tree, folder):
        is_object = root.holds_git_objects(change.path) and not change.omission
        if is_object and live.entry(top, change.path, hashed=False) is None:
            yield change


def _sparing_objects(root: Root, changes: Sequence[Change]) -> list[Change]:
    """Drops each deletion of an object, unless its repository's HEAD is deleted too."""
    deleted = {change.path for change in changes if change.new is None}
    return [
        change
        for change in changes
        if change.new
        or not root.holds_git_objects(change.path)
        or trees.join(root.git_folder(change.path) or "", "HEAD") in deleted
    ]


def _is_index(root: Root, path: str) -> bool:
    return os.path.basename(root.in_git_folder(path) or "") == "index"


def _is_refresh(objects: Objects, root: Root, change: Change) -> bool:
    if not (_is_index(root, change.path) and change.new and change.new.is_file):
        return False
    return _stages_the_same(objects, change.old, objects.read(change.new.id))


def _stages_the_same(objects: Objects, index: Entry | None, content: bytes) -> bool:
    if not (index and index.is_file):
        return False
    staged = staged_content(content)
    return staged is not None and staged == staged_content(objects.read(index.id))
