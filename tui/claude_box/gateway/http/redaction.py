"""Keeps a credential out of a server's error message, which may quote the request."""

_SHORTEST = 8
"""Anything shorter is no secret, and blanking it would only garble the message."""


class Redaction:
    """Blanks secrets in a stream, wherever it is cut. The length stays the same."""

    def __init__(self, *secrets: bytes) -> None:
        self._secrets = [secret for secret in secrets if len(secret) >= _SHORTEST]
        self._tail = b""

    def whole(self, data: bytes) -> bytes:
        for secret in self._secrets:
            data = data.replace(secret, b"*" * len(secret))
        return data

    def feed(self, piece: bytes) -> bytes:
        """Return the piece blanked, holding back an ending that may start a secret."""
        data = self.whole(self._tail + piece)
        starts = (secret[:size] for secret in self._secrets for size in range(1, len(secret)))
        keep = len(data) - max((len(start) for start in starts if data.endswith(start)), default=0)
        self._tail = data[keep:]
        return data[:keep]

    def finish(self) -> bytes:
        tail, self._tail = self._tail, b""
        return tail
