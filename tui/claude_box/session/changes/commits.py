"""Judges and describes the commits of a branch that is about to be made or moved."""

import os
from collections.abc import Sequence

from claude_box.changes import marks
from claude_box.changes.branches.repository import Repository
from claude_box.changes.listing import ChangedFile, Status
from claude_box.changes.timeline import Branching, Move
from claude_box.text import counted, plain

_MOST_COMMITS = 15
_LONGEST_SUBJECT = 100
_STATUSES = {"A": Status.ADDED, "D": Status.DELETED}


def would_lose_commits(opened: Repository, move: Move, earlier: Sequence[Branching]) -> bool:
    """Says whether the move drops a commit, other than those that this session put there."""
    ours = [each for branching in earlier for each in branching.moves if each[:2] == move[:2]]
    users = move.old
    for each in reversed(ours):
        if each.new == users:
            users = each.old
    return users is not None and not opened.is_ancestor(users, move.new or users)


def start(opened: Repository, tip: str, at_launch: Sequence[str]) -> str:
    """Returns the newest of the tip's commits that the user had, or else the empty tree."""
    given = (tip, *(f"^{each}" for each in at_launch))
    commits = opened.lines("rev-list", "--topo-order", "--boundary", "--stdin", given=given)
    boundary = [each[1:] for each in commits if each.startswith("-")] if commits else [tip]
    return (boundary or opened.lines("hash-object", "-t", "tree", "--stdin"))[0]


def subjects(opened: Repository, tip: str, at_launch: Sequence[str]) -> list[str]:
    """Returns a line for each new commit, oldest first."""
    given = (tip, *(f"^{each}" for each in at_launch))
    commits = opened.lines("rev-list", "--reverse", "--oneline", "--stdin", given=given)
    shown = [plain(each[:_LONGEST_SUBJECT]) for each in commits[-_MOST_COMMITS:]]
    earlier = len(commits) - len(shown)
    return [counted(earlier, "earlier commit")] * bool(earlier) + shown


def files(opened: Repository, old: str, new: str, work_tree: str) -> list[ChangedFile]:
    """Lists what differs between two commits. `work_tree` is a path in the box."""

    def compared(form: str) -> list[str]:
        output = opened.run("diff-tree", "-r", "-z", "--no-renames", form, old, new)
        return os.fsdecode(output).split("\0")[:-1]

    letters = compared("--name-status")[::2]
    counts = (row.split("\t", 2) for row in compared("--numstat"))
    return [
        ChangedFile(
            f"{work_tree}/{path}",
            _STATUSES.get(letter, Status.MODIFIED),
            0 if added == "-" else int(added),
            0 if added == "-" else int(removed),
            binary=added == "-",
            runs_outside=marks.runs_outside(path),
        )
        for letter, (added, removed, path) in zip(letters, counts, strict=True)
    ]
