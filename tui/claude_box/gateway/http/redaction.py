"""Keeps a credential out of a response, which may quote the request."""

import functools
import re
from collections.abc import Iterable

_SHORTEST = 8
"""Anything shorter is no secret, and blanking it would only garble the message."""


class Redaction:
    """Blanks secrets in a stream, wherever it is cut. The length stays the same."""

    def __init__(self, *secrets: bytes, however_short: Iterable[bytes] = ()) -> None:
        self._secrets = {*(each for each in secrets if len(each) >= _SHORTEST), *however_short}
        self._by_anchor = _by_anchor(frozenset(self._secrets))
        self._tail = b""
        """What is held back, as it came: a secret may overlap one that is blanked already."""
        self._tail_blanks = 0
        """So many of its first bytes end a secret whose start has been passed on."""
        self.has_blanked = False

    def whole(self, data: bytes) -> bytes:
        return _blanked(data, self._spans(data))

    def feed(self, piece: bytes) -> bytes:
        """Return the piece blanked, holding back an ending that may start a secret."""
        data = self._tail + piece
        keep = min((_start_at_end(data, secret) for secret in self._secrets), default=len(data))
        return self._release(data, keep)

    def finish(self) -> bytes:
        return self._release(self._tail, len(self._tail))

    def _release(self, data: bytes, size: int) -> bytes:
        spans = self._spans(data) + ([(0, self._tail_blanks)] if self._tail_blanks else [])
        self._tail = data[size:]
        self._tail_blanks = max([0, *(end - size for start, end in spans if start <= size)])
        return _blanked(data, spans)[:size]

    def _spans(self, data: bytes) -> list[tuple[int, int]]:
        spans, search = [], data.find
        for anchor, secrets in self._by_anchor.items():
            for secret in secrets if anchor in data else ():
                start = -1
                while (start := search(secret, start + 1)) >= 0:
                    spans.append((start, start + len(secret)))
        self.has_blanked |= bool(spans)
        return spans


@functools.lru_cache(64)
def _by_anchor(secrets: frozenset[bytes]) -> dict[bytes, list[bytes]]:
    """Group the secrets by a word that they share, so that one search rules out a whole group.

    No escaping changes letters and digits, so most forms of one value fall into one group.
    """
    groups: dict[bytes, list[bytes]] = {}
    for secret in sorted(secrets, key=len):
        own = max(re.findall(rb"[A-Za-z0-9]+", secret), key=len, default=secret)
        anchor = next((each for each in groups if each in secret), own)
        groups.setdefault(anchor, []).append(secret)
    return groups


def _blanked(data: bytes, spans: list[tuple[int, int]]) -> bytes:
    if not spans:
        return data
    copy = bytearray(data)
    for start, end in spans:
        copy[start:end] = b"*" * (end - start)
    return bytes(copy)


def _start_at_end(data: bytes, secret: bytes) -> int:
    """Return where the data's longest ending that begins the secret starts, or else its length."""
    start = max(len(data) - len(secret), -1)
    while (start := data.find(secret[0], start + 1)) >= 0:
        if secret.startswith(data[start:]):
            return start
    return len(data)
