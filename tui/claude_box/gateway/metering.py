"""Reads how many tokens a model request used from its answer, as that passes into the box.

An answer is one JSON document, or server-sent events or AWS's frames that each hold one. If it
does not say all that was used, as when the client hangs up half way, the rest is estimated from
the bytes that went by. Otherwise hanging up would be free.
"""

import json
import zlib

import h11

from claude_box.gateway.http import event_stream
from claude_box.gateway.http.connection import header
from claude_box.gateway.providers.interface import Provider
from claude_box.policy.usage import Usage

BYTES_A_TOKEN = 4
_LONGEST_DOCUMENT = 16 << 20
_ANY_ZLIB_HEADER = zlib.MAX_WBITS | 32


class Meter:
    def __init__(self, provider: Provider, request_size: int) -> None:
        self._provider, self._request_size = provider, request_size
        self._counted = Usage()
        self._written = self._unread = 0
        """Bytes of the model's output, and bytes of the answer that could not be understood."""
        self._is_final = self._has_failed = self._is_stream = self._is_framed = False
        self._is_readable = True
        self._inflater: zlib._Decompress | None = None
        self._pending = bytearray()

    def see(self, event: h11.Event) -> None:
        if isinstance(event, h11.Response):
            self._begin(event)
        elif isinstance(event, h11.Data) and not self._has_failed:
            self._feed(bytes(event.data))

    def _begin(self, head: h11.Response) -> None:
        self._has_failed = head.status_code >= 300
        kind = header(head, b"content-type").lower()
        self._is_stream = kind.startswith(b"text/event-stream")
        self._is_framed = kind.startswith(event_stream.CONTENT_TYPE)
        encoding = header(head, b"content-encoding").strip().lower()
        if encoding in (b"gzip", b"x-gzip", b"deflate"):
            self._inflater = zlib.decompressobj(_ANY_ZLIB_HEADER)
        else:
            self._is_readable = encoding in (b"", b"identity")

    def _feed(self, data: bytes) -> None:
        if self._is_readable and self._inflater:
            try:
                data = self._inflater.decompress(data, _LONGEST_DOCUMENT)
                self._is_readable = not self._inflater.unconsumed_tail
            except zlib.error:
                self._is_readable = False
        if not self._is_readable or len(self._pending) + len(data) > _LONGEST_DOCUMENT:
            self._is_readable = False
            self._unread += len(data)
            return
        self._pending += data
        if self._is_framed:
            try:
                for payload in event_stream.take_payloads(self._pending):
                    self._read(payload)
            except ValueError:
                self._is_readable = False
        elif self._is_stream and b"\n" in data:
            *lines, self._pending = self._pending.split(b"\n")
            for line in lines:
                if line.startswith(b"data:"):
                    self._read(line[5:])

    def finish(self) -> Usage:
        """Return what the request used. Call it only if the API was sent the request."""
        if self._has_failed:
            return Usage()
        self._read(self._pending.removeprefix(b"data:"))
        counted = self._counted
        if self._is_final:
            return counted
        if not counted.total:
            counted = Usage(input_tokens=_tokens_in(self._request_size))
        written = _tokens_in(self._written + self._unread)
        return counted._replace(output_tokens=max(counted.output_tokens, written))

    def _read(self, document: bytearray) -> None:
        try:
            report = self._provider.used(json.loads(document))
        except (ValueError, RecursionError):
            self._unread += len(document.strip())
            return
        # A count may fall, as when a later event says that part of the input was cached.
        counts = zip(self._counted, report.usage, strict=True)
        self._counted = Usage(*(new or old for old, new in counts))
        self._written += report.written
        self._is_final |= report.is_final


def _tokens_in(size: int) -> int:
    return -(-size // BYTES_A_TOKEN)
