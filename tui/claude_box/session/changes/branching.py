"""Proposes to bring a copy's commits over as a branch, with its uncommitted work as the last.

A submodule with new commits gets a branch of the same name, or git would soon prune them.
"""

import contextlib
import os
import re
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

from claude_box.changes import display, unapplied
from claude_box.changes.branches import repository, tips
from claude_box.changes.branches.incoming import Incoming
from claude_box.changes.branches.repository import Repository
from claude_box.changes.copying import location
from claude_box.changes.review import Review
from claude_box.changes.selection import Selection
from claude_box.changes.snapshots import trees
from claude_box.changes.snapshots.trees import Omission
from claude_box.changes.timeline import Branching, Move
from claude_box.changes.transaction import Edits
from claude_box.errors import ClaudeBoxError
from claude_box.folders import Folders
from claude_box.host.git.gitindex import GITLINK
from claude_box.host.git.repository import Tracking, common_folder, git_folder_of, is_git_folder
from claude_box.policy.layout import is_within
from claude_box.policy.paths import Why
from claude_box.session.changes import commits, reviews
from claude_box.session.changes.admission import Admission, Hold
from claude_box.session.changes.applying import Offer, open_copy
from claude_box.session.changes.export_box import Export, ExportJob, export
from claude_box.store.record import Record
from claude_box.text import counted, plain, tilde

_DEEPEST_SUBMODULE = 16


def suggested_name(record: Record) -> str:
    return f"claude/{re.sub(r'[^A-Za-z0-9]+', '-', record.name).strip('-') or record.id}"


def propose_branch(review: Review, record: Record, folders: Folders, name: str) -> Offer:
    """Reads the copy's commits in a box, and writes nothing yet. Raises ClaudeBoxError."""
    settings, root = open_copy(review, record), review.roots[0]
    admission = Admission(review, settings, folders, os.environ)
    protected = _protected(review, admission)
    with contextlib.ExitStack() as stack:
        jobs, repositories = [], []
        for path, git_folder in _repositories(review, admission, protected):
            common = Path(common_folder(git_folder))
            opened = stack.enter_context(
                repository.opened(common, review.scratch, review.untrusted)
            )
            jobs.append(_job(review, opened, path, git_folder, protected))
            repositories.append(opened)
        repositories[-1].check_branch_name(name)
        reviews.refuse_while_written([root.source, repositories[-1].git_folder], folders)
        scratch = Path(tempfile.mkdtemp(prefix="git-", dir=review.scratch)).resolve()
        stack.callback(location.remove, scratch)
        message, moment = f"Uncommitted work of claude-box session {record.name}\n", _date(review)
        exports = export(jobs, admission.plan, root, settings, folders, scratch, message, moment)
        if exports[-1] is None or exports[-1].tip is None:
            lack = (
                "no commit and no file to commit" if exports[-1] else "no git repository any more"
            )
            raise ClaudeBoxError(f"the copy has {lack}", f"Try: claude-box apply {record.id}")
        work = _Work(review, admission, name)
        for job, opened, exported in zip(jobs, repositories, exports, strict=True):
            if exported and exported.tip:
                work.add(job, opened, exported, exported.tip)
    return work.offer(record, moment)


class _Work:
    """Gathers what the branch is in each repository."""

    def __init__(self, review: Review, admission: Admission, name: str) -> None:
        self._review, self._admission, self._name = review, admission, name
        self._moves: list[Move] = []
        self._additions: list[Edits] = []
        self._heads: list[str] = []
        self._files: set[str] = set()
        self._lines: list[str] = []
        self._notes: list[str] = []
        self._conflicts: list[str] = []

    def add(self, job: ExportJob, opened: Repository, exported: Export, tip: str) -> None:
        review, root = self._review, self._review.roots[0]
        incoming = Incoming(opened, exported.pack, tip)
        kept = (x for x in exported.files if not any(is_within(x, y) for y in job.protected))
        self._files.update(trees.join(job.path, path) for path in kept)
        if exported.head and opened.is_ancestor(exported.head, tip):
            self._heads.append(exported.head)
        old = opened.tip(self._name)
        if old == tip or (job.path and opened.reached([tip])):
            return
        move = Move(opened.git_folder, self._name, old, tip)
        if old and commits.would_lose_commits(opened, move, review.history.branchings):
            if opened.is_ancestor(tip, old):  # The user has gone on from it.
                return
            self._conflicts.append(
                f"conflict: the branch {plain(self._name)} in {opened.name} has commits that the "
                "copy lacks; choose another name"
            )
            return
        start = commits.start(opened, tip, job.at_launch)
        files = commits.files(opened, start, tip, f"{root.target}/{job.path}".rstrip("/"))
        for file in files:
            if self._admission.is_protected(f"{root.source}{file.path.removeprefix(root.target)}"):
                shown = display.short(file.path)
                self._conflicts.append(
                    f"conflict: the branch would replace {shown}, which is protected"
                )
        in_copy = _in_copy(review, job.path, job.git_folder)
        steps = incoming.steps(review.objects, exported.lfs, root.tree / in_copy)
        self._moves.append(move)
        self._additions.append(Edits(opened.git_folder, trees.write_changes(review.objects, steps)))
        subjects = commits.subjects(opened, tip, [*job.at_launch])
        self._lines += (
            move.description,
            *(f"  {x}" for x in (*subjects, *display.rows(files, 40))),
        )
        if missing := incoming.missing_from_lfs:
            self._notes.append(
                f"the copy lacks {counted(missing, 'LFS object')} that its commits name"
            )

    def offer(self, record: Record, moment: int) -> Offer:
        review, root = self._review, self._review.roots[0]
        copy = review.present[0]
        outside = [
            change
            for change in trees.compare(review.objects, review.first[0], copy)
            if change.new and not change.new.is_folder and change.path not in self._files
            if root.git_folder(change.path) is None
            if change.omission not in (Omission.DEPENDENCIES, Omission.GUARDED)
        ]
        saved = trees.patched(review.objects, copy, {change.path: change.old for change in outside})
        branching = Branching(
            self._name, tuple(self._moves), tuple(self._heads), copy, saved, moment
        )
        proposal = review.propose_branching(branching, self._additions)
        conflicts = [*self._conflicts, *display.conflicts(proposal)]
        if outside:
            paths = display.named([f"{root.target}/{change.path}" for change in outside])
            self._notes.append(f"left out (ignored, protected or in a new repository): {paths}")
        if refs := unapplied.refs(review, also_safe=self._heads):
            self._notes.append(f"not at the copy's HEAD: {plain(', '.join(refs[:5]))}")
        name = plain(self._name)
        verb = "Move" if self._moves and self._moves[-1].old else "Make"
        return Offer(
            proposal,
            heading=f"to bring {record.name} over as a branch:",
            lines=self._lines,
            notes=self._notes,
            conflicts=conflicts,
            question=f"{verb} the branch {name}?" if proposal.has_steps and not conflicts else "",
            done=[
                f"the branch {name} has the work of {record.name}; your checkout is as it was",
                f"To take that back: claude-box undo {record.id}",
            ]
            if proposal.has_steps
            else [f"the branch {name} has all of it already"],
        )


