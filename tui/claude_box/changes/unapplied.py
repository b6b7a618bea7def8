"""Finds the work that exists only in a session's copy, and so must not be deleted unasked."""

from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from claude_box.changes import live
from claude_box.changes.branches import repository, tips
from claude_box.changes.review import Review
from claude_box.changes.snapshots import nofollow, trees
from claude_box.changes.snapshots.roots import Root
from claude_box.changes.snapshots.trees import Change, Entry, Omission
from claude_box.host.git.repository import common_folder, git_folder_of, is_git_folder

_REPLACEABLE = (Omission.GUARDED, Omission.DEPENDENCIES, Omission.SPECIAL)


class Unapplied(NamedTuple):
    changes: list[list[Change]]
    """For each root. Those with an omission, such as large files, cannot be applied."""
    refs: list[str]
    """The branches, tags and stashes whose commits the user's repositories lack."""

    @property
    def exists(self) -> bool:
        return any(self.changes) or bool(self.refs)


def find(review: Review) -> Unapplied:
    changes = [_files(review, number) for number in range(len(review.roots))]
    return Unapplied(changes, refs(review))


def refs(review: Review, also_safe: Iterable[str] = ()) -> list[str]:
    """Describes the refs whose commits are only in the copy, but for those at `also_safe`."""
    found: list[str] = []
    delivered = {head for each in review.history.branchings for head in each.heads}
    delivered.update(also_safe)
    for root, first, last in zip(review.roots, review.first, review.present, strict=True):
        changed = trees.compare(review.objects, first, last) if root.is_copy else ()
        for git_folder in sorted(tips.repositories(change.path for change in changed)):
            now = tips.tips(review.objects, last, git_folder)
            safe = {*tips.tips(review.objects, first, git_folder).values(), *delivered}
            safe.update(each for name, each in now.items() if name.startswith("refs/remotes/"))
            new = set(now.values()) - safe
            if new and (users := _users_git_folder(root, git_folder)):
                with repository.opened(users, review.scratch, review.untrusted) as opened:
                    new -= opened.reached(new, also_from=delivered)
            where = git_folder.removesuffix("/.git").removeprefix(".git/modules/")
            suffix = "" if git_folder == ".git" else f" in {where}"
            found += (_described(name) + suffix for name in sorted(now) if now[name] in new)
    return found


def _files(review: Review, number: int) -> list[Change]:
    root, copy = review.roots[number], review.present[number]
    if not root.is_copy:
        return []
    changes = [
        change
        for change in trees.compare(review.objects, review.base[number], copy)
        if root.git_folder(change.path) is None and _is_work(change)
    ]
    latest = {each.name: each for each in review.history.branchings}
    for branching in latest.values() if number == 0 else ():
        saved = trees.find(review.objects, branching.saved, (each.path for each in changes))
        changes = [each for each in changes if not trees.alike(saved[each.path], each.new)]
    try:
        with nofollow.top_folder(root.source) as top:
            return [each for each in changes if not _has_already(top, each)]
    except OSError:  # The user's folder is gone.
        return changes


def _is_work(change: Change) -> bool:
    if change.new and change.new.omission:
        return change.new.omission not in _REPLACEABLE
    if change.new and not change.new.is_folder:
        return True
    return change.old is not None and not change.old.is_folder and not change.old.omission


def _has_already(top: int, change: Change) -> bool:
    """Says whether the change has reached the user's folder in some other way."""

    def content(entry: Entry | None) -> object:
        return entry and (entry.is_folder or (entry.is_file, entry.mode & 0o100, entry.id))

    if change.new and change.new.omission:
        return False
    return content(live.entry(top, change.path)) == content(change.new)


def _users_git_folder(root: Root, in_copy: str) -> Path | None:
    work_tree, _, below = f"/{in_copy}".partition("/.git")
    git_folder = git_folder_of(f"{root.source}{work_tree}")
    if git_folder is None or not is_git_folder(git_folder + below):
        return None
    return Path(common_folder(git_folder + below))


def _described(ref: str) -> str:
    if ref.endswith("HEAD") and not ref.startswith("refs/"):
        return "a detached HEAD"
    if ref == tips.REFTABLE:
        return "its refs"
    return ref.replace("refs/heads/", "branch ", 1).replace("refs/tags/", "tag ", 1)
