"""Tells a copied git index of the copied files' inodes, or `git status` would read every file.

Only an entry that described the original, to the nanosecond, is made to describe its copy.
"""

import hashlib
import os
import struct
from collections.abc import Mapping

_HEADER = struct.Struct(">4sII")
_STATUS = struct.Struct(">II12sIIII")
"""An entry's ctime in two parts, its mtime and device, its inode, mode, user and group."""
_ID_AT = 40
_EXTENDED = 0x40
_SECOND = 1_000_000_000

Twins = Mapping[tuple[int, int], tuple[int, int]]
Owner = tuple[int, int]
"""The user and group that the box sees as the owner of the user's files."""


def refreshed(index: bytes, twins: Twins, owner: Owner, algorithm: str) -> bytes:
    """Returns the index for the copy. One that is malformed is returned as it is."""
    id_size = hashlib.new(algorithm).digest_size
    body = bytearray(index[:-id_size])
    try:
        _refresh(body, twins, owner, id_size)
    except (struct.error, ValueError, IndexError):
        return index
    return bytes(body) + hashlib.new(algorithm, body).digest()


def _refresh(body: bytearray, twins: Twins, owner: Owner, id_size: int) -> None:
    signature, version, count = _HEADER.unpack_from(body)
    if signature != b"DIRC" or version not in (2, 3, 4):
        raise ValueError("not an index")
    at, own = _HEADER.size, (os.geteuid(), os.getegid())
    for _ in range(count):
        seconds, nanoseconds, kept, inode, mode, user, group = _STATUS.unpack_from(body, at)
        if twin := twins.get((inode, seconds * _SECOND + nanoseconds)):
            inode, (seconds, nanoseconds) = twin[0] & 0xFFFFFFFF, divmod(twin[1], _SECOND)
            if (user, group) == own:
                user, group = owner
            _STATUS.pack_into(body, at, seconds, nanoseconds, kept, inode, mode, user, group)
        flags = at + _ID_AT + id_size
        name = flags + (4 if body[flags] & _EXTENDED else 2)
        if version == 4:  # A number comes before the name, and no padding after it.
            while body[name] & 0x80:
                name += 1
            at = body.index(0, name + 1) + 1
        else:
            at += (body.index(0, name) - at + 8) & ~7
