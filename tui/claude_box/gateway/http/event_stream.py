"""Splits AWS's binary event stream, `application/vnd.amazon.eventstream`, into its payloads.

A frame is its own length, its headers' length and a checksum of the two, then the headers, the
payload and a checksum of it all. Each number takes four bytes.
"""

import struct
import zlib
from collections.abc import Iterator

CONTENT_TYPE = b"application/vnd.amazon.eventstream"

_PRELUDE = struct.Struct(">III")
_CHECKSUM_SIZE = 4


def take_payloads(pending: bytearray) -> Iterator[bytearray]:
    """Remove each whole frame from the start of `pending`. Raises ValueError at a broken one."""
    while len(pending) >= _PRELUDE.size:
        size, headers_size, checksum = _PRELUDE.unpack_from(pending)
        start, end = _PRELUDE.size + headers_size, size - _CHECKSUM_SIZE
        if checksum != zlib.crc32(pending[: _PRELUDE.size - _CHECKSUM_SIZE]) or start > end:
            raise ValueError("not a frame of an event stream")
        if len(pending) < size:
            return
        payload = pending[start:end]
        del pending[:size]
        yield payload
