"""Reads a copy's branches, tags and stashes from its snapshots, without running git on them."""

import re
from collections.abc import Iterable

from claude_box.changes.snapshots import trees
from claude_box.changes.snapshots.objects import Objects
from claude_box.changes.snapshots.trees import Entry

REFTABLE = "reftable"
"""Stands for the refs of a repository that keeps them in git's binary format."""

_ID = r"([0-9a-f]{64}|[0-9a-f]{40})"
_HOLDS_REFS = re.compile(
    r"((?:.*?/)??\.git(?:/modules/.+?)??)/"
    r"(?:HEAD|packed-refs|refs/.*|reftable/.*|logs/refs/stash|worktrees/[^/]+/HEAD)",
    re.DOTALL,
)
_MOST_BYTES = 64 << 20


def repositories(changed_paths: Iterable[str]) -> set[str]:
    """Returns the git folders whose refs are among these paths."""
    return {found[1] for found in map(_HOLDS_REFS.fullmatch, changed_paths) if found}


def tips(objects: Objects, tree: bytes, git_folder: str) -> dict[str, str]:
    """Returns the object that each ref, stash and detached HEAD names."""

    def find(path: str) -> Entry | None:
        return trees.find(objects, tree, [f"{git_folder}/{path}"])[f"{git_folder}/{path}"]

    def text(entry: Entry | None) -> str:
        is_readable = entry and entry.is_file and entry.size <= _MOST_BYTES
        return objects.read(entry.id).decode(errors="replace") if entry and is_readable else ""

    found = {name: x for x, name in re.findall(rf"(?m)^{_ID} (.+)$", text(find("packed-refs")))}
    loose = {
        c.path: c.new for c in trees.compare(objects, None, trees.subtree(find("refs")), "refs")
    }
    worktrees = trees.read(objects, trees.subtree(find("worktrees")))
    loose |= {path: find(path) for path in ("HEAD", *(f"worktrees/{x}/HEAD" for x in worktrees))}
    for name, entry in loose.items():
        if match := re.fullmatch(rf"{_ID}\s*", text(entry)):
            found[name] = match[1]
    stashes = re.findall(rf"(?m)^\w+ {_ID} ", text(find("logs/refs/stash")))
    if found.get("refs/stash") in stashes:
        del found["refs/stash"]
    found |= {f"stash@{{{number}}}": each for number, each in enumerate(reversed(stashes))}
    if tables := trees.subtree(find(REFTABLE)):
        found[REFTABLE] = tables.hex()
    return found
