"""Compares the git repositories in two snapshots, and says what history has been lost.

A commit is lost when no branch, tag, other ref, HEAD or stash leads to it any more. The reflog does
not count, since it expires. An amend or a rebase loses nothing: the new commit has the old one's
author and date.
"""

import re
import subprocess
from collections import Counter
from collections.abc import Iterator, Mapping
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from claude_box.changes.git import Git
from claude_box.changes.git_state import OBJECT_ID, content, packed_refs
from claude_box.changes.snapshots import trees
from claude_box.changes.snapshots.objects import Objects
from claude_box.changes.snapshots.trees import Entry, is_folder, join
from claude_box.text import counted, plain

_MOST_NAMED = 3
_OWN_REFS = ("refs/heads/", "refs/tags/")
"""What these lead to may exist nowhere else, unlike what a remote's branch leads to."""


class RefState(NamedTuple):
    refs: Mapping[str, str]
    """Object ids by name. A detached HEAD is among them, and `refs/stash` is not."""
    stashes: frozenset[str]
    shallow: bytes
    objects: bytes
    """The id of the tree of its object folder."""
    has_reftable: bool
    """Its refs are in a binary form, which is not read."""

    @property
    def own(self) -> dict[str, str]:
        return {name: tip for name, tip in self.refs.items() if name.startswith(_OWN_REFS)}

    @property
    def tips(self) -> frozenset[str]:
        return frozenset(self.refs.values()) | self.stashes


def is_repository(listing: Mapping[str, Entry]) -> bool:
    return "HEAD" in listing and all(is_folder(listing.get(name)) for name in ("objects", "refs"))


def repositories(
    objects: Objects, top: bytes, barren: set[bytes], folder: str = ""
) -> dict[str, RefState]:
    """Finds every git folder in a tree, bare ones and those of submodules too.

    `barren` are the trees that are known to hold none. It adds to them.
    """
    listing, found = trees.read(objects, top), {}
    if is_repository(listing):
        found[folder] = _read(objects, top, listing)
        listing = {name: entry for name, entry in listing.items() if name == "modules"}
    for name, entry in listing.items():
        if entry.is_folder and entry.id not in barren:
            found |= repositories(objects, entry.id, barren, join(folder, name))
    if not found:
        barren.add(top)
    return found


def what_is_lost(
    objects: Objects,
    git: Git,
    folder: Path,
    old: RefState,
    new: RefState,
    stashes: frozenset[str],
) -> Iterator[str]:
    """Yields each loss of the git folder, in words. Only the given `stashes` matter."""
    if dropped := (old.stashes & stashes) - new.tips:
        yield f"{len(dropped):,} {'stash is' if len(dropped) == 1 else 'stashes are'} gone"
    try:
        if lost := _lost_commits(objects, git, folder / "objects", old, new):
            yield lost
    except subprocess.TimeoutExpired:
        yield "its history takes too long to read, so a loss may go unnoticed"


def _lost_commits(
    objects: Objects, git: Git, folder: Path, old: RefState, new: RefState
) -> str | None:
    moved = {name: tip for name, tip in old.own.items() if tip not in new.tips}
    has_fewer = any(not each.new for each in trees.compare(objects, old.objects, new.objects))
    if has_fewer and git.commits(folder, new.shallow, set(new.own.values())) is None:
        return "commits that its branches need are gone"
    if not moved or new.has_reftable:
        return None
    made = Counter(git.commits(folder, new.shallow, new.tips - old.tips, set(moved.values())) or ())

    def count(*names: str) -> int | None:
        """Returns how many commits these refs have lost, or None if those are no longer there."""
        left = git.commits(folder, new.shallow, {moved[name] for name in names}, new.tips)
        return None if left is None else (Counter(left) - made).total()

    if (total := count(*moved)) == 0:
        return None
    losers = list(islice((name for name in sorted(moved) if count(name) != 0), _MOST_NAMED + 1))
    names = ", ".join(plain(name.split("/", 2)[2]) for name in losers[:_MOST_NAMED])
    names = (names or "its branches") + " and others" * (len(losers) > _MOST_NAMED)
    if total is None:
        return f"commits that were on {names} are gone"
    return f"nothing leads to {counted(total, 'commit')} of {names} any more"


def _read(objects: Objects, top: bytes, listing: Mapping[str, Entry]) -> RefState:
    def text(entry: Entry | None) -> str:
        return content(objects, entry).decode(errors="replace")

    refs = packed_refs(text(listing.get("packed-refs")))
    loose = {"HEAD": listing["HEAD"]}
    for name in ("refs", "worktrees"):
        for path, _, entry in trees.compare(objects, None, trees.subtree(listing.get(name)), name):
            if entry and (name == "refs" or re.fullmatch(r"worktrees/[^/]+/HEAD", path)):
                loose[path] = entry
    refs |= {name: found[0] for name in loose if (found := re.match(OBJECT_ID, text(loose[name])))}
    log = text(trees.find(objects, top, ["logs/refs/stash"])["logs/refs/stash"])
    newest = refs.pop("refs/stash", None)
    stashes = (
        [newest, *re.findall(rf"^{OBJECT_ID} ({OBJECT_ID}) ", log, re.MULTILINE)] if newest else []
    )
    shallow = text(listing.get("shallow")).encode()
    has_reftable = "reftable" in listing
    return RefState(refs, frozenset(stashes), shallow, listing["objects"].id, has_reftable)
