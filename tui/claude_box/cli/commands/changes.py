"""`claude-box diff` and `claude-box undo`. Each returns its exit status."""

import json
import os
import sys
from collections.abc import Iterator, Sequence

from claude_box.changes import display, listing
from claude_box.changes.listing import Listing
from claude_box.changes.review import Proposal, Review
from claude_box.changes.selection import Selection, select
from claude_box.cli.output import proposals
from claude_box.cli.output.coloured import print_patch, print_rows
from claude_box.errors import UsageError
from claude_box.folders import Folders
from claude_box.session.changes import copies, reviews
from claude_box.store.record import Record
from claude_box.store.sessions import Store
from claude_box.text import say


def diff(session: str, paths: Sequence[str], turn: int | None, stat: bool, as_json: bool) -> int:
    if stat and as_json:
        raise UsageError("give only one of --stat and --json")
    folders = Folders.of_user()
    record = _find(session, folders)
    with reviews.open_review(record, folders) as review:
        selection = selected(review, paths)
        listed = listing.listing(review, selection, turn)
        if as_json:
            print(json.dumps(_as_object(review, listed), indent=2))
            return 0
        notes = display.notes(review, listed)
        if stat:
            print_rows([*display.rows(listed.files), listed.summary])
        elif sys.stdout.isatty():
            print_patch(listing.patch(review, selection, turn, binary=False))
        else:
            sys.stdout.buffer.write(listing.patch(review, selection, turn))
    sys.stdout.flush()
    if not stat:
        marked = [file.path for file in listed.files if file.runs_outside]
        notes[:0] = (f"{display.RUNS_OUTSIDE}: {display.short(path)}" for path in marked)
        notes[:0] = [f"no file has changed{_at(paths)}"] * (not listed.files)
    for note in notes:
        say(note)
    return 0


def undo(session: str, paths: Sequence[str], turn: int | None, redo: bool, yes: bool) -> int:
    if redo and (paths or turn is not None):
        raise UsageError("--redo takes back the whole of the last undo: give no PATH or --turn")
    folders, verb = Folders.of_user(), "redo" if redo else "undo"
    record = _find(session, folders)
    with reviews.open_review(record, folders) as review:
        for note in review.notes:
            say(note)
        if redo:
            proposal = reviews.propose_redo(review, folders)
        else:
            proposal = reviews.propose_undo(review, folders, selected(review, paths), turn)
        if proposal.has_steps:
            is_in_copy = any(r.is_copy and r.tree in proposal.folders for r in review.roots)
            heading = f"to {verb} {record.name}{' in its copy' * is_in_copy}:"
            proposals.show(heading, display.describe(review, proposal))
        for line in (*display.left_out(review), *display.conflicts(proposal)):
            say(line)
        if proposal.has_steps:
            proposals.confirm(f"Change {display.size_of(review, proposal)}?", yes)
        forgets_an_apply = len(proposal.history.applies) < len(review.history.applies)
        left = reviews.carry_out(review, proposal, folders)
        if proposal.has_steps:
            back = [] if redo else [f"To take that back: claude-box undo {record.id} --redo"]
            done = "redid" if redo else "undid"
            say(f"{done} the changes to {display.size_of(review, proposal)}", *back)
        elif forgets_an_apply:
            say("you have reverted the last apply already; it now counts as unapplied")
        elif not proposal.conflicts:
            say(f"there is nothing to {verb}{_at(paths)}")
    proposals.report_left(left)
    if proposal.conflicts:
        say("each conflict was left as it is", *_advice(review, proposal, verb))
    return 1 if proposal.conflicts or left else 0


def selected(review: Review, paths: Sequence[str]) -> Selection:
    """Reads PATH arguments. The working folder may be one that the agent has deleted."""
    try:
        cwd = os.getcwd()
    except FileNotFoundError:
        cwd = os.environ.get("PWD", "/")
    return select(review.roots, paths, cwd)


def _find(session: str, folders: Folders) -> Record:
    """A resumed session stands for the one that has its copy, unless it also wrote in place."""
    record = Store(folders).find(session)
    return record if reviews.has_snapshots(record, folders) else copies.holder(record, folders)


def _at(paths: Sequence[str]) -> str:
    """Repeats the paths, so that a mistyped one shows."""
    return f" at {display.named(paths)}" if paths else ""


def _advice(review: Review, proposal: Proposal, verb: str) -> Iterator[str]:
    """Moving one of git's own files aside would lose the user's commits."""
    is_gits = {
        os.path.isabs(path) or root.git_folder(path) is not None  # A branch's path is absolute.
        for root, fit in zip(review.roots, proposal.fits, strict=True)
        for path in fit.conflicts
    }
    if False in is_gits:
        yield f"To replace a file too, move it aside and {verb} again."
    if True in is_gits:
        yield "What you have done in git since is kept. `git status` shows where that leaves you."


def _as_object(review: Review, listed: Listing) -> dict[str, object]:
    omitted = {**review.timeline.omitted, **listed.unrecorded}
    return {
        "changes": [file._asdict() for file in listed.files],
        "git": [{"path": path, "status": status} for path, status in listed.git_state.items()],
        "not_recorded": [
            {"path": path, "reason": why.name.lower(), "changed": path in listed.unrecorded}
            for path, why in omitted.items()
        ],
        "turns": review.turns,
        "undos": len(review.history.undos),
        "applies": len(review.history.applies),
        "notes": list(review.notes),
    }
