"""What is stored about one session's changes. Each tuple of ids has one for each root."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

from claude_box.changes.snapshots.roots import Root
from claude_box.changes.snapshots.trees import Omission

FORMAT_VERSION = 1

Ids = tuple[bytes, ...]


class Checkpoint(NamedTuple):
    trees: Ids
    time: float
    ends_a_turn: bool = False


class Timeline(NamedTuple):
    """The session's snapshots. Turn N leads from checkpoint N - 1 to checkpoint N."""

    roots: tuple[Root, ...]
    checkpoints: tuple[Checkpoint, ...]
    omitted: Mapping[str, Omission] = {}
    """What any checkpoint left out, by its path in the box."""
    ended: bool = False
    """The last checkpoint was taken after the box had ended."""

    @property
    def is_copy(self) -> bool:
        return any(root.is_copy for root in self.roots)


class Apply(NamedTuple):
    """One `apply` that the user's folder has had."""

    steps: Ids
    """Lists of changes."""
    base_before: Ids
    base_after: Ids


class Undo(NamedTuple):
    """One `undo` that can be redone."""

    steps: Ids
    apply: Apply | None = None
    """What it took back, if that was an apply and not the session's own work."""


class History(NamedTuple):
    """What the user has done with the session's changes."""

    expected: Ids | None = None
    """The last checkpoint with every undo and redo laid over it. None until the first."""
    base: Ids | None = None
    """The state of the copy that has been applied. None until the first apply."""
    applies: tuple[Apply, ...] = ()
    undos: tuple[Undo, ...] = ()

    def trees(self) -> Iterator[bytes]:
        yield from (*(self.expected or ()), *(self.base or ()))
        for apply in self._every_apply():
            yield from (*apply.base_before, *apply.base_after)

    def step_lists(self) -> Iterator[bytes]:
        yield from (stored for apply in self._every_apply() for stored in apply.steps)
        yield from (stored for undo in self.undos for stored in undo.steps)

    def _every_apply(self) -> tuple[Apply, ...]:
        return (*self.applies, *(undo.apply for undo in self.undos if undo.apply))
