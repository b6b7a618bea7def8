"""What is stored about one session's changes. Each tuple of ids has one for each root."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import NamedTuple

from claude_box.changes.snapshots.roots import Root
from claude_box.changes.snapshots.trees import Omission
from claude_box.host.git.configedit import ConfigEdit
from claude_box.text import plain, tilde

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


class Move(NamedTuple):
    """A branch in one of the user's repositories is made, moved or deleted."""

    git_folder: Path
    """The one that all the repository's worktrees share."""
    branch: str
    old: str | None
    new: str | None

    @property
    def description(self) -> str:
        where = tilde(str(self.git_folder).removesuffix("/.git"))
        branch = f"the branch {plain(self.branch)} in {where}"
        if self.old and self.new:
            return f"move {branch} from {self.old[:10]} to {self.new[:10]}"
        return (
            f"{'make' if self.new else 'delete'} {branch}, at {(self.new or self.old or '')[:10]}"
        )

    def reversed(self) -> "Move":
        return self._replace(old=self.new, new=self.old)


class Branching(NamedTuple):
    """What one `apply --branch` did."""

    name: str
    moves: tuple[Move, ...]
    heads: tuple[str, ...]
    """The copy's own commits that it brought over."""
    copy: bytes
    """The workspace's tree at the time."""
    saved: bytes
    """The same, without the changes that the branch does not hold, such as ignored files."""
    time: int
    """The date of its last commit."""


class Apply(NamedTuple):
    """One `apply`, less what has been undone of it."""

    steps: Ids
    """Lists of changes."""
    base_before: Ids
    base_after: Ids
    branching: Branching | None = None


class Undo(NamedTuple):
    """One `undo` that can be redone."""

    steps: Ids
    apply: Apply | None = None
    """What it took back, if that was an apply and not the session's own work."""
    config_edits: tuple[ConfigEdit, ...] = ()
    """Those that make again what it took out of git's configs."""


class History(NamedTuple):
    """What the user has done with the session's changes."""

    expected: Ids | None = None
    """The last checkpoint with every undo and redo laid over it. None until the first."""
    base: Ids | None = None
    """The state of the copy that has been applied. None until the first apply."""
    applies: tuple[Apply, ...] = ()
    undos: tuple[Undo, ...] = ()
    config_edits: tuple[ConfigEdit, ...] = ()
    """What the session's end saved in the user's git configs."""

    @property
    def branchings(self) -> tuple[Branching, ...]:
        return tuple(apply.branching for apply in self.applies if apply.branching)

    def trees(self) -> Iterator[bytes]:
        yield from (*(self.expected or ()), *(self.base or ()))
        for apply in self._every_apply():
            yield from (*apply.base_before, *apply.base_after)
            if apply.branching:
                yield from (apply.branching.copy, apply.branching.saved)

    def step_lists(self) -> Iterator[bytes]:
        yield from (stored for apply in self._every_apply() for stored in apply.steps)
        yield from (stored for undo in self.undos for stored in undo.steps)

    def _every_apply(self) -> tuple[Apply, ...]:
        return (*self.applies, *(undo.apply for undo in self.undos if undo.apply))
