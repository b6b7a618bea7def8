"""Works out the steps that merge a copy's changes, three ways, into the user's folder.

The copy is hostile input. Only recorded content is read from it, and nothing of its `.git`.
"""

import stat
from collections.abc import Callable, Iterator, Sequence

from claude_box.changes import live, steps
from claude_box.changes.git import LARGEST_TEXT, Git
from claude_box.changes.snapshots import trees
from claude_box.changes.snapshots.capture import LARGEST_FILE
from claude_box.changes.snapshots.objects import Objects
from claude_box.changes.snapshots.roots import Root
from claude_box.changes.snapshots.trees import Change, Entry


def between(
    objects: Objects, root: Root, base: bytes, copy: bytes, is_chosen: Callable[[str], bool]
) -> list[Change]:
    """Returns the copy's recorded changes to files, from the `base` that was last applied."""
    changes = [c for c in trees.compare(objects, base, copy) if root.git_folder(c.path) is None]
    # A folder that is deleted with its dependencies is deleted as far as it is recorded.
    unrecorded = {change.path for change in changes if change.omission and change.new}
    recorded = [change for change in steps.without(changes, unrecorded) if not change.omission]
    return steps.selected(recorded, is_chosen)


def fit(objects: Objects, git: Git, top: int, changes: Sequence[Change]) -> steps.Fit:
    wanted = {change.path: _without_privileges(change) for change in changes}
    for old_path, ours, renamed in list(_renamed_and_edited(objects, git, top, wanted)):
        wanted |= {old_path: Change(old_path, ours, None), renamed.path: renamed}

    def resolve(change: Change, ours: Entry | None) -> Change | str:
        path, base, theirs = change
        if ours is None:
            return "you deleted it, and the session changed it"
        if theirs is None:
            return "you changed it, and the session deleted it"
        if not (ours.is_file and theirs.is_file):
            return "you and the session made different things of it"
        merged = _merged(objects, git, top, Change(path, base, ours), theirs)
        return merged if isinstance(merged, str) else Change(path, ours, merged)

    return steps.fit(top, wanted.values(), resolve)


def _renamed_and_edited(
    objects: Objects, git: Git, top: int, wanted: dict[str, Change]
) -> Iterator[tuple[str, Entry, Change]]:
    """Carries the user's edits of a file over to the name that the session gave it.

    Yields the old path, what the user has there, and the change that makes the merged file.
    """
    added = [c for c in wanted.values() if not c.old and c.new and c.new.is_file]
    deleted = [c for c in wanted.values() if not c.new and c.old and c.old.is_file]
    edited = {
        change.path: now
        for change in (deleted if added else ())
        if (now := live.entry(top, change.path)) and now.is_file and now != change.old
    }
    for old, new in git.renames([*deleted, *added]).items() if edited else ():
        if old in edited and (theirs := wanted[new].new):
            users = Change(old, wanted[old].old, edited[old])
            if isinstance(merged := _merged(objects, git, top, users, theirs), Entry):
                yield old, edited[old], Change(new, None, merged)


def _merged(objects: Objects, git: Git, top: int, users: Change, theirs: Entry) -> Entry | str:
    """Merges the user's change of a file with the session's version, or says why it cannot."""
    path, base, ours = users
    assert ours is not None
    if ours.size > LARGEST_FILE:
        return "you and the session both changed it, and it is too large to merge"
    if objects.add(mine := live.content(top, path)) != ours.id:  # An undo will need it.
        return "it is being changed right now"
    mode = theirs.mode if base and base.mode == ours.mode else ours.mode
    if ours.id == theirs.id:
        return ours._replace(mode=mode)
    if not (base and base.is_file):
        return "you and the session made different files of that name"
    if base.id in (ours.id, theirs.id):  # One side changed only the mode, or the name.
        return (theirs if base.id == ours.id else ours)._replace(mode=mode)
    if max(base.size, ours.size, theirs.size) > LARGEST_TEXT:
        return "you and the session both changed it, and it is too large to merge"
    merged = git.merge(objects.read(base.id), mine, objects.read(theirs.id))
    if merged is None:
        return "your changes and the session's overlap"
    return Entry(mode, len(merged), objects.add(merged))


def _without_privileges(change: Change) -> Change:
    if change.new and change.new.is_file:
        mode = change.new.mode & ~(stat.S_ISUID | stat.S_ISGID)
        return change._replace(new=change.new._replace(mode=mode))
    return change
