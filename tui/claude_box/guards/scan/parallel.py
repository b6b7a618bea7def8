"""Walks a large tree on several cores."""

from collections.abc import Iterator

from claude_box.changes.snapshots.workers import Workers
from claude_box.guards.scan.walk import OnFilesSeen, Sightings, Walk

_FOLDERS_ALONE = 500
"""A tree of so many folders is walked in less time than it takes to share it out."""


class ParallelWalk(Walk):
    """Finds what a `Walk` finds, in another order. One with path rules keeps to one core."""

    def _read_pending(self, progress: OnFilesSeen | None) -> None:
        if progress or self.states:
            super()._read_pending(progress)
            return
        # The top is read first, to leave many small subtrees and no large one.
        for _ in range(_FOLDERS_ALONE):
            if not self._pending:
                return
            self._read(*self._pending.pop(0))
        subtrees, self._pending = self._pending, []
        seen, self.seen = self.seen, Sightings()

        def read(numbers: Iterator[int]) -> tuple[Sightings, set[str]]:
            for number in numbers:
                self._pending.append(subtrees[number])
                Walk._read_pending(self, None)
            return self.seen, self._scanned_roots

        for more, roots in Workers().share(len(subtrees), read):
            seen.add(more)
            self._scanned_roots |= roots
        self.seen = seen
