"""What the Changes tab lists for one session. Every call here blocks."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from claude_box.changes import display, listing
from claude_box.changes.listing import ChangedFile, Listing, Status
from claude_box.changes.review import Review
from claude_box.changes.snapshots import trees
from claude_box.changes.snapshots.trees import Change
from claude_box.changes.timeline import History, Ids, Timeline
from claude_box.folders import Folders
from claude_box.policy.layout import is_within
from claude_box.session.changes import copies, reviews
from claude_box.session.changes.copies import CopyState
from claude_box.store.record import Record

UNDONE, PARTLY_UNDONE = "undone", "partly undone"
APPLIED, PARTLY_APPLIED = "applied", "changed since the apply"


class Row(NamedTuple):
    """A changed file, a repository's own state, or what is not recorded."""

    name: str
    path: str | None = None
    """In the box. None if no key can act on it."""
    file: ChangedFile | None = None
    change: Change | None = None
    tag: str = ""
    remarks: tuple[str, ...] = ()
    """They are shown in place of a diff."""


class Overview(NamedTuple):
    timeline: Timeline
    history: History
    turn: int | None
    summary: str
    rows: Sequence[Row]
    notes: Sequence[str]
    """What else there is to know, such as what no snapshot holds."""
    copy: CopyState | None

    @property
    def turns(self) -> int:
        return len(self.timeline.checkpoints) - 1


def read(record: Record, folders: Folders, turn: int | None, before: Overview | None) -> Overview:
    """Returns `before` itself if nothing has changed, since counting lines is the slow part."""
    with reviews.open_review(record, folders) as review:
        turn = turn if turn and turn <= review.turns else None
        copy = copies.state(record, folders)
        asked = (_contents(review.timeline), review.history, turn, copy)
        if before and asked == (
            _contents(before.timeline),
            before.history,
            before.turn,
            before.copy,
        ):
            return before
        changes = review.changes(turn)
        listed = listing.of_changes(review, changes)
        rows = [*_files(review, changes, listed), *_git_state(review, listed), *_unrecorded(listed)]
        notes = (*review.notes, *display.left_out(review, listed.unrecorded))
        if rows and notes:
            rows.append(Row("what is left out", remarks=notes))
        return Overview(review.timeline, review.history, turn, listed.summary, rows, notes, copy)


def patch(record: Record, folders: Folders, timeline: Timeline, change: Change) -> bytes:
    """Compares what the overview has listed, and takes no new snapshot."""
    store = reviews.snapshots_of(record, folders)
    with store.objects() as objects:
        return Review(store, objects, record.id, timeline, ()).git.patch([change], binary=False)


def _contents(timeline: Timeline) -> object:
    return [each.trees for each in timeline.checkpoints], timeline.omitted, timeline.ended


def _files(review: Review, changes: Sequence[Sequence[Change]], listed: Listing) -> Iterator[Row]:
    files = {file.path: file for file in listed.files}
    for number, root in enumerate(review.roots):
        of_root = list(listing.of_files(changes[number]))
        tags = _tags(review, number, of_root)
        for change in of_root:
            if file := files.get(f"{root.target}/{change.path}"):
                yield Row(display.short(file.path), file.path, file, change, tags[change.path])


def _tags(review: Review, root: int, changes: Sequence[Change]) -> defaultdict[str, str]:
    """Says what undos and applies have made of each file."""
    tags: defaultdict[str, str] = defaultdict(str)
    history, checkpoints = review.history, review.timeline.checkpoints
    if not (history.expected or history.base):
        return tags

    def entries(tops: Ids) -> dict[str, trees.Entry | None]:
        found = trees.find(review.objects, tops[root], (change.path for change in changes))
        return {path: None if trees.is_folder(each) else each for path, each in found.items()}

    first, last = entries(checkpoints[0].trees), entries(checkpoints[-1].trees)
    now = entries(history.expected) if history.expected else last
    applied = entries(history.base) if history.base else first
    for path, old, new in changes:
        if now[path] not in (last[path], new):
            tags[path] = UNDONE if now[path] in (old, first[path]) else PARTLY_UNDONE
        elif applied[path] != first[path]:
            tags[path] = APPLIED if applied[path] in (now[path], new) else PARTLY_APPLIED
    return tags


def _git_state(review: Review, listed: Listing) -> Iterator[Row]:
    by_folder: defaultdict[str, dict[str, Status]] = defaultdict(dict)
    for path, status in listed.git_state.items():
        holders = (root for root in review.roots if is_within(path, root.target))
        root = max(holders, key=lambda each: len(each.target))
        folder = root.git_folder(path.removeprefix(f"{root.target}/"))
        by_folder[f"{root.target}/{folder}".rstrip("/")][path] = status
    for folder, state in by_folder.items():
        remarks = tuple(display.git_lines(state))
        yield Row(display.short(folder), folder, tag="git's own state", remarks=remarks)


def _unrecorded(listed: Listing) -> Iterator[Row]:
    for path, omission in listed.unrecorded.items():
        why = f"It changed, but is not recorded: {display.REASONS[omission]}."
        yield Row(display.short(path), tag="not recorded", remarks=(why, "No undo brings it back."))
