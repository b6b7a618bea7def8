"""Reads git's index as data: versions 2 to 4, split or sparse, SHA-1 or SHA-256."""

import contextlib
import os
import struct
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from claude_box.host.untrusted import read_start

MOST_BYTES = 256 << 20
GITLINK = 0o160000

_EXTENDED = 0x4000
_INTENT_TO_ADD = 0x2000
_LONGEST_NAME = 4096


class IndexEntry(NamedTuple):
    mode: int
    size: int
    object_id: bytes


_Fields = tuple[int, int, bytes]
_Entries = list[tuple[bytes, _Fields | None]]


class _Index(Mapping[str, IndexEntry]):
    """Decodes only the entries that are asked for. A launch asks for few, of very many."""

    def __init__(self, entries: _Entries) -> None:
        self._fields = {name: fields for name, fields in entries if fields and name}

    def __getitem__(self, path: str) -> IndexEntry:
        return IndexEntry(*self._fields[os.fsencode(path)])

    def __iter__(self) -> Iterator[str]:
        return map(os.fsdecode, self._fields)

    def __len__(self) -> int:
        return len(self._fields)


def read_index(git_folder: str, id_size: int = 20) -> Mapping[str, IndexEntry]:
    """Return the tracked files, by path. A missing or malformed index tracks nothing.

    Nor does `git add -N`, which stores no content. A folder that a sparse index has folded is
    one entry, whose path ends in a slash.
    """
    try:
        entries, link = _parse(read_start(f"{git_folder}/index", MOST_BYTES), id_size)
        if any(link[:id_size]):
            shared = read_start(f"{git_folder}/sharedindex.{link[:id_size].hex()}", MOST_BYTES)
            entries = _merge(_parse(shared, id_size)[0], entries, link[id_size:])
    except (struct.error, ValueError, IndexError):
        return {}
    return _Index(entries)


def staged_content(index: bytes) -> object:
    """Returns what an index stages, without the file times that `git status` keeps fresh in it.

    None if it is malformed. The file does not say which hash its repository uses.
    """
    for id_size in (20, 32):
        with contextlib.suppress(struct.error, ValueError, IndexError):
            entries, link = _parse(index, id_size)
            return [(name, entry and (entry[0], entry[2])) for name, entry in entries], link
    return None


def staged_paths(index: bytes) -> set[str]:
    """Returns the paths that an index file names itself. A malformed one names none."""
    for id_size in (20, 32):
        with contextlib.suppress(struct.error, ValueError, IndexError):
            return {os.fsdecode(name) for name, _ in _parse(index, id_size)[0]}
    return set()


def _parse(data: bytes | None, id_size: int) -> tuple[_Entries, bytes]:
    """The entries, and the `link` extension that a split index has."""
    data = data or b""
    signature, version, count = struct.unpack_from(">4sII", data)
    if signature != b"DIRC" or version not in (2, 3, 4):
        raise ValueError("not an index")
    header = struct.Struct(f">24xI8xI{id_size}sH")
    entries: _Entries = []
    at, name = 12, b""
    for _ in range(count):
        mode, size, object_id, flags = header.unpack_from(data, at)
        begin, more_flags = at + header.size, 0
        if flags & _EXTENDED:
            begin, more_flags = begin + 2, data[begin] << 8
        if version == 4:
            dropped, begin = _varint(data, begin)
            end = data.index(0, begin)
            name, at = name[: max(len(name) - dropped, 0)] + data[begin:end], end + 1
        else:
            end = data.index(0, begin)
            name, at = data[begin:end], at + ((end - at + 8) & ~7)
        if len(name) > _LONGEST_NAME:
            raise ValueError("name too long")
        entries.append((name, None if more_flags & _INTENT_TO_ADD else (mode, size, object_id)))
    while at + 8 <= len(data) - id_size:
        extension, size = struct.unpack_from(">4sI", data, at)
        at += 8 + size
        if extension == b"link":
            return entries, data[at - size : at]
    return entries, b""


def _varint(data: bytes, at: int) -> tuple[int, int]:
    value = 0
    for place in range(at, at + 4):
        value |= data[place] & 0x7F
        if data[place] < 0x80:
            return value, place + 1
        value = (value + 1) << 7
    raise ValueError("number too long")


def _merge(shared: _Entries, own: _Entries, bitmaps: bytes) -> _Entries:
    """The first of `own` replace entries of `shared`, and have no names. The rest are new."""
    if not bitmaps:
        return shared + own
    second = 12 + 8 * struct.unpack_from(">4xI", bitmaps)[0]
    replaced = list(_set_bits(bitmaps[second:], len(shared)))
    for place, (_, entry) in zip(replaced, own, strict=False):
        shared[place] = (shared[place][0], entry)
    for place in _set_bits(bitmaps, len(shared)):
        shared[place] = (b"", None)
    return shared + own[len(replaced) :]


def _set_bits(bitmap: bytes, limit: int) -> Iterator[int]:
    """EWAH: a marker word holds a run of equal words, and the count of plain ones after it."""
    (count,) = struct.unpack_from(">4xI", bitmap)
    words = iter(struct.unpack_from(f">{count}Q", bitmap, 8))
    place = 0
    for marker in words:
        run = 64 * (marker >> 1 & 0xFFFFFFFF)
        if marker & 1:
            yield from range(place, min(place + run, limit))
        place += run
        for _, word in zip(range(marker >> 33), words, strict=False):
            yield from (place + bit for bit in range(64) if word >> bit & 1)
            place += 64