def _protected(review: Review, admission: Admission) -> set[str]:
    """Returns the paths, from the workspace's top, that the last commit must not change."""
    root = review.roots[0]
    changes = review.unapplied(Selection())[0]
    held = (x for x, hold in admission.holds(0, changes).items() if hold is Hold.PROTECTED)
    guards = (guard for guard in admission.survey.guards if guard.rule != Why.HOST_RUNS)
    guarded = (x.path for x in guards if admission.is_protected(str(x.host_path), x.is_folder))
    inside = (x.removeprefix(f"{root.target}/") for x in guarded if is_within(x, root.target))
    return {
        x for x in (*root.guarded, *held, *inside) if root.git_folder(x) is None and x[0] != "/"
    }


def _repositories(
    review: Review, admission: Admission, protected: set[str]
) -> list[tuple[str, str]]:
    """Returns the work tree and git folder of each checked-out submodule, and last the top's."""
    source, tracking = str(review.roots[0].source), Tracking()
    # A `.git` file could name any repository. The survey has checked that this one belongs here.
    reachable = (source, *admission.survey.git_folders)

    def found(path: str, depth: int) -> Iterator[tuple[str, str]]:
        git_folder = git_folder_of(f"{source}/{path}")
        if git_folder is None or not is_git_folder(git_folder) or depth > _DEEPEST_SUBMODULE:
            return
        if not any(is_within(common_folder(git_folder), each) for each in reachable):
            return
        for name, entry in tracking.index(git_folder).items():
            if entry.mode == GITLINK and not {"..", ""} & set(name.split("/")):
                inner = trees.join(path, name)
                if not any(is_within(inner, each) for each in protected):
                    yield from found(inner, depth + 1)
        yield path, git_folder

    if every := list(found("", 0)):
        return every
    raise ClaudeBoxError(
        f"{tilde(source)} is not the top of a git repository, so it cannot have a branch",
        "Apply the files instead, without --branch.",
    )


def _job(
    review: Review, opened: Repository, path: str, git_folder: str, protected: set[str]
) -> ExportJob:
    at_first = tips.tips(review.objects, review.first[0], _in_copy(review, path, git_folder))
    present = opened.tips()
    at_launch = present if tips.REFTABLE in at_first else opened.commits(at_first.values()).values()
    earlier = (head for each in review.history.branchings for head in each.heads)
    prefix = f"{path}/" if path else ""
    return ExportJob(
        path,
        git_folder,
        sorted(set(at_launch)),
        [*present, *opened.reached(earlier)],
        sorted(each.removeprefix(prefix) for each in protected if each.startswith(prefix)),
    )


def _in_copy(review: Review, path: str, git_folder: str) -> str:
    """Returns where the copy has one of the user's git folders."""
    source = str(review.roots[0].source)
    top = git_folder_of(source) or f"{source}/.git"
    if not path or is_within(git_folder, top):
        return ".git" + (git_folder[len(top) :] if path else "")
    return os.path.relpath(git_folder, source)


def _date(review: Review) -> int:
    """The same work gets the same date, so that its last commit is the same commit again."""
    root = review.roots[0]
    for earlier in review.history.branchings[-1:]:
        since = trees.compare(review.objects, earlier.copy, review.present[0])
        if all(root.git_folder(change.path) is not None for change in since):
            return earlier.time
    return int(time.time())
