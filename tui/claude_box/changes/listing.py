"""A session's changes as a user sees them: a list of files, and a patch."""

from collections.abc import Iterable, Iterator, Sequence
from enum import StrEnum
from typing import Literal, NamedTuple

from claude_box.changes import marks
from claude_box.changes.git_state import changed_state
from claude_box.changes.review import Review
from claude_box.changes.selection import Selection
from claude_box.changes.snapshots.roots import Root
from claude_box.changes.snapshots.trees import Change, Entry, Omission
from claude_box.host.git.repository import Tracking
from claude_box.policy.layout import is_within
from claude_box.policy.plan import WORKSPACE
from claude_box.text import counted, plain

LineKind = Literal["header", "hunk", "added", "removed", "context"]

_LINE_KINDS: dict[str, LineKind] = {"@": "hunk", "+": "added", "-": "removed"}


class Status(StrEnum):
    ADDED = "added"
    MODIFIED = "modified"
    DELETED = "deleted"

    @classmethod
    def of(cls, change: Change) -> "Status":
        return cls.between(bool(change.old), bool(change.new))

    @classmethod
    def between(cls, was_there: bool, is_there: bool) -> "Status":
        return cls.ADDED if not was_there else cls.MODIFIED if is_there else cls.DELETED


class ChangedFile(NamedTuple):
    path: str
    """In the box."""
    status: Status
    added: int
    removed: int
    binary: bool
    runs_outside: bool


class Listing(NamedTuple):
    files: tuple[ChangedFile, ...]
    git_state: dict[str, Status]
    """What changed of git's HEAD, refs, config and hooks, by path in the box."""
    unrecorded: dict[str, Omission]
    """Left-out paths that are known to have changed."""

    @property
    def summary(self) -> str:
        added, removed = sum(f.added for f in self.files), sum(f.removed for f in self.files)
        return f"changed {counted(len(self.files), 'file')} (+{added:,} −{removed:,})"


def listing(review: Review, selection: Selection, turn: int | None = None) -> Listing:
    """Lists what the session, or one turn of it, changed."""
    return of_changes(review, _chosen(review, selection, turn))


def of_changes(review: Review, by_root: Iterable[Sequence[Change]]) -> Listing:
    """Lists any changes, such as a proposal's steps, given for each root."""
    files: list[ChangedFile] = []
    git_state: dict[str, Status] = {}
    unrecorded: dict[str, Omission] = {}
    latest = review.timeline.checkpoints[-1].trees
    for root, chosen, last in zip(review.roots, by_root, latest, strict=True):
        files += changed_files(review, root, chosen)
        for change in chosen:
            if change.omission and change.omission is not Omission.GUARDED:
                unrecorded[f"{root.target}/{change.path}"] = change.omission
        for path, before, after in changed_state(review.objects, root, [*of_files(chosen)], last):
            git_state[f"{root.target}/{path}"] = Status.between(before, after)
    return Listing(tuple(files), git_state, unrecorded)


def changed_files(review: Review, root: Root, changes: Iterable[Change]) -> list[ChangedFile]:
    """Describes the changes to files, such as the steps of an undo. git's own are left out."""
    of_files = _of_work_tree(root, changes)
    lines = review.git.count_lines(of_files)
    return [
        ChangedFile(
            f"{root.target}/{change.path}",
            Status.of(change),
            *lines.get(change.path, (0, 0)),
            binary=change.path not in lines,
            runs_outside=marks.runs_outside(f"{root.target}/{change.path}"),
        )
        for change in of_files
    ]


def patch(
    review: Review, selection: Selection, turn: int | None = None, *, binary: bool = True
) -> bytes:
    """Paths start at the mount's top. If several mounts changed, `mnt/NAME/` marks the others.

    For a mount inside a repository they start at the repository's top, as `git diff`'s do, since
    `git apply` silently passes over any others.
    """
    by_root = {
        root: _of_work_tree(root, changes)
        for root, changes in zip(review.roots, _chosen(review, selection, turn), strict=True)
    }
    mounts = {_mount(root) for root, changes in by_root.items() if changes}
    patches = []
    for root, changes in by_root.items():
        top = _mount(root) if len(mounts) == 1 or _mount(root) == WORKSPACE else ""
        prefix = f"{root.target}/"[len(top) + 1 :]
        prefix = _in_repository(root, prefix) if top else prefix
        named = [change._replace(path=prefix + change.path) for change in changes]
        patches.append(review.git.patch(named, binary=binary))
    return b"".join(patches)


def readable_lines(patch: bytes) -> Iterator[tuple[LineKind, str]]:
    """Yields each line of a patch with its kind, as text that means nothing to a terminal."""
    in_header = False
    for line in patch.decode(errors="backslashreplace").split("\n")[:-1]:
        in_header = line.startswith("diff ") or (in_header and not line.startswith("@"))
        kind = "header" if in_header else _LINE_KINDS.get(line[:1], "context")
        yield kind, "\t".join(map(plain, line.split("\t")))


def _in_repository(root: Root, prefix: str) -> str:
    mount = f"{root.source}/".removesuffix(prefix).rstrip("/")
    repository = Tracking().repository(mount or "/")
    return repository.relative(f"{root.source}/") if repository else prefix


def _mount(root: Root) -> str:
    """A root is not at its mount's top if a rule reopens it."""
    depth = 2 if is_within(root.target, WORKSPACE) else 3
    return "/".join(root.target.split("/")[:depth])


def _chosen(review: Review, selection: Selection, turn: int | None) -> list[list[Change]]:
    return [
        [change for change in changes if selection.covers(root, change.path)]
        for root, changes in zip(review.roots, review.changes(turn), strict=True)
    ]


def _of_work_tree(root: Root, changes: Iterable[Change]) -> Sequence[Change]:
    return [each for each in of_files(changes) if root.git_folder(each.path) is None]


def of_files(changes: Iterable[Change]) -> Iterator[Change]:
    """Yields the recorded changes with each folder as nothing, which is how git sees one."""

    def as_file(entry: Entry | None) -> Entry | None:
        return None if entry and entry.is_folder else entry

    for change in changes:
        old, new = as_file(change.old), as_file(change.new)
        if (old or new) and not change.omission:
            yield Change(change.path, old, new)
