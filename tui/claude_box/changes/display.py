"""Puts listings and proposals into plain lines, which hold no escape sequence and no markup."""

import os
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence

from claude_box.changes import listing
from claude_box.changes.listing import ChangedFile, Listing, Status
from claude_box.changes.review import Proposal, Review
from claude_box.changes.snapshots.capture import DEEPEST, LARGEST_FILE
from claude_box.changes.snapshots.trees import Omission
from claude_box.policy.plan import WORKSPACE
from claude_box.text import counted, plain, size, tilde

RUNS_OUTSIDE = "runs outside the box"
LETTERS = {Status.ADDED: "A", Status.MODIFIED: "M", Status.DELETED: "D"}
REASONS = {
    Omission.GUARDED: "named like a copy of a hidden file",
    Omission.DEPENDENCIES: "dependencies or build output",
    Omission.LARGE: f"larger than {size(LARGEST_FILE)}",
    Omission.SPECIAL: "not a file, folder or symlink",
    Omission.UNREADABLE: "not readable",
    Omission.DEEP: f"more than {DEEPEST} folders deep",
}

_MOST_NAMED = 5
_WIDEST_COLUMN = 50


def short(path: str) -> str:
    """Returns a path in the box as the user knows it: from the workspace's top, if it is there."""
    return plain(path.removeprefix(f"{WORKSPACE}/"))


def counts(file: ChangedFile) -> str:
    if file.binary:
        return "binary"
    parts = [f"+{file.added:,}"] * bool(file.added) + [f"−{file.removed:,}"] * bool(file.removed)
    return " ".join(parts)


def rows(files: Sequence[ChangedFile], most: int | None = None) -> list[str]:
    """Returns a line for each file. Past `most`, only those that run outside the box get one."""
    shown = [f for at, f in enumerate(files) if most is None or at < most or f.runs_outside]
    width = min(max((len(short(file.path)) for file in shown), default=0), _WIDEST_COLUMN)
    lines = [
        f"{LETTERS[file.status]} {short(file.path):{width}}  {counts(file)}".rstrip()
        + (f"  ({RUNS_OUTSIDE})" if file.runs_outside else "")
        for file in shown
    ]
    more = len(files) - len(shown)
    return lines + [f"and {counted(more, 'more file')}"] * bool(more)


def notes(review: Review, listed: Listing) -> list[str]:
    """Returns what a list of files or a patch does not show."""
    return [
        *review.notes,
        *git_lines(listed.git_state),
        *unrecorded_lines(listed),
        *left_out(review, listed.unrecorded),
        *_history_lines(review),
    ]


def git_lines(state: Mapping[str, Status]) -> Iterator[str]:
    for status in Status:
        if paths := [path for path in state if state[path] is status]:
            yield f"git's own state, {status}: {named(paths)}"


def unrecorded_lines(listed: Listing) -> Iterator[str]:
    return _by_reason("changed, but not recorded", listed.unrecorded)


def left_out(review: Review, said: Iterable[str] = ()) -> Iterator[str]:
    """Names what no snapshot holds, but for the paths that have been `said`."""
    omitted = dict(review.timeline.omitted)
    for path in said:
        omitted.pop(path, None)
    return _by_reason("not recorded", omitted)


def describe(review: Review, proposal: Proposal, most: int | None = 40) -> list[str]:
    """Says what carrying out the proposal would do to each file, and to git's own state."""
    listed = listing.of_changes(review, [fit.steps for fit in proposal.fits])
    lines = [*proposal.move_lines, *rows(listed.files, most), *git_lines(listed.git_state)]
    if proposal.has_steps and not lines:
        steps = (
            f"{root.target}/{step.path}"
            for root, fit in zip(review.roots, proposal.fits, strict=True)
            for step in fit.steps
        )
        lines.append(f"only folders, or how git stores its state: {named(list(steps))}")
    return lines


def size_of(review: Review, proposal: Proposal) -> str:
    """Returns how much the proposal changes, as in `3 files and git's own state`."""
    steps = [
        (root.git_folder(step.path) is not None, step)
        for root, fit in zip(review.roots, proposal.fits, strict=True)
        for step in fit.steps
    ]
    files = len(list(listing.of_files(step for is_git, step in steps if not is_git)))
    parts = [counted(files, "file")] * bool(files)
    parts += ["git's own state"] * any(is_git for is_git, _ in steps)
    parts += ["a branch"] * bool(proposal.moves)
    parts += ["git's config"] * bool(proposal.config_edits)
    return " and ".join(parts) or counted(len(steps), "folder")


def conflicts(proposal: Proposal, most: int | None = 40) -> list[str]:
    found = [f"conflict: {tilde(path)}: {why}" for path, why in proposal.conflicts.items()]
    more = len(found) - len(found[:most])
    return found[:most] + [f"and {counted(more, 'more conflict')}"] * bool(more)


def named(paths: Sequence[str]) -> str:
    """Names the first few. A name that recurs, as `__pycache__` does, counts once."""
    by_name = defaultdict(list)
    for path in paths:
        by_name[os.path.basename(path)].append(path)
    names = [
        name
        for last, alike in by_name.items()
        for name in ([f"{plain(last)} ×{len(alike):,}"] if len(alike) > 3 else map(short, alike))
    ]
    more = len(names) - _MOST_NAMED
    return ", ".join(names[:_MOST_NAMED]) + (f" and {more:,} more" if more > 0 else "")


def _by_reason(heading: str, omitted: Mapping[str, Omission]) -> Iterator[str]:
    for omission, reason in REASONS.items():
        if paths := [path for path in omitted if omitted[path] is omission]:
            yield f"{heading} ({reason}): {named(paths)}"


def _history_lines(review: Review) -> Iterator[str]:
    if applies := len(review.history.applies):
        yield f"`apply` has brought changes over {counted(applies, 'time')}; they are still listed"
    if undos := len(review.history.undos):
        yield f"`undo` has taken changes back {counted(undos, 'time')}; they are still listed"
