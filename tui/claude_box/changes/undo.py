"""Works out the steps that take one root back to an earlier tree.

git's own state is restored as files, with these rules that keep a repository whole:

- An object is never deleted from a repository that remains, since later commits may need it.
- Every object of the earlier state comes back if it is missing, even if a later `git gc` took it.
- Two indexes are the same if they stage the same content. `git status` rewrites the file.
- A ref is the same if it has the same value, whether or not `git gc` has packed it.
- If HEAD or its branch has moved since, both stay, and so does the index.
- A repository that the session made goes whole or, if it has later work in it, stays whole.
- A reflog or other bookkeeping that git has written since stays, and is no conflict.
"""

import os
import re
from collections.abc import Callable, Container, Iterable, Iterator, Sequence

from claude_box.changes import live, steps
from claude_box.changes.packed_refs import Repacked
from claude_box.changes.snapshots import trees
from claude_box.changes.snapshots.objects import Objects
from claude_box.changes.snapshots.roots import Root
from claude_box.changes.snapshots.trees import Change, Entry
from claude_box.host.git.gitindex import staged_content
from claude_box.policy.layout import is_within

_BOOKKEEPING = re.compile(
    r"(?:.*/)?(?:logs/(?:HEAD|refs/(?!stash\Z).*)|COMMIT_EDITMSG|ORIG_HEAD"
    r"|info/refs|objects/info/(?:packs|commit-graph))"
)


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
    return with_objects(objects, root, top, earlier, _sparing_objects(root, chosen))


def with_objects(
    objects: Objects, root: Root, top: int, tree: bytes, changes: Sequence[Change]
) -> list[Change]:
    """Adds the tree's objects that are missing from a repository which is changed and remains."""
    deleted = {change.path for change in changes if change.new is None}
    missing = (
        change
        for folder in {root.git_folder(change.path) for change in changes}
        if folder is not None and trees.join(folder, "HEAD") not in deleted
        for change in _missing_objects(objects, root, top, tree, folder)
    )
    return steps.in_order([*changes, *missing])


def reversal(
    objects: Objects, root: Root, taken: bytes, is_chosen: Callable[[str], bool]
) -> list[Change]:
    """Returns the changes that take back a stored list of steps."""
    changes = [step.reversed() for step in trees.read_changes(objects, taken)]
    return _sparing_objects(root, steps.selected(changes, is_chosen))


def fit(
    objects: Objects, root: Root, top: int, expected: bytes, changes: Sequence[Change], since: str
) -> steps.Fit:
    """`since` says after what a path must not have changed, such as "the session ended"."""
    changed = f"it has changed since {since}"

    def resolve(change: Change, now: Entry | None) -> Change | str:
        if change.omission:
            is_free = now is None
            return change._replace(old=None) if is_free else "what is there now is not recorded"
        if _is_index(root, change.path) and now and now.is_file:
            content = live.content(top, change.path)
            if any(_stages_the_same(objects, side, content) for side in (change.old, change.new)):
                objects.add(content)
                return change._replace(old=now)
        return changed

    refs = Repacked(objects, root, top, expected, changes)
    fitted = steps.fit(top, refs.others, resolve)
    conflicts = {
        path: why
        for path, why in (fitted.conflicts | dict.fromkeys(refs.conflicts, changed)).items()
        if not _BOOKKEEPING.fullmatch(root.in_git_folder(path) or "")
    }
    held = _held_checkouts(root, top, changes, conflicts)
    for folder in _used_repositories(root, top, changes, fitted, conflicts):
        conflicts = {path: why for path, why in conflicts.items() if not is_within(path, folder)}
        conflicts[folder] = f"the repository has been used since {since}"
        held.add(folder)
    fitted = steps.Fit(
        steps.without(fitted.steps, held), steps.without(fitted.settled, held), conflicts
    )
    return refs.added_to(fitted, lambda path: any(is_within(path, each) for each in held))


def _held_checkouts(
    root: Root, top: int, changes: Sequence[Change], conflicts: Container[str]
) -> set[str]:
    """Returns HEAD, its branch and the index, for each checkout in which the user has gone on."""
    held: set[str] = set()
    places = {root.git_folder(change.path) for change in changes}
    places |= {os.path.dirname(each.path) for each in changes if _is_index(root, each.path)}
    for place in (each for each in places if each is not None):
        head = trees.join(place, "HEAD")
        if (entry := live.entry(top, head, hashed=False)) and entry.is_file:
            shared = re.sub(r"(?:^|/)worktrees/[^/]+\Z", "", place)
            branch = os.fsdecode(live.content(top, head)).removeprefix("ref:").strip()
            if head in conflicts or trees.join(shared, branch) in conflicts:
                held |= {head, trees.join(shared, branch), trees.join(place, "index")}
    return held


def _used_repositories(
    root: Root, top: int, changes: Sequence[Change], fitted: steps.Fit, conflicts: Iterable[str]
) -> Iterator[str]:
    """Yields each git folder that would lose its objects while later work needs them."""
    going = {step.path for step in fitted.steps if step.new is None}
    for change in changes:
        folder, name = os.path.split(change.path)
        if folder and name == "objects" and not change.new and folder == root.git_folder(folder):
            refs = f"{folder}/refs"
            keeps_refs = refs not in going and live.entry(top, refs) is not None
            if keeps_refs or any(is_within(path, folder) for path in conflicts):
                yield folder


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
