"""All that a user can do with one session's changes. The CLI and the TUI both come through here."""

import contextlib
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple

from claude_box.changes import apply, recorder, transaction, undo
from claude_box.changes.git import Git
from claude_box.changes.selection import Selection
from claude_box.changes.snapshots import nofollow, trees
from claude_box.changes.snapshots.objects import Objects
from claude_box.changes.snapshots.trees import Change
from claude_box.changes.steps import Fit
from claude_box.changes.store import SnapshotStore
from claude_box.changes.timeline import Apply, History, Ids, Timeline, Undo
from claude_box.changes.transaction import Edits
from claude_box.errors import ClaudeBoxError, UsageError
from claude_box.text import counted


class NoSnapshots(ClaudeBoxError):
    """The session was not recorded, or its snapshots have been pruned."""


class Proposal(NamedTuple):
    """What an undo, a redo or an apply would do. Each tuple has an item for each root."""

    folders: tuple[Path, ...]
    fits: tuple[Fit, ...]
    history: History
    """As it will be afterwards."""

    @property
    def has_steps(self) -> bool:
        return any(fit.steps for fit in self.fits)

    @property
    def conflicts(self) -> dict[Path, str]:
        pairs = zip(self.folders, self.fits, strict=True)
        return {folder / path: why for folder, fit in pairs for path, why in fit.conflicts.items()}


@contextlib.contextmanager
def review(store: SnapshotStore, session: str, *, is_running: bool) -> Iterator["Review"]:
    """Opens the session's changes, up to the present if its box can still add to them."""
    if store.timeline(session) is None:
        raise NoSnapshots(f"session {session} has no snapshots")
    with store.objects() as objects:
        notes = list(filter(None, [transaction.recover(store, objects)]))
        timeline = store.timeline(session)
        if timeline and is_running:
            timeline = recorder.extended(store, objects, timeline, lambda root, path: False)
        elif timeline and not timeline.ended:
            timeline = recorder.checkpoint(store, session, ended=True)
            notes.append("the session's end was not recorded, so all changes up to now count")
        if timeline is None:
            raise NoSnapshots(f"session {session} has no snapshots")
        yield Review(store, objects, session, timeline, notes)


