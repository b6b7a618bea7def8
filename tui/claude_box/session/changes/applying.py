"""Proposes and carries out the merge of a copy into the user's folder, for the CLI and the TUI."""

import os
import shlex
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from claude_box.changes import display, steps, unapplied
from claude_box.changes.review import Proposal, Review
from claude_box.changes.selection import Selection
from claude_box.changes.snapshots import trees
from claude_box.changes.snapshots.trees import Omission
from claude_box.errors import ClaudeBoxError, UsageError
from claude_box.folders import Folders
from claude_box.policy.layout import is_within
from claude_box.session.changes import copy_settings, reviews
from claude_box.session.changes.admission import Admission, Hold
from claude_box.session.changes.copy_settings import CopySettings
from claude_box.store.record import Record, State
from claude_box.text import plain, tilde

_MOST_IN_A_COMMAND = 10


class Offer(NamedTuple):
    """A proposal, with the plain lines that tell the user of it."""

    proposal: Proposal
    heading: str
    lines: Sequence[str]
    """What will change."""
    notes: Sequence[str]
    """What is held back or left out."""
    conflicts: Sequence[str]
    """If there are any, nothing can be done."""
    question: str
    """Empty if nothing of the user's will change."""
    done: Sequence[str]
    """What to say afterwards."""

    @property
    def words(self) -> tuple[str, ...]:
        return (self.heading, *self.lines, *self.notes, *self.conflicts, self.question)


def open_copy(review: Review, record: Record) -> CopySettings:
    """Brings the review up to date. Raises ClaudeBoxError if its copy cannot be applied."""
    if not review.timeline.is_copy:
        raise UsageError(
            f"session {record.name} worked in place, so its changes are in your folder already",
            f"To take them back: claude-box undo {record.id}",
        )
    if (settings := copy_settings.load(record.folder)) is None:
        raise ClaudeBoxError(f"the copy of session {record.name} has been discarded")
    source = review.roots[0].source
    if not source.is_dir() or source.resolve() != source:
        raise ClaudeBoxError(
            f"{tilde(source)} has been moved or deleted",
            f"Put it back, or take the work from {tilde(settings.tree)}",
        )
    if record.state is not State.RUNNING and settings.tree.is_dir():
        review.look_at_copy()
    return settings


def propose_apply(review: Review, record: Record, folders: Folders, selection: Selection) -> Offer:
    """Works out the merge. A file that the host runs is taken only if the selection names it."""
    admission = Admission(review, open_copy(review, record), folders, os.environ)
    reviews.refuse_while_written([root.source for root in review.roots if root.is_copy], folders)
    admitted = []
    held: dict[str, Hold] = {}
    for number, changes in enumerate(review.unapplied(selection)):
        root = review.roots[number]
        holds = {
            path: hold
            for path, hold in admission.holds(number, changes).items()
            if not (hold is Hold.HOST_RUNS and selection.names(root, path))
        }
        admitted.append(steps.without(changes, holds))
        held |= {f"{root.target}/{path}": hold for path, hold in holds.items()}
    proposal, omitted = review.propose_apply(admitted), _omitted(review, selection)
    conflicts = [*display.conflicts(proposal), *_refusals(review, selection, held, omitted)]
    size, has_steps = display.size_of(review, proposal), proposal.has_steps
    return Offer(
        proposal,
        heading=f"to apply {record.name} to {tilde(review.roots[0].source)}:",
        lines=display.describe(review, proposal),
        notes=[*_held_notes(review, record, held), *_left_out(review, record, omitted)],
        conflicts=conflicts,
        question=f"Change {size}?" if has_steps and not conflicts else "",
        done=[f"applied {size}", f"To take that back: claude-box undo {record.id}"]
        if has_steps
        else _nothing_to_apply(review, record, selection, bool(held or omitted)),
    )


