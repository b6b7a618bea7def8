"""Sends netlink requests, which set up the network namespace of the process that sends them.

Under Docker this file also runs as a script on the image's Python, which may be as old as 3.9.
So it uses the standard library alone.
"""

from __future__ import annotations

import contextlib
import os
import socket
import struct
import sys
from collections.abc import Iterable

ROUTE, NETFILTER = 0, 12
REQUEST, CREATE, APPEND = 0x1, 0x400, 0x800

_HEADER = struct.Struct("=IHHII")
_ERROR = struct.Struct("=16xi")
_NESTED = 0x8000


def message(kind: int, flags: int, *parts: bytes) -> bytes:
    body = b"".join(parts)
    return _HEADER.pack(_HEADER.size + len(body), kind, REQUEST | flags, 0, 0) + body


def attribute(kind: int, value: bytes) -> bytes:
    return struct.pack("=HH", 4 + len(value), kind) + value + bytes(-len(value) % 4)


def nested(kind: int, *attributes: bytes) -> bytes:
    return attribute(kind | _NESTED, b"".join(attributes))


def send(requests: Iterable[tuple[int, bytes]]) -> None:
    """Send each protocol its messages, in order. Raises OSError at the first that is refused."""
    for protocol, messages in requests:
        with socket.socket(socket.AF_NETLINK, socket.SOCK_RAW, protocol) as kernel:
            kernel.send(messages)
            # The kernel has done the work by now, and has queued a reply only for an error.
            with contextlib.suppress(BlockingIOError):
                (code,) = _ERROR.unpack_from(kernel.recv(4096, socket.MSG_DONTWAIT))
                raise OSError(-code, os.strerror(-code))


def as_arguments(requests: Iterable[tuple[int, bytes]]) -> list[str]:
    """Spell requests for this file's command line. It prints `done`, or else the reason."""
    return [f"{protocol}:{messages.hex()}" for protocol, messages in requests]


if __name__ == "__main__":
    try:
        pairs = (argument.split(":") for argument in sys.argv[1:])
        send((int(protocol), bytes.fromhex(messages)) for protocol, messages in pairs)
        print("done", flush=True)
    except OSError as error:
        print(error.strerror, flush=True)
