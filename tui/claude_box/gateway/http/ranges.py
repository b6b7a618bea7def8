"""Keeps a range request from cutting a secret, of which a part would not be recognised.

The server is asked for a margin on each side of the range. The response is blanked, and then cut
back to what the client asked for.
"""

import re
from collections.abc import Iterator
from typing import NamedTuple

import h11

from claude_box.gateway.failures import Unreachable
from claude_box.gateway.http.connection import header
from claude_box.gateway.http.content_coding import WITHHELD, BodyFilter
from claude_box.gateway.http.targets import Headers

_RANGE = re.compile(rb"bytes=(?=.*\d)(\d{0,18})-(\d{0,18})", re.IGNORECASE)
_CONTENT_RANGE = re.compile(rb"bytes (\d{1,18})-(\d{1,18})/(\d{1,18}|\*)", re.IGNORECASE)
_OF_THE_WIDER_BODY = frozenset(
    b"content-length content-range content-md5 content-digest transfer-encoding".split()
)


class Range(NamedTuple):
    """With no `first`, `last` is a number of bytes at the end, as in the header."""

    first: int | None
    last: int | None

    def widened(self, margin: int) -> bytes:
        first = b"" if self.first is None else b"%d" % max(self.first - margin, 0)
        last = b"" if self.last is None else b"%d" % (self.last + margin)
        return b"bytes=%s-%s" % (first, last)

    def within(self, sent: range) -> range:
        """Return the positions that were asked for, of those that the server has sent."""
        if self.first is None:
            return range(max(sent.stop - (self.last or 0), sent.start), sent.stop)
        stop = sent.stop if self.last is None else min(self.last + 1, sent.stop)
        return range(max(self.first, sent.start), stop)


def widen(headers: Headers, margin: int) -> tuple[Headers, Range | None]:
    """Return the headers to send, and the range that the client asked for.

    Anything but one range of bytes is dropped, since a client must be ready for the whole body.
    """
    value = b",".join(value for name, value in headers if name.lower() == b"range")
    if value and not value.lower().startswith(b"bytes"):
        return headers, None  # Some APIs count items with it.
    others = [pair for pair in headers if pair[0].lower() != b"range"]
    if not (match := _RANGE.fullmatch(value)):
        return others, None
    wanted = Range(*(int(each) if each else None for each in match.groups()))
    return [*others, (b"Range", wanted.widened(margin))], wanted


def cut_back(
    head: h11.Response, body: BodyFilter, wanted: Range
) -> tuple[h11.Response, BodyFilter]:
    """Return a 206 response as it would be for the range that was wanted. Raises Unreachable."""
    match = _CONTENT_RANGE.fullmatch(header(head, b"content-range"))
    if match is None or body.changes_length:
        raise Unreachable(f"its partial response is compressed or has no range, {WITHHELD}")
    sent = range(int(match[1]), int(match[2]) + 1)
    kept = wanted.within(sent)
    span = b"%d-%d" % (kept.start, kept.stop - 1) if kept else b"*"
    headers = [
        *(pair for pair in head.headers.raw_items() if pair[0].lower() not in _OF_THE_WIDER_BODY),
        (b"Content-Range", b"bytes %s/%s" % (span, match[3])),
        (b"Content-Length", b"%d" % len(kept)),
    ]
    status, reason = (206, head.reason) if kept else (416, b"Range Not Satisfiable")
    cut = _Cut(body, kept.start - sent.start, len(kept))
    return h11.Response(status_code=status, headers=headers, reason=reason), cut


class _Cut(BodyFilter):
    def __init__(self, body: BodyFilter, skipped: int, kept: int) -> None:
        self._body, self._to_skip, self._to_keep = body, skipped, kept

    def feed(self, piece: bytes) -> Iterator[bytes]:
        return map(self._cut, self._body.feed(piece))

    def finish(self) -> bytes:
        rest = self._cut(self._body.finish())
        if self._to_keep:
            raise Unreachable("its partial response is cut short")
        return rest

    def _cut(self, piece: bytes) -> bytes:
        kept = piece[self._to_skip : self._to_skip + self._to_keep]
        self._to_skip = max(self._to_skip - len(piece), 0)
        self._to_keep -= len(kept)
        return kept
