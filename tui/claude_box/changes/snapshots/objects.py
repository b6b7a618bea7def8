"""Stores content under its BLAKE3 hash, in pack files that never change once they are written.

A pack is the objects one after another, then an index of (id, offset, size), then the number of
objects and the format's name. It gets its file name only when it is whole, so a crash or a full
disk cannot harm what is already stored.

SHA-256 would be half of a first snapshot's time on a processor that has no instruction for it.
"""

import os
import struct
from collections import defaultdict
from collections.abc import Collection, Container, Iterable, Iterator
from pathlib import Path
from typing import BinaryIO, NamedTuple

from blake3 import blake3

from claude_box.errors import ClaudeBoxError
from claude_box.folders import private_folder

CHUNK = 1 << 20

_FORMAT = b"claude-box pack 1"
_INDEX_ENTRY = struct.Struct(">32sQQ")
_TRAILER = struct.Struct(f">Q{len(_FORMAT)}s")


class Damaged(ClaudeBoxError):
    def __init__(self, folder: Path) -> None:
        super().__init__(f"part of a snapshot in {folder} is missing or damaged")


class _Draft(NamedTuple):
    path: Path
    file: BinaryIO
    entries: list[bytes]


def object_id(content: bytes) -> bytes:
    return blake3(content).digest()


def id_of_chunks(chunks: Iterable[bytes]) -> bytes:
    digest = blake3()
    for chunk in chunks:
        digest.update(chunk)
    return digest.digest()


class Objects:
    """New objects can be read at once, and last from `commit` on."""

    def __init__(self, folder: Path) -> None:
        self._folder = private_folder(folder)
        self._places: dict[bytes, tuple[int, int, int]] = {}
        """Each object's pack number, offset and size."""
        self._packs: list[Path] = []
        self._draft: _Draft | None = None
        self._draft_number = self._draft_size = 0
        self.load_new_packs()

    def __contains__(self, wanted: bytes) -> bool:
        return wanted in self._places

    @property
    def ids(self) -> Container[bytes]:
        """Answers `in` as the store does, without the cost of a call."""
        return self._places

    def size(self, ids: Iterable[bytes]) -> int:
        return sum(self._places[each][2] for each in ids if each in self._places)

    def add(self, content: bytes) -> bytes:
        """Stores the content and returns its id."""
        new = blake3(content).digest()
        if new not in self._places:
            self._open_draft().file.write(content)
            self._register(new, len(content))
        return new

    def add_chunks(self, chunks: Iterable[bytes]) -> tuple[bytes, int]:
        """Stores content that need not fit in memory, and returns its id and size."""
        file, digest, size = self._open_draft().file, blake3(), 0
        try:
            for chunk in chunks:
                digest.update(chunk)
                size += file.write(chunk)
            if (new := digest.digest()) not in self._places:
                self._register(new, size)
        finally:
            if file.tell() != self._draft_size:  # It was stored already, or could not be read.
                file.truncate(file.seek(self._draft_size))
        return new, size

    def read(self, wanted: bytes) -> bytes:
        return b"".join(self.chunks(wanted))

    def chunks(self, wanted: bytes) -> Iterator[bytes]:
        """Yields the content. Raises Damaged, at the end, if it is not what was stored."""
        if wanted not in self._places:
            self.load_new_packs()
        if wanted not in self._places:
            raise Damaged(self._folder)
        if self._draft:
            self._draft.file.flush()
        number, offset, size = self._places[wanted]
        digest = blake3()
        with open(self._packs[number], "rb", buffering=0) as pack:
            for start in range(0, size, CHUNK):
                chunk = os.pread(pack.fileno(), min(CHUNK, size - start), offset + start)
                digest.update(chunk)
                yield chunk
        if digest.digest() != wanted:
            raise Damaged(self._folder)

    def commit(self) -> None:
        if self._draft and self._draft.entries:
            path, file, index = self._draft
            with file:
                file.write(b"".join(index) + _TRAILER.pack(len(index), _FORMAT))
            self._packs[self._draft_number] = path.rename(path.with_suffix(".pack"))
            self._draft = None
        self.close()

    def sync(self) -> None:
        """Waits until every committed object is on the disk."""
        for path in self._folder.glob("*.pack"):
            with open(path, "rb", buffering=0) as pack:
                os.fsync(pack.fileno())

    def close(self) -> None:
        """Drops what was not committed."""
        if self._draft:
            self._draft.path.unlink(missing_ok=True)
            self._draft.file.raw.close()  # type: ignore[attr-defined]  # Flushing may fail again.
            self._draft = None

    def keep_only(self, live: Collection[bytes]) -> None:
        """Rewrites each pack that is more than half unused. No other process may be reading."""
        used: defaultdict[int, list[bytes]] = defaultdict(list)
        for each in filter(self.__contains__, live):
            used[self._places[each][0]].append(each)
        dropped = list(self._folder.glob("*.draft"))
        for number, path in enumerate(tuple(self._packs)):
            size = sum(self._places[each][2] + _INDEX_ENTRY.size for each in used[number])
            if size * 2 < path.stat().st_size - _TRAILER.size or not used[number]:
                for each in used[number]:
                    for chunk in self.chunks(each):
                        self._open_draft().file.write(chunk)
                    self._register(each, self._places[each][2])
                dropped.append(path)
        if self._draft:
            self.commit()
            self.sync()
        for path in dropped:
            path.unlink()

    def _open_draft(self) -> _Draft:
        if self._draft is None:
            path = self._folder / f"{os.urandom(8).hex()}.draft"
            descriptor = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600)
            self._draft = _Draft(path, os.fdopen(descriptor, "wb", buffering=CHUNK), [])
            self._draft_number, self._draft_size = len(self._packs), 0
            self._packs.append(path)
        return self._draft

    def _register(self, new: bytes, size: int) -> None:
        self._open_draft().entries.append(_INDEX_ENTRY.pack(new, self._draft_size, size))
        self._places[new] = (self._draft_number, self._draft_size, size)
        self._draft_size += size

    def load_new_packs(self) -> None:
        for path in sorted(set(self._folder.glob("*.pack")) - set(self._packs)):
            number = len(self._packs)
            self._packs.append(path)
            self._places |= {each: (number, at, size) for each, at, size in _read_index(path)}


def _read_index(path: Path) -> Iterable[tuple[bytes, int, int]]:
    """Reads a pack's index. A pack that a power cut left short counts as empty."""
    with open(path, "rb") as pack:
        end = pack.seek(0, os.SEEK_END) - _TRAILER.size
        if end < 0:
            return ()
        count, name = _TRAILER.unpack(os.pread(pack.fileno(), _TRAILER.size, end))
        if name != _FORMAT or count * _INDEX_ENTRY.size > end:
            return ()
        pack.seek(end - count * _INDEX_ENTRY.size)
        return _INDEX_ENTRY.iter_unpack(pack.read(count * _INDEX_ENTRY.size))
