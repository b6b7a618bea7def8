"""What each key of the Changes tab asks and does. The rules are those that the CLI calls."""

import re
from collections.abc import Callable, Iterable, Sequence
from contextlib import AbstractContextManager
from pathlib import Path
from typing import NamedTuple

from claude_box.changes import display
from claude_box.changes.review import Proposal, Review
from claude_box.changes.selection import Selection
from claude_box.folders import Folders
from claude_box.session import actions
from claude_box.session.changes import applying, branching, copies, reviews
from claude_box.session.changes.applying import Offer
from claude_box.store.record import Record
from claude_box.text import tilde
from claude_box.ui.monitor.changes.asking import Question, Result

Ask = Callable[[Question], bool]

_MOST_LINES = 200


class Operations(NamedTuple):
    """They act on the session that their dialog names, wherever the cursor is by then."""

    record: Record
    folders: Folders

    def undo(self, selection: Selection, turn: int | None, ask: Ask) -> Result | None:
        with self._review() as review:
            proposal = reviews.propose_undo(review, self.folders, selection, turn)
            what = self.record.name
            if turn:
                what = f"turn {turn}{' and later' * (turn < review.turns)} of {what}"
            elif review.history.applies:
                what = f"the last apply of {what}"
            title = f"Undo {what}" + "".join(f" in {display.short(p)}" for p in selection.paths)
            return self._restore(review, proposal, ask, title, "Undo", "r redoes it")

    def redo(self, ask: Ask) -> Result | None:
        with self._review() as review:
            proposal = reviews.propose_redo(review, self.folders)
            title = f"Take back the last undo of {self.record.name}"
            return self._restore(review, proposal, ask, title, "Redo", "U undoes it again")

    def apply(self, selection: Selection, ask: Ask) -> Result | None:
        with self._review() as review:
            offer = applying.propose_apply(review, self.record, self.folders, selection)
            return self._take(review, offer, ask, "Apply")

    def branch(self, name: str, ask: Ask) -> Result | None:
        with self._review() as review:
            offer = branching.propose_branch(review, self.record, self.folders, name)
            return self._take(review, offer, ask, "Branch")

    def discard(self, ask: Ask) -> Result | None:
        loss = copies.propose_discard(self.record, self.folders)
        lines = _paragraphs([loss.question], [loss.heading, *loss.lines])
        if not ask(Question(f"Discard the copy of {self.record.name}?", lines, "Discard")):
            return None
        copies.discard(self.record, self.folders)
        return Result(f"Discarded the copy of {self.record.name}")

    def _review(self) -> AbstractContextManager[Review]:
        """Reads the record again, since the session may have been stopped for this."""
        return reviews.open_review(actions.settled(self.record, self.folders), self.folders)

    def _take(self, review: Review, offer: Offer, ask: Ask, verb: str) -> Result | None:
        if offer.conflicts:
            return Result("Nothing was changed", _paragraphs(offer.conflicts, offer.notes))
        lines = _paragraphs([offer.question], offer.notes, offer.lines)
        if offer.question and not ask(Question(_sentence(offer.heading), lines, verb)):
            return None
        left = applying.carry_out(review, offer, self.folders)
        unseen = () if offer.question else offer.notes
        return Result(_sentence(offer.done[0]), _paragraphs(unseen, _changed_meanwhile(left)))

    def _restore(
        self, review: Review, proposal: Proposal, ask: Ask, title: str, verb: str, way_back: str
    ) -> Result | None:
        conflicts = display.conflicts(proposal, _MOST_LINES)
        if not proposal.has_steps:
            reviews.carry_out(review, proposal, self.folders)
            return Result(f"There is nothing to {verb.lower()}", _left_alone(conflicts))
        size = display.size_of(review, proposal)
        lines = _paragraphs(
            [f"This changes {size} in {self._place(review, proposal)}."],
            _left_alone(conflicts),
            display.describe(review, proposal, _MOST_LINES),
            [*review.notes, *display.left_out(review)],
        )
        if not ask(Question(f"{title}?", lines, verb)):
            return None
        left = reviews.carry_out(review, proposal, self.folders)
        return Result(f"Restored {size}; {way_back}", _changed_meanwhile(left))

    def _place(self, review: Review, proposal: Proposal) -> str:
        rows = zip(review.roots, proposal.folders, proposal.fits, strict=True)
        return " and ".join(
            ("" if folder == root.source else "the copy of ") + tilde(root.source)
            for root, folder, fit in rows
            if fit.steps
        )


def _sentence(words: str) -> str:
    """The CLI's lines follow `claude-box:`, so they start in lower case."""
    return words[:1].upper() + words[1:]


def _paragraphs(*parts: Iterable[str]) -> list[str]:
    """Drops the padding that aligns a terminal's columns, which would wrap in a dialog."""
    return [re.sub(" {3,}", "  ", line) for part in parts if part for line in ("", *part)][1:]


def _left_alone(conflicts: Sequence[str]) -> list[str]:
    return ["Each conflict is left as it is:", *conflicts] if conflicts else []


def _changed_meanwhile(left: Sequence[Path]) -> list[str]:
    heading = "These changed at the last moment, and were left alone:"
    return [heading, *map(tilde, left[:_MOST_LINES])] if left else []