def _nothing_to_apply(
    review: Review, record: Record, selection: Selection, has_left_out: bool
) -> list[str]:
    where = f" at {display.named(selection.paths)}" if selection.paths else ""
    lines = [f"there is nothing {'else ' * has_left_out}to apply{where}"]
    if any(not each.branching for each in review.history.applies):
        lines.append(f"To apply a change a second time, first run: claude-box undo {record.id}")
    return lines


def carry_out(review: Review, offer: Offer, folders: Folders) -> list[Path]:
    """Returns the paths that changed at the last moment, and so were left alone."""
    if offer.conflicts:
        raise ClaudeBoxError("nothing was changed, because of the conflicts")
    reviews.refuse_while_written([move.git_folder for move in offer.proposal.moves], folders)
    return reviews.carry_out(review, offer.proposal, folders)


def _omitted(review: Review, selection: Selection) -> dict[str, Omission]:
    """Returns the paths that the session changed and that no snapshot holds."""
    return {
        f"{root.target}/{change.path}": change.omission
        for root, base, copy in zip(review.roots, review.base, review.present, strict=True)
        for change in (trees.compare(review.objects, base, copy) if root.is_copy else ())
        if change.omission and selection.covers(root, change.path)
        if root.git_folder(change.path) is None
    }


def _refusals(
    review: Review, selection: Selection, held: Mapping[str, Hold], omitted: Mapping[str, Omission]
) -> Iterator[str]:
    """Yields a line for each path that the user named and that cannot be applied."""
    guarded = (f"{root.target}/{path}" for root in review.roots for path in root.guarded)
    reasons = {
        path: display.REASONS[why] for path, why in {**review.timeline.omitted, **omitted}.items()
    }
    reasons |= dict.fromkeys(guarded, Hold.PROTECTED.value)
    reasons |= {path: hold.value for path, hold in held.items() if hold is not Hold.HOST_RUNS}
    inner = [root.target for root in review.roots[1:]]
    for named in selection.paths:
        why = next((why for path, why in reasons.items() if is_within(named, path)), None)
        if review.roots[0].git_folder(named) is not None:
            why = "git's own state comes over only with --branch"
        if why and not any(is_within(named, each) or is_within(each, named) for each in inner):
            yield f"cannot apply {display.short(named)}: {why}"


def _held_notes(review: Review, record: Record, held: Mapping[str, Hold]) -> Iterator[str]:
    for hold in Hold:
        paths = [path for path in held if held[path] is hold]
        paths = [path for path in paths if held.get(os.path.dirname(path)) is not hold]
        if paths:
            yield f"left out ({hold.value}): {display.named(paths)}"
        if paths and hold is Hold.HOST_RUNS:
            words = (_as_argument(review, path) for path in paths[:_MOST_IN_A_COMMAND])
            yield f"read them, then name them: claude-box apply {record.id} {' '.join(words)}"


def _as_argument(review: Review, in_box: str) -> str:
    """Spells a path so that it means the same in the user's working folder."""
    workspace = review.roots[0]
    path = in_box.removeprefix(f"{workspace.target}/")
    is_at_top = os.environ.get("PWD") == str(workspace.source)
    return plain(shlex.quote(path if is_at_top and not path.startswith("-") else in_box))


def _left_out(review: Review, record: Record, omitted: Mapping[str, Omission]) -> Iterator[str]:
    workspace = review.roots[0]
    every = {**review.timeline.omitted, **omitted}
    for omission, reason in display.REASONS.items():
        paths = [x for x in every if every[x] is omission and is_within(x, workspace.target)]
        if paths:
            yield f"left out ({reason}): {display.named(paths)}"
    if set(omitted.values()) - {Omission.DEPENDENCIES, Omission.GUARDED}:
        yield f"what is left out is in {tilde(workspace.tree)}"
    if refs := unapplied.refs(review):
        yield (
            f"commits stay in the copy ({plain(', '.join(refs[:5]))}); "
            f"to bring HEAD's over: claude-box apply {record.id} --branch NAME"
        )
