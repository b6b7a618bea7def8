"""A folder's stored form, and the differences between two of them.

A tree is an object that lists a folder: the number of entries, a (mode, size, id) for each, and
their names. Equal folders have equal ids, so a comparison visits only what differs.
"""

import functools
import os
import stat
import struct
from collections import defaultdict
from collections.abc import Container, Iterable, Iterator, Mapping, Sequence
from enum import IntEnum
from typing import NamedTuple

from claude_box.changes.snapshots.objects import Objects

ENTRY = struct.Struct(">IQ32s")
_COUNT = struct.Struct(">I")


class Omission(IntEnum):
    """Why a path is not recorded. It is stored in place of the entry's mode."""

    GUARDED = 1
    DEPENDENCIES = 2
    LARGE = 3
    SPECIAL = 4
    UNREADABLE = 5
    DEEP = 6


class Entry(NamedTuple):
    mode: int
    size: int = 0
    id: bytes = bytes(32)
    """That of a file's content, a symlink's target or a folder's tree."""

    @property
    def is_folder(self) -> bool:
        return stat.S_ISDIR(self.mode)

    @property
    def is_file(self) -> bool:
        return stat.S_ISREG(self.mode)

    @property
    def omission(self) -> Omission | None:
        return None if stat.S_IFMT(self.mode) else Omission(self.mode)


_ABSENT = Entry(0)


class Change(NamedTuple):
    path: str
    """From the top of the tree."""
    old: Entry | None
    new: Entry | None

    @property
    def omission(self) -> Omission | None:
        """Why one side is not recorded, so that the change can be neither shown nor repeated."""
        return (self.old and self.old.omission) or (self.new and self.new.omission) or None

    def reversed(self) -> "Change":
        return Change(self.path, self.new, self.old)


def is_folder(entry: Entry | None) -> bool:
    return entry is not None and entry.is_folder


def alike(one: Entry | None, other: Entry | None) -> bool:
    """Compares two entries, without looking into folders."""
    if one and other and one.is_folder:
        return one.mode == other.mode
    return one == other


def join(folder: str, name: str) -> str:
    return f"{folder}/{name}" if folder else name


def write(objects: Objects, packed: Mapping[str, bytes]) -> bytes:
    """Stores a tree, given each name's entry as `ENTRY` packs it, and returns its id."""
    names = sorted(packed)
    entries = b"".join([packed[name] for name in names])
    return objects.add(_COUNT.pack(len(names)) + entries + os.fsencode("\0".join(names)))


def read(objects: Objects, tree: bytes | None) -> dict[str, Entry]:
    return dict(zip(*_parse(objects.read(tree)), strict=False)) if tree else {}


def find(objects: Objects, tree: bytes, paths: Iterable[str]) -> dict[str, Entry | None]:
    """Returns the tree's entry at each path."""

    @functools.cache
    def listing(folder: str) -> dict[str, Entry]:
        return read(objects, subtree(entry(folder)) if folder else tree)

    def entry(path: str) -> Entry | None:
        folder, _, name = path.rpartition("/")
        return listing(folder).get(name)

    return {path: entry(path) for path in paths}


def subtree(entry: Entry | None) -> bytes | None:
    return entry.id if entry and entry.is_folder else None


def compare(
    objects: Objects, old: bytes | None, new: bytes | None, folder: str = ""
) -> Iterator[Change]:
    """Yields each path that differs, a folder before what it holds. None is an empty tree."""
    if old == new:
        return
    olds, news = read(objects, old), read(objects, new)
    for name in sorted(olds.keys() | news.keys()):
        before, after = olds.get(name), news.get(name)
        if before == after:
            continue
        change = Change(join(folder, name), before, after)
        if not alike(before, after):
            yield change
        if not (after and after.omission):
            yield from compare(objects, subtree(before), subtree(after), change.path)


def patched(objects: Objects, tree: bytes | None, entries: Mapping[str, Entry | None]) -> bytes:
    """Stores the tree that has these entries at these paths, and returns its id.

    A folder's entry sets only its mode. A folder that is needed and not given is made.
    """
    listing = read(objects, tree)
    below: defaultdict[str, dict[str, Entry | None]] = defaultdict(dict)
    for path, entry in entries.items():
        name, _, rest = path.partition("/")
        if rest:
            below[name][rest] = entry
        elif entry is None:
            listing.pop(name, None)
        elif entry.is_folder:
            listing[name] = entry._replace(id=subtree(listing.get(name)) or write(objects, {}))
        else:
            listing[name] = entry
    for name, inner in below.items():
        folder = listing.get(name)
        if is_folder(folder) or any(inner.values()):
            mode = folder.mode if folder and folder.is_folder else stat.S_IFDIR | 0o755
            listing[name] = Entry(mode, 0, patched(objects, subtree(folder), inner))
    return write(objects, {name: ENTRY.pack(*entry) for name, entry in listing.items()})


def reachable(objects: Objects, tops: Iterable[bytes], known: Container[bytes]) -> set[bytes]:
    """Returns the id of every object that these trees need, passing over the `known` trees."""
    pending = list(tops)
    trees: set[bytes] = set()
    files: set[bytes] = set()
    while pending:
        if (tree := pending.pop()) not in trees and tree not in known and tree in objects:
            trees.add(tree)
            entries = read(objects, tree).values()
            pending += (entry.id for entry in entries if entry.is_folder)
            files.update(entry.id for entry in entries if not entry.is_folder)
    return trees | files


def write_changes(objects: Objects, changes: Sequence[Change]) -> bytes:
    """Stores a list of changes, laid out as a tree is with two entries a name. Returns its id."""
    entries = b"".join(ENTRY.pack(*(each or _ABSENT)) for _, *pair in changes for each in pair)
    paths = os.fsencode("\0".join(change.path for change in changes))
    return objects.add(_COUNT.pack(2 * len(changes)) + entries + paths)


def read_changes(objects: Objects, stored: bytes) -> list[Change]:
    names, entries = _parse(objects.read(stored))
    sides = [None if entry == _ABSENT else entry for entry in entries]
    return list(map(Change, names, sides[::2], sides[1::2]))


def _parse(content: bytes) -> tuple[list[str], Iterator[Entry]]:
    end = _COUNT.size + _COUNT.unpack_from(content)[0] * ENTRY.size
    entries = map(Entry._make, ENTRY.iter_unpack(content[_COUNT.size : end]))
    return os.fsdecode(content[end:]).split("\0"), entries
