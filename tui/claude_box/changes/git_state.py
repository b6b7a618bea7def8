"""Tells what changes to the files in a git folder mean for its refs, HEAD, config and hooks.

A ref is a file of its own or a line in `packed-refs`, and `git gc` moves it from one to the other.
"""

import re
from collections.abc import Iterator, Sequence

from claude_box.changes.snapshots import trees
from claude_box.changes.snapshots.objects import Objects
from claude_box.changes.snapshots.roots import Root
from claude_box.changes.snapshots.trees import Change, Entry, join

OBJECT_ID = r"[0-9a-f]{40}(?:[0-9a-f]{24})?"
_LARGEST_READ = 64 << 20


def content(objects: Objects, entry: Entry | None) -> bytes:
    """Reads one of git's own files. What is not a file of a sensible size counts as empty."""
    is_readable = entry and entry.is_file and entry.size <= _LARGEST_READ
    return objects.read(entry.id) if entry and is_readable else b""


def packed_refs(text: str) -> dict[str, str]:
    """Returns each object id by its ref's name."""
    return {name: tip for tip, name in re.findall(rf"^({OBJECT_ID}) (refs/.+)$", text, re.M)}


def changed_state(
    objects: Objects, root: Root, changes: Sequence[Change], others: bytes
) -> Iterator[tuple[str, bool, bool]]:
    """Yields each thing that differs, with whether it was there before and is there after.

    A ref is named by the path of its own file. What is not among the `changes` is as the tree
    `others` has it.
    """
    by_folder: dict[str, dict[str, Change]] = {}
    for change in changes:
        if (folder := root.git_folder(change.path)) is not None:
            by_folder.setdefault(folder, {})[root.in_git_folder(change.path) or ""] = change
    for folder, changed in by_folder.items():
        for name, before, after in _in_folder(objects, folder, changed, others):
            yield join(folder, name), before, after


def _in_folder(
    objects: Objects, folder: str, changed: dict[str, Change], others: bytes
) -> Iterator[tuple[str, bool, bool]]:
    def sides(name: str) -> tuple[str, str]:
        if name in changed:
            return text(changed[name].old), text(changed[name].new)
        (entry,) = trees.find(objects, others, [join(folder, name)]).values()
        return (text(entry),) * 2

    def text(entry: Entry | None) -> str:
        return content(objects, entry).decode(errors="replace").strip()

    was_packed, is_packed = map(packed_refs, sides("packed-refs"))
    refs = {name for name, _ in was_packed.items() ^ is_packed.items()}
    refs |= {name for name in changed if name.startswith("refs/")}
    refs |= {"refs/stash"} if "logs/refs/stash" in changed else set()
    for name in sorted(refs):
        old, new = sides(name)
        old, new = old or was_packed.get(name, ""), new or is_packed.get(name, "")
        if old != new or (name == "refs/stash" and old and "logs/refs/stash" in changed):
            yield name, bool(old), bool(new)
    for name, change in changed.items():
        if name not in refs and _is_notable(name):
            yield name, bool(change.old), bool(change.new)


def _is_notable(in_git_folder: str) -> bool:
    names = in_git_folder.split("/")
    if "logs" in names or names[-1].endswith(".sample"):
        return False
    return names[-1] in ("HEAD", "config", "tables.list") or names[0] == "hooks"
