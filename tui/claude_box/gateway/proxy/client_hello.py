"""Finds the server name (SNI) in the first bytes of a tunnel, with no I/O.

A ClientHello may be cut anywhere, into TCP segments and into TLS records, so nothing is let go
until all of it is here. What looks like TLS and could be read in two ways is malformed.
"""

from claude_box.gateway.failures import Malformed
from claude_box.policy.hosts import canonical_host

MAX_SIZE = 32 << 10

_RECORD_TYPES = range(20, 25)
_HANDSHAKE = 22
_CLIENT_HELLO = 1
_SERVER_NAME = 0
_PROTOCOLS = 16


class Opening:
    """The start of what a client sends into a tunnel."""

    def __init__(self) -> None:
        self.data = bytearray()
        self.server_name: str | None = None
        self.is_tls = False
        self.protocols: list[bytes] = []
        """What the client offers to speak inside TLS (ALPN)."""
        self._handshake = bytearray()
        self._next_record = 0

    def feed(self, chunk: bytes) -> bool:
        """Add bytes, and tell whether they suffice. Without SNI, `server_name` stays None."""
        self.data += chunk
        is_tls = _is_tls(self.data)
        if not is_tls:
            return is_tls is not None
        while (record := self._record()) is not None:
            self._handshake += record
            if self._handshake[0] != _CLIENT_HELLO:
                raise Malformed("TLS does not start with a ClientHello")
            end = 4 + int.from_bytes(self._handshake[1:4])
            if len(self._handshake) >= end:
                extensions = _extensions(_Fields(bytes(self._handshake[4:end])))
                self.is_tls = True
                self.server_name = _server_name(extensions.get(_SERVER_NAME, []))
                self.protocols = _protocols(extensions.get(_PROTOCOLS, []))
                return True
        if len(self.data) > MAX_SIZE:
            raise Malformed("the TLS ClientHello is too large")
        return False

    def _record(self) -> bytearray | None:
        start = self._next_record + 5
        if len(self.data) < start:
            return None
        length = int.from_bytes(self.data[start - 2 : start])
        if self.data[start - 5] != _HANDSHAKE or length == 0:
            raise Malformed("TLS does not start with a ClientHello")
        if len(self.data) < start + length:
            return None
        self._next_record = start + length
        return self.data[start : start + length]


def _is_tls(data: bytearray) -> bool | None:
    """Tell whether this starts TLS, or return None if it is too early to say."""
    if data and data[0] not in _RECORD_TYPES:
        return False
    if len(data) < 2:
        return None
    # Some servers skip an alert that comes first, and some ignore a record's version.
    if data[1] == 3:
        return True
    if data[0] != _HANDSHAKE:
        return False
    return data[5] == _CLIENT_HELLO if len(data) > 5 else None


class _Fields:
    def __init__(self, data: bytes) -> None:
        self._data = data
        self._position = 0

    def __bool__(self) -> bool:
        return self._position < len(self._data)

    def take(self, size: int) -> bytes:
        start, self._position = self._position, self._position + size
        if self._position > len(self._data):
            raise Malformed("the TLS ClientHello is cut short")
        return self._data[start : self._position]

    def vector(self, length_size: int) -> bytes:
        return self.take(int.from_bytes(self.take(length_size)))

    def last_vector(self, length_size: int) -> bytes:
        content = self.vector(length_size)
        if self:
            raise Malformed("the TLS ClientHello has bytes to spare")
        return content


def _extensions(hello: _Fields) -> dict[int, list[bytes]]:
    hello.take(2 + 32)  # Version and random.
    for length_size in (1, 2, 1):  # Session, cipher suites and compression methods.
        hello.vector(length_size)
    extensions = _Fields(hello.last_vector(2) if hello else b"")
    found: dict[int, list[bytes]] = {}
    while extensions:
        kind, content = int.from_bytes(extensions.take(2)), extensions.vector(2)
        found.setdefault(kind, []).append(content)
    return found


def _protocols(found: list[bytes]) -> list[bytes]:
    names, protocols = _Fields(_Fields(found[0]).last_vector(2) if found else b""), []
    while names:
        protocols.append(names.vector(1))
    return protocols


def _server_name(found: list[bytes]) -> str | None:
    if not found:
        return None
    names = _Fields(_Fields(found[0]).last_vector(2))
    if len(found) > 1 or names.take(1) != b"\0":
        raise Malformed("the TLS ClientHello has no single server name")
    name = names.last_vector(2)
    try:
        return canonical_host(name.decode("ascii"))
    except ValueError:
        raise Malformed("the TLS server name is not a host name") from None
