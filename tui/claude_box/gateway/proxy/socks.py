"""SOCKS5 messages (RFC 1928), with no I/O. Only CONNECT without authentication is served.

A parser returns None while its message is incomplete. No message is longer than 262 bytes.
"""

import socket
from enum import IntEnum

from claude_box.gateway.failures import Malformed
from claude_box.policy.hosts import canonical_host

VERSION = 5
ACCEPTED = b"\x05\x00"
NO_METHOD = b"\x05\xff"

_CONNECT = 1
_IPV4, _NAME, _IPV6 = 1, 3, 4


class Reply(IntEnum):
    SUCCEEDED = 0
    FAILED = 1
    NOT_ALLOWED = 2
    UNREACHABLE = 4
    BAD_COMMAND = 7
    BAD_ADDRESS_TYPE = 8

    @property
    def message(self) -> bytes:
        # The bound address is left at zero: the host's own is none of the box's business.
        return bytes([VERSION, self, 0, _IPV4, 0, 0, 0, 0, 0, 0])


class BadSocks(Malformed):
    def __init__(self, reason: str, answer: bytes) -> None:
        super().__init__(reason)
        self.answer = answer


def parse_greeting(data: bytes) -> bytes | None:
    """Return what follows the client's list of methods."""
    if len(data) < 2 or len(data) < 2 + data[1]:
        return None
    end = 2 + data[1]
    if data[0] != VERSION or 0 not in data[2:end]:
        raise BadSocks("the SOCKS client insists on authentication", NO_METHOD)
    return data[end:]


def parse_request(data: bytes) -> tuple[str, int, bytes] | None:
    """Return the canonical host, the port, and what follows the request."""
    if len(data) < 5:
        return None
    version, command, _, kind = data[:4]
    if version != VERSION:
        raise BadSocks("not a SOCKS5 request", Reply.FAILED.message)
    if command != _CONNECT:
        raise BadSocks("SOCKS is served for TCP connections only", Reply.BAD_COMMAND.message)
    if kind not in (_IPV4, _NAME, _IPV6):
        raise BadSocks("unknown SOCKS address type", Reply.BAD_ADDRESS_TYPE.message)
    end = {_IPV4: 8, _NAME: 5 + data[4], _IPV6: 20}[kind]
    if len(data) < end + 2:
        return None
    port = int.from_bytes(data[end : end + 2])
    if port == 0:
        raise BadSocks("a port is a number from 1 to 65535", Reply.FAILED.message)
    if kind == _NAME:
        text = data[5:end].decode(errors="replace")
    else:
        text = socket.inet_ntop(socket.AF_INET if kind == _IPV4 else socket.AF_INET6, data[4:end])
    try:
        return canonical_host(text), port, data[end + 2 :]
    except ValueError as error:
        raise BadSocks(f"bad host: {error}", Reply.NOT_ALLOWED.message) from None
