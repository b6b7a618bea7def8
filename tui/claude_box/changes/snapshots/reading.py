"""Reads the files that a snapshot does not know yet, on several cores if they are many."""

import errno
import os
import stat
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

from claude_box.changes.snapshots import nofollow
from claude_box.changes.snapshots.objects import CHUNK, Objects
from claude_box.changes.snapshots.statcache import NO_KEY, Key, is_settled, key_of
from claude_box.changes.snapshots.trees import ENTRY
from claude_box.changes.snapshots.workers import Workers

_BATCH = 128
_FILE_COST = 16 << 10
"""Opening a file takes about as long as storing this many bytes."""
_LEAST_TO_SHARE = 32 << 20
"""Less work than this, in bytes, does not pay for a fork."""

Read = tuple[bytes, Key]
"""A packed entry, and the key that the stat cache may remember it by."""


class _Batch(NamedTuple):
    cost: int
    folder: str
    names: Sequence[str]


def store_file(objects: Objects, descriptor: int, status: os.stat_result) -> bytes:
    """Stores the content of an open file, and returns its packed entry."""
    if status.st_size <= CHUNK:
        content = os.pread(descriptor, status.st_size, 0)
        return ENTRY.pack(status.st_mode, len(content), objects.add(content))
    os.lseek(descriptor, 0, os.SEEK_SET)
    stored, length = objects.add_chunks(nofollow.chunks(descriptor, status.st_size))
    return ENTRY.pack(status.st_mode, length, stored)


def read_all(
    objects: Objects,
    top: int,
    wanted: Mapping[str, Mapping[str, int]],
    largest: int,
    progress: Callable[[int], None],
) -> Iterator[tuple[str, str, Read | OSError]]:
    """Yields each folder and name with its result. A file past `largest` bytes is an error.

    `wanted` gives the sizes of the files to read, by folder and name.
    """
    batches = sorted(_batches(wanted), reverse=True)  # So that no worker ends on a large one.
    workers = Workers(alone=sum(batch.cost for batch in batches) < _LEAST_TO_SHARE)
    if workers.count > 1:
        objects.commit()  # Each worker writes a pack of its own.

    def work(numbers: Iterable[int]) -> dict[int, list[Read | OSError]]:
        results = {}
        for number in numbers:
            _, path, names = batches[number]
            results[number] = _read_batch(objects, top, path, names, largest)
            workers.advance(len(names), progress)
        if workers.number:
            objects.commit()
        return results

    for results in workers.share(len(batches), work):
        for number, reads in results.items():
            _, path, names = batches[number]
            for name, read in zip(names, reads, strict=True):
                if isinstance(read, PermissionError):
                    read = _read_closed(objects, top, path, name, largest)
                yield path, name, read
    if workers.count > 1:
        objects.load_new_packs()


def _batches(wanted: Mapping[str, Mapping[str, int]]) -> Iterator[_Batch]:
    for path, sizes in wanted.items():
        names = list(sizes)
        for start in range(0, len(names), _BATCH):
            some = names[start : start + _BATCH]
            yield _Batch(sum(map(sizes.__getitem__, some)) + len(some) * _FILE_COST, path, some)


def _read_batch(
    objects: Objects, top: int, path: str, names: Sequence[str], largest: int
) -> list[Read | OSError]:
    try:
        folder = nofollow.handle_below(top, path)
    except OSError as error:
        return [error] * len(names)
    try:
        return [_read(objects, folder, name, largest) for name in names]
    finally:
        os.close(folder)


def _read_closed(objects: Objects, top: int, path: str, name: str, largest: int) -> Read | OSError:
    """Lifts the modes of the folders on the way, which workers would do against one another."""
    try:
        with nofollow.folder_below(top, path) as folder:
            return _read(objects, folder, name, largest)
    except OSError as error:
        return error


def _read(objects: Objects, folder: int, name: str, largest: int) -> Read | OSError:
    began = time.time_ns()
    try:
        try:
            descriptor = nofollow.open_file(folder, name)
        except OSError as error:
            if error.errno != errno.ELOOP:
                raise
            target = os.fsencode(os.readlink(name, dir_fd=folder))
            return ENTRY.pack(stat.S_IFLNK | 0o777, len(target), objects.add(target)), NO_KEY
    except OSError as error:
        return error
    try:
        status = os.fstat(descriptor)
        if not stat.S_ISREG(status.st_mode):
            return FileNotFoundError(errno.ENOENT, name)
        if status.st_size > largest:
            return OSError(errno.EFBIG, os.strerror(errno.EFBIG), name)
        key = key_of(status) if is_settled(status.st_ctime_ns, began) else NO_KEY
        return store_file(objects, descriptor, status), key
    finally:
        os.close(descriptor)
