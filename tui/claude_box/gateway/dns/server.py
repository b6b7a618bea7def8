"""Answers a box's DNS queries.

Every name gets an address, allowed or not: the verdict needs the port, so it waits for the
connection. Only then, and only for an allowed name, does the gateway ask the host's resolver.
"""

import contextlib
import socket
import time
from collections.abc import Callable, Container

from claude_box.gateway.dns.messages import (
    MAX_REPLY,
    BadQuery,
    Code,
    Query,
    Type,
    encode_name,
    parse_query,
)
from claude_box.gateway.dns.names import NameTable
from claude_box.gateway.net.stream import Stream
from claude_box.policy.hosts import canonical_host, is_address

_BATCH = 64
_IDLE_SECONDS = 10
_REVERSE = ".in-addr.arpa"
_LOOPBACK: dict[int, bytes] = {Type.A: socket.inet_aton("127.0.0.1"), Type.AAAA: bytes(15) + b"\1"}
_EMPTY = (Type.AAAA, Type.CNAME, Type.PTR, Type.SVCB, Type.HTTPS)
"""Clients ask for these beside an address, and do without."""
_UNSERVED = {2: "NS", 6: "SOA", 15: "MX", 16: "TXT", 33: "SRV"}


class NameServer:
    def __init__(
        self, names: NameTable, pinned: Container[str], on_unserved: Callable[[str, str], None]
    ) -> None:
        """`pinned` are the `--add-host` names. `on_unserved` gets a name and a record's type."""
        self.names = names
        self._pinned = pinned
        self._on_unserved = on_unserved

    def answer(self, data: bytes) -> bytes:
        """Return the reply to any message. It is empty if there is none."""
        try:
            query = parse_query(data)
        except BadQuery as bad:
            return bad.reply
        name = _host_name(query)
        # No name under .invalid exists (RFC 6761), and programs' tests count on that.
        if name is None or (_is_under(name, "invalid") and name not in self._pinned):
            return query.reply(Code.NO_SUCH_NAME)
        if _is_under(name, "localhost") and name not in self._pinned:
            return query.reply(record=_LOOPBACK.get(query.type))
        if name.endswith((_REVERSE, ".ip6.arpa")):
            return self._reverse(query, name)
        if query.type == Type.A:
            return query.reply(record=socket.inet_aton(self.names.address_of(name)))
        if query.type in _EMPTY:
            return query.reply()
        self._on_unserved(name, _UNSERVED.get(query.type, f"type {query.type}"))
        return query.reply(Code.NOT_IMPLEMENTED)

    def serve_datagrams(self, sock: socket.socket) -> None:
        """Answer some of what waits on a non-blocking socket. A flood must not keep the loop."""
        with contextlib.suppress(OSError):
            for _ in range(_BATCH):
                data, client = sock.recvfrom(MAX_REPLY)
                if reply := self.answer(data):
                    sock.sendto(reply, client)

    async def serve_stream(self, box: Stream) -> None:
        """Answer queries over TCP, up to a batch of them on one connection."""
        data = b""
        for _ in range(_BATCH):
            deadline = time.monotonic() + _IDLE_SECONDS
            while len(data) < (end := 2 + int.from_bytes(data[:2])):
                if not (more := await box.receive(deadline)):
                    return
                data += more
            if not (reply := self.answer(data[2:end])):
                return
            await box.send(len(reply).to_bytes(2) + reply)
            data = data[end:]

    def _reverse(self, query: Query, name: str) -> bytes:
        address = ".".join(reversed(name.removesuffix(_REVERSE).split(".")))
        if (found := self.names.name_at(address)) is None:
            return query.reply(Code.NO_SUCH_NAME)
        return query.reply(record=encode_name(found) if query.type == Type.PTR else None)


def _host_name(query: Query) -> str | None:
    """Return the canonical name, or None for what no rule could name."""
    if any(b"." in label for label in query.labels):
        return None
    try:
        name = canonical_host(b".".join(query.labels).decode("ascii"))
    except ValueError:
        return None
    return None if is_address(name) else name


def _is_under(name: str, domain: str) -> bool:
    return name.rpartition(".")[2] == domain
