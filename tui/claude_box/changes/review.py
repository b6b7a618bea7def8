"""All that a user can do with one session's changes. The CLI and the TUI both come through here."""

import contextlib
import errno
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

from claude_box.changes import apply, config_edits, recorder, steps, transaction, undo
from claude_box.changes.branches import moving
from claude_box.changes.git import Git
from claude_box.changes.selection import Selection
from claude_box.changes.snapshots import nofollow, trees
from claude_box.changes.snapshots.objects import Objects
from claude_box.changes.snapshots.trees import Change
from claude_box.changes.steps import Fit
from claude_box.changes.store import SnapshotStore
from claude_box.changes.timeline import Apply, Branching, History, Ids, Move, Timeline, Undo
from claude_box.changes.transaction import Edits, Intent
from claude_box.errors import ClaudeBoxError, UsageError
from claude_box.host.git.configedit import ConfigEdit
from claude_box.text import counted


class NoSnapshots(ClaudeBoxError):
    """The session was not recorded, or its snapshots have been pruned."""


class Proposal(NamedTuple):
    """What an undo, a redo or an apply would do. Each tuple has an item for each root."""

    folders: tuple[Path, ...]
    fits: tuple[Fit, ...]
    history: History
    """As it will be afterwards."""
    moves: tuple[Move, ...] = ()
    additions: tuple[Edits, ...] = ()
    """The objects that the moves need."""
    config_edits: tuple[ConfigEdit, ...] = ()

    @property
    def has_steps(self) -> bool:
        return any(fit.steps for fit in self.fits) or bool(self.moves or self.config_edits)

    @property
    def move_lines(self) -> list[str]:
        edits = map(config_edits.describe, self.config_edits)
        return [*(move.description for move in self.moves), *edits]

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
            timeline = recorder.extended(store, objects, timeline)
        elif timeline and not timeline.ended:
            timeline = recorder.checkpoint(store, session, ended=True)
            notes.append("the session's end was not recorded, so all changes up to now count")
        if timeline is None:
            raise NoSnapshots(f"session {session} has no snapshots")
        try:
            yield Review(store, objects, session, timeline, notes)
        except OSError as error:
            if error.errno in (errno.ENOSPC, errno.EDQUOT):
                raise transaction.cannot_write(error) from error
            raise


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
        self.scratch = store.folder
        """A folder that no box can reach."""
        self.untrusted = tuple(each for root in self.roots for each in (root.source, root.tree))
        self.git = Git(objects, self.scratch, self.untrusted)
        self._store, self._session = store, session
        self._seen: Ids | None = None
        self.first, self._last = timeline.checkpoints[0].trees, timeline.checkpoints[-1].trees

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
        fits, earlier = [], self._before(turn)
        for number, root in enumerate(self.roots):
            is_chosen = self._chooser(number, selection, turn)
            with nofollow.top_folder(root.tree) as top:
                now = self.objects, root, top, self.present[number]
                changes = undo.between(*now, earlier[number], is_chosen)
                fits.append(undo.fit(*now, changes, "the session ended"))
        # What is only out of the way, as after `git stash`, can come back and be undone then.
        taken = [fit._replace(settled=fit.steps) for fit in fits]
        # An edit to a config belongs to no one turn or path.
        saved = self.history.config_edits if turn in (None, 1) and not selection.paths else ()
        edits, fitted = config_edits.fit([each.reversed() for each in saved], fits)
        history = self._with_undo(fitted, edits=edits)
        history = history._replace(expected=self._laid_over(self.present, taken))
        folders = tuple(root.tree for root in self.roots)
        return Proposal(folders, fitted, history, config_edits=edits)

    def propose_redo(self) -> Proposal:
        if not self.history.undos:
            raise ClaudeBoxError(f"session {self._session} has no undo to take back")
        last, history = self.history.undos[-1], self.history
        folders = tuple(root.source if last.apply else root.tree for root in self.roots)
        fits = self._reverse(last.steps, folders, Selection(), "the undo")
        branching = last.apply and last.apply.branching
        moves, fits = moving.fit(
            self.scratch, self.untrusted, branching.moves if branching else (), fits
        )
        edits, fits = config_edits.fit(last.config_edits, fits)
        if not any(fit.conflicts for fit in fits):
            history = history._replace(undos=history.undos[:-1])
        if not last.apply:
            expected = self._laid_over(self.present, fits)
            return Proposal(folders, fits, history._replace(expected=expected), config_edits=edits)
        base = self._taken_from(last.apply.base_after, self.base, _settled(fits))
        if moves or any(fit.steps for fit in fits):
            again = Apply(self._stored(fits), self.base, base, branching)
            history = history._replace(applies=(*history.applies, again))
        return Proposal(folders, fits, history._replace(base=base), moves)

    def look_at_copy(self) -> None:
        """Makes the copy as it is now the present, since the user can edit it after the session."""
        self._seen = tuple(
            self._store.capture(self.objects, root, first).tree if root.is_copy else tree
            for root, first, tree in zip(self.roots, self.first, self.present, strict=True)
        )

    def unapplied(self, selection: Selection) -> list[list[Change]]:
        """Returns the changes to files that the copy has and the user's folder has not had."""
        return [
            apply.between(self.objects, root, base, copy, partial(selection.covers, root))
            if root.is_copy
            else []
            for root, base, copy in zip(self.roots, self.base, self.present, strict=True)
        ]

    def propose_apply(self, changes: Sequence[Sequence[Change]]) -> Proposal:
        """`changes` are those of `unapplied` that the caller lets through."""
        fits = []
        for root, wanted in zip(self.roots, changes, strict=True):
            with nofollow.top_folder(root.source) as top:
                fits.append(apply.fit(self.objects, self.git, top, wanted))
        base = self._taken_from(self.present, self.base, _settled(fits))
        done = Apply(self._stored(fits), self.base, base)
        history = self.history._replace(
            base=base,
            applies=self.history.applies + (done,) * any(fit.steps for fit in fits),
            undos=tuple(each for each in self.history.undos if not each.apply),
        )
        return Proposal(tuple(root.source for root in self.roots), tuple(fits), history)

    def propose_branching(self, branching: Branching, additions: Sequence[Edits]) -> Proposal:
        """`additions` put the objects that the branches need into their git folders."""
        moves, fits = moving.fit(
            self.scratch,
            self.untrusted,
            branching.moves,
            tuple(Fit([], [], {}) for _ in self.roots),
        )
        done = Apply(self._stored(fits), self.base, self.base, branching)
        history = self.history._replace(applies=self.history.applies + (done,) * bool(moves))
        folders = tuple(root.source for root in self.roots)
        return Proposal(folders, fits, history, moves, tuple(additions) * bool(moves))

    def carry_out(self, proposal: Proposal) -> list[Path]:
        """Returns the paths that changed at the last moment, and so were left alone."""
        edit_configs = partial(config_edits.carry_out, proposal.config_edits)
        written = (
            trees.write_changes(self.objects, fit.written or fit.steps) for fit in proposal.fits
        )
        edits = (*map(Edits, proposal.folders, written), *proposal.additions)
        intent = Intent(
            self._session, edits, proposal.moves, self.base, self.present, self.untrusted
        )
        left = transaction.carry_out(
            self._store, self.objects, intent, self.history, proposal.history, edit_configs
        )
        self.history = self._store.history(self._session)
        return left

    @property
    def present(self) -> Ids:
        """The last checkpoint, with what has been undone and redone since."""
        return self._seen or self.history.expected or self._last

    @property
    def base(self) -> Ids:
        """The state of the copy that the user's folder has had."""
        return self.history.base or self.first

    def _before(self, turn: int | None) -> Ids:
        if turn is not None and not 1 <= turn <= self.turns:
            raise UsageError(
                f"there is no turn {turn}: the session has {counted(self.turns, 'turn')}"
            )
        return self.timeline.checkpoints[turn - 1].trees if turn else self.first

    def _chooser(
        self, number: int, selection: Selection, turn: int | None
    ) -> Callable[[str], bool]:
        """Going back to a turn spares the paths that only earlier turns changed, even if undone."""
        covers = partial(selection.covers, self.roots[number])
        if turn is None:
            return covers
        tops = (each.trees[number] for each in self.timeline.checkpoints[turn - 1 :])
        changed = {x.path for pair in pairwise(tops) for x in trees.compare(self.objects, *pair)}
        return lambda path: path in changed and covers(path)

    def _undo_apply(self, selection: Selection) -> Proposal:
        """Takes back the last apply that touched the selection. What is not undone of it stays."""
        folders, applies = tuple(root.source for root in self.roots), list(self.history.applies)
        touching = (at for at, each in enumerate(applies) if self._touches(each, selection))
        if (at := max(touching, default=None)) is None:
            return Proposal(folders, tuple(Fit([], [], {}) for _ in folders), self.history)
        last = applies[at]
        fits = self._reverse(last.steps, folders, selection, "the apply")
        made = last.branching.moves if last.branching else ()
        moves, fits = moving.fit(
            self.scratch, self.untrusted, [move.reversed() for move in reversed(made)], fits
        )
        undone, rest = [], []
        for root, fit, stored, *bases in zip(
            self.roots, fits, last.steps, last.base_before, last.base_after, strict=True
        ):
            kept = {each for path in fit.conflicts for each in (path, *steps.folders_above(path))}
            paths = (change.path for change in trees.compare(self.objects, bases[0], bases[1]))
            undone.append([x for x in paths if selection.covers(root, x) and x not in kept])
            done = {change.path for change in fit.settled} - kept
            rest.append([x for x in trees.read_changes(self.objects, stored) if x.path not in done])
        applies[at] = last._replace(
            steps=tuple(trees.write_changes(self.objects, each) for each in rest),
            base_after=self._taken_from(last.base_before, last.base_after, undone),
        )
        if not any(rest) and not any(fit.conflicts for fit in fits):
            del applies[at]
        history = self._with_undo(fits, last, bool(moves))._replace(
            applies=tuple(applies), base=self._taken_from(last.base_before, self.base, undone)
        )
        return Proposal(folders, fits, history, moves)

    def _touches(self, applied: Apply, selection: Selection) -> bool:
        return not selection.paths or any(
            selection.covers(root, step.path)
            for root, stored in zip(self.roots, applied.steps, strict=True)
            for step in trees.read_changes(self.objects, stored)
        )

    def _reverse(
        self, taken: Ids, folders: Sequence[Path], selection: Selection, since: str
    ) -> tuple[Fit, ...]:
        fits = []
        for root, folder, tree, stored in zip(
            self.roots, folders, self.present, taken, strict=True
        ):
            changes = undo.reversal(self.objects, root, stored, partial(selection.covers, root))
            with nofollow.top_folder(folder) as top:
                now = self.objects, root, top, tree
                fits.append(undo.fit(*now, undo.with_objects(*now, changes), since))
        return tuple(fits)

    def _with_undo(
        self,
        fits: Sequence[Fit],
        applied: Apply | None = None,
        moves: bool = False,
        edits: config_edits.Edits = (),
    ) -> History:
        undone = Undo(self._stored(fits), applied, tuple(each.reversed() for each in edits))
        has_steps = moves or bool(edits) or any(fit.steps for fit in fits)
        return self.history._replace(undos=self.history.undos + (undone,) * has_steps)

    def _stored(self, fits: Sequence[Fit]) -> Ids:
        return tuple(trees.write_changes(self.objects, fit.steps) for fit in fits)

    def _laid_over(self, tops: Ids, fits: Sequence[Fit]) -> Ids:
        return tuple(
            trees.patched(self.objects, top, {each.path: each.new for each in fit.settled})
            for top, fit in zip(tops, fits, strict=True)
        )

    def _taken_from(self, sources: Ids, tops: Ids, paths: Iterable[Iterable[str]]) -> Ids:
        """Returns the `tops` with these paths as the `sources` have them."""
        return tuple(
            trees.patched(self.objects, top, trees.find(self.objects, source, chosen))
            for source, top, chosen in zip(sources, tops, paths, strict=True)
        )


def _settled(fits: Sequence[Fit]) -> list[list[str]]:
    return [[change.path for change in fit.settled] for fit in fits]
