"""Walks a large tree on several cores."""

from collections.abc import Iterator

from claude_box.changes.snapshots.workers import Workers
from claude_box.guards.scan.walk import OnFilesSeen, Pending, Sightings, Walk

_FOLDERS_ALONE = 200
"""So many folders are read in less time than it takes to share them out."""
_FOLDERS_OF_A_SUBTREE = 500
"""The rest of a larger subtree is shared out again, or one worker could be left with most."""


class ParallelWalk(Walk):
    """Finds what a `Walk` finds, in another order. One with path rules keeps to one core."""

    def _read_pending(self, progress: OnFilesSeen | None) -> None:
        if progress or self.states:
            super()._read_pending(progress)
        while self._pending:
            self._read_from_the_top(_FOLDERS_ALONE)
            if self._pending:
                self._share_pending()

    def _read_from_the_top(self, most: int) -> None:
        """Going level by level leaves many small subtrees pending, and few large ones."""
        for _ in range(most):
            if not self._pending:
                return
            self._read(*self._pending.pop(0))

    def _share_pending(self) -> None:
        subtrees, seen, self.seen = self._pending, self.seen, Sightings()

        def read(numbers: Iterator[int]) -> tuple[Sightings, set[str], list[Pending]]:
            left = []
            for number in numbers:
                self._pending = [subtrees[number]]
                self._read_from_the_top(_FOLDERS_OF_A_SUBTREE)
                left += self._pending
            return self.seen, self._scanned_roots, left

        results = Workers().share(len(subtrees), read)
        self.seen, self._pending = seen, []
        for more, roots, left in results:
            seen.add(more)
            self._scanned_roots |= roots
            self._pending += left
