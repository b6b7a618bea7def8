"""Blanks secrets in a compressed body: it is unpacked, blanked and packed again, as it streams."""

import zlib
from collections.abc import Iterator

from claude_box.gateway.failures import Unreachable
from claude_box.gateway.http.redaction import Redaction

_GZIP, _ZLIB, _RAW = 16 + zlib.MAX_WBITS, zlib.MAX_WBITS, -zlib.MAX_WBITS
_STEP = 256 << 10
"""The most that is unpacked at a time, however well it was compressed."""
WITHHELD = "so it could not be searched for an injected secret"


class BodyFilter:
    """Passes on a body that is not compressed."""

    changes_length = False

    def __init__(self, redaction: Redaction) -> None:
        self._redaction = redaction

    def feed(self, piece: bytes) -> Iterator[bytes]:
        """Yield what may be passed on. Raises Unreachable for a body that cannot be unpacked."""
        yield self._redaction.feed(piece)

    def finish(self) -> bytes:
        return self._redaction.finish()


class _Compressed(BodyFilter):
    changes_length = True

    def __init__(self, redaction: Redaction, is_gzip: bool) -> None:
        super().__init__(redaction)
        self._format = _GZIP if is_gzip else _ZLIB
        self._start: bytes | None = b""
        """The first bytes, until there are enough to tell the format by."""
        self._unpacker = zlib.decompressobj(self._format)
        self._packer = zlib.compressobj(1, wbits=self._format)

    def feed(self, piece: bytes) -> Iterator[bytes]:
        if self._start is not None:
            piece = self._start = self._start + piece
            if len(piece) < 2:
                return
            self._start = None
            # Some servers send `deflate` without zlib's header.
            if self._format == _ZLIB and (piece[0] & 15 != 8 or int.from_bytes(piece[:2]) % 31):
                self._unpacker = zlib.decompressobj(_RAW)
        text = b""
        while piece or len(text) == _STEP:
            if self._unpacker.eof:  # gzip may have several members.
                if not piece:
                    break
                self._unpacker = zlib.decompressobj(self._format)
            try:
                text = self._unpacker.decompress(piece, _STEP)
            except zlib.error:
                raise Unreachable(f"its compressed response is damaged, {WITHHELD}") from None
            piece = self._unpacker.unused_data or self._unpacker.unconsumed_tail
            yield self._packer.compress(self._redaction.feed(text))
        yield self._packer.flush(zlib.Z_SYNC_FLUSH)

    def finish(self) -> bytes:
        if self._start == b"":
            return b""
        if not self._unpacker.eof:
            raise Unreachable("its compressed response is cut short")
        return self._packer.compress(self._redaction.finish()) + self._packer.flush()


def body_filter(content_encoding: bytes, redaction: Redaction) -> BodyFilter:
    """Raises Unreachable for an encoding that cannot be unpacked."""
    words = (word.strip() for word in content_encoding.lower().split(b","))
    match [word for word in words if word not in (b"", b"identity")]:
        case []:
            return BodyFilter(redaction)
        case [b"gzip" | b"x-gzip" | b"deflate" as coding]:
            return _Compressed(redaction, is_gzip=coding != b"deflate")
    raise Unreachable(f"its response is compressed, and not with gzip or deflate, {WITHHELD}")