class Review:
    def __init__(
        self,
        store: SnapshotStore,
        objects: Objects,
        session: str,
        timeline: Timeline,
        notes: Sequence[str],
    ) -> None:
        self.timeline, self.roots, self.notes = timeline, timeline.roots, notes
        self.history = store.history(session)
        self.objects = objects
        written = [folder for root in self.roots for folder in (root.source, root.tree)]
        self.git = Git(objects, store.folder, written)
        self._store, self._session = store, session
        self._first, self._last = timeline.checkpoints[0].trees, timeline.checkpoints[-1].trees

    @property
    def turns(self) -> int:
        return len(self.timeline.checkpoints) - 1

    def changes(self, turn: int | None = None) -> list[list[Change]]:
        """Returns what the session, or one turn of it, changed in each root."""
        old = self._before(turn)
        new = self.timeline.checkpoints[turn].trees if turn else self._last
        return [list(trees.compare(self.objects, *pair)) for pair in zip(old, new, strict=True)]

    def propose_undo(self, selection: Selection, turn: int | None = None) -> Proposal:
        """Goes back to before the turn. With no turn, an apply is taken back if there is one."""
        if self.history.applies and turn is None:
            return self._undo_apply(selection)
        fits = []
        for root, expected, earlier in zip(
            self.roots, self._expected, self._before(turn), strict=True
        ):
            with nofollow.top_folder(root.tree) as top:
                is_chosen = partial(selection.covers, root)
                changes = undo.between(self.objects, root, top, expected, earlier, is_chosen)
                fits.append(undo.fit(self.objects, root, top, changes, "the session ended"))
        history = self._with_undo(fits)._replace(expected=self._laid_over(self._expected, fits))
        return Proposal(tuple(root.tree for root in self.roots), tuple(fits), history)

    def propose_redo(self) -> Proposal:
        if not self.history.undos:
            raise ClaudeBoxError(f"session {self._session} has no undo to take back")
        last, history = self.history.undos[-1], self.history
        folders = tuple(root.source if last.apply else root.tree for root in self.roots)
        fits = self._reverse(last.steps, folders, Selection(), "the undo")
        if not any(fit.conflicts for fit in fits):
            history = history._replace(undos=history.undos[:-1])
        if last.apply:
            applies = (*(each for each in history.applies if each != last.apply), last.apply)
            base = self._rebased(last.apply.base_after, fits)
            return Proposal(folders, fits, history._replace(applies=applies, base=base))
        expected = self._laid_over(self._expected, fits)
        return Proposal(folders, fits, history._replace(expected=expected))

    def unapplied(self, selection: Selection) -> list[list[Change]]:
        """Returns the changes to files that the copy has and the user's folder has not had."""
        return [
            apply.between(self.objects, root, base, copy, partial(selection.covers, root))
            if root.is_copy
            else []
            for root, base, copy in zip(self.roots, self._base, self._expected, strict=True)
        ]

    def propose_apply(self, changes: Sequence[Sequence[Change]]) -> Proposal:
        """`changes` are those of `unapplied` that the caller lets through."""
        fits = []
        for root, wanted in zip(self.roots, changes, strict=True):
            with nofollow.top_folder(root.source) as top:
                fits.append(apply.fit(self.objects, self.git, top, wanted))
        base = self._rebased(self._expected, fits)
        done = Apply(self._stored(fits), self._base, base)
        history = self.history._replace(
            base=base,
            applies=self.history.applies + (done,) * any(fit.steps for fit in fits),
            undos=tuple(each for each in self.history.undos if not each.apply),
        )
        return Proposal(tuple(root.source for root in self.roots), tuple(fits), history)

    def carry_out(self, proposal: Proposal) -> list[Path]:
        """Returns the paths that changed at the last moment, and so were left alone."""
        edits = list(map(Edits, proposal.folders, self._stored(proposal.fits)))
        left = transaction.carry_out(
            self._store, self.objects, self._session, edits, self.history, proposal.history
        )
        self.history = proposal.history
        return left

    @property
    def _expected(self) -> Ids:
        return self.history.expected or self._last

    @property
    def _base(self) -> Ids:
        return self.history.base or self._first

    def _before(self, turn: int | None) -> Ids:
        if turn is not None and not 1 <= turn <= self.turns:
            raise UsageError(
                f"there is no turn {turn}: the session has {counted(self.turns, 'turn')}"
            )
        return self.timeline.checkpoints[turn - 1].trees if turn else self._first

    def _undo_apply(self, selection: Selection) -> Proposal:
        last = self.history.applies[-1]
        folders = tuple(root.source for root in self.roots)
        fits = self._reverse(last.steps, folders, selection, "the apply")
        history = self._with_undo(fits, last)._replace(base=self._rebased(last.base_before, fits))
        if not selection.paths and not any(fit.conflicts for fit in fits):
            history = history._replace(applies=history.applies[:-1], base=last.base_before)
        return Proposal(folders, fits, history)

    def _reverse(
        self, taken: Ids, folders: Sequence[Path], selection: Selection, since: str
    ) -> tuple[Fit, ...]:
        fits = []
        for root, folder, stored in zip(self.roots, folders, taken, strict=True):
            changes = undo.reversal(self.objects, root, stored, partial(selection.covers, root))
            with nofollow.top_folder(folder) as top:
                fits.append(undo.fit(self.objects, root, top, changes, since))
        return tuple(fits)

    def _with_undo(self, fits: Sequence[Fit], applied: Apply | None = None) -> History:
        undone = (Undo(self._stored(fits), applied),) * any(fit.steps for fit in fits)
        return self.history._replace(undos=self.history.undos + undone)

    def _stored(self, fits: Sequence[Fit]) -> Ids:
        return tuple(trees.write_changes(self.objects, fit.steps) for fit in fits)

    def _laid_over(self, tops: Ids, fits: Sequence[Fit]) -> Ids:
        return tuple(
            trees.patched(self.objects, top, {each.path: each.new for each in fit.settled})
            for top, fit in zip(tops, fits, strict=True)
        )

    def _rebased(self, towards: Ids, fits: Sequence[Fit]) -> Ids:
        """Returns the merge base with each settled path as `towards` has it."""
        return tuple(
            trees.patched(
                self.objects, base, trees.find(self.objects, top, (c.path for c in fit.settled))
            )
            for base, top, fit in zip(self._base, towards, fits, strict=True)
        )
