"""Two states of a session's roots, between which something may have been lost."""

import os
from collections.abc import Sequence
from typing import NamedTuple

from claude_box.changes.git_state import content
from claude_box.changes.snapshots import trees
from claude_box.changes.snapshots.objects import Objects
from claude_box.changes.snapshots.roots import Root
from claude_box.changes.timeline import Ids
from claude_box.policy.layout import is_within


class Interval(NamedTuple):
    objects: Objects
    roots: Sequence[Root]
    old: Ids
    new: Ids

    def read(self, state: Ids, host: str) -> bytes:
        """Returns what a host path held in `old` or `new`, whichever root it is in."""
        for root, top in zip(self.roots, state, strict=True):
            if is_within(host, str(root.tree)):
                path = os.path.relpath(host, root.tree)
                if entry := trees.find(self.objects, top, [path])[path]:
                    return content(self.objects, entry)
        return b""
