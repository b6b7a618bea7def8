"""`claude-box apply` and `claude-box discard`. Each returns its exit status."""

from collections.abc import Sequence

from claude_box.cli.commands.changes import selected
from claude_box.cli.output import proposals
from claude_box.errors import UsageError
from claude_box.folders import Folders
from claude_box.session.changes import applying, branching, copies, reviews
from claude_box.store.sessions import Store
from claude_box.text import say


def apply(session: str, paths: Sequence[str], branch: str | None, yes: bool) -> int:
    if paths and branch is not None:
        raise UsageError("--branch brings whole commits, so it takes no PATH")
    folders = Folders.of_user()
    record = copies.holder(Store(folders).find(session), folders)
    with reviews.open_review(record, folders) as review:
        for note in review.notes:
            say(note)
        if branch is None:
            offer = applying.propose_apply(review, record, folders, selected(review, paths))
        else:
            offer = branching.propose_branch(review, record, folders, branch)
        if offer.question:
            proposals.show(offer.heading, offer.lines)
        for line in (*offer.notes, *offer.conflicts):
            say(line)
        if offer.conflicts:
            advice = [
                "Name the paths to take, or merge with git:",
                f"  claude-box apply {record.id} --branch NAME",
            ]
            say("nothing was changed", *(advice if not branch and offer.proposal.conflicts else ()))
            return 1
        if offer.question:
            proposals.confirm(offer.question, yes)
        left = applying.carry_out(review, offer, folders)
    if not (left and branch):
        say(*offer.done)
    proposals.report_left(left)
    return 1 if left else 0


def discard(session: str, yes: bool) -> int:
    folders = Folders.of_user()
    record = copies.holder(Store(folders).find(session), folders)
    loss = copies.propose_discard(record, folders)
    proposals.show(loss.heading, loss.lines)
    proposals.confirm(loss.question, yes)
    copies.discard(record, folders)
    say(f"discarded the copy of {record.name}")
    return 0
