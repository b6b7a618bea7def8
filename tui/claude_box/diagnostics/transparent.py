"""Tries, for `verify`, the way to the gateway that a program with no proxy setting takes."""

import asyncio
import contextlib
import socket

from claude_box.diagnostics.results import Check
from claude_box.engines.interface import NO_REDIRECT, Box
from claude_box.gateway.dns.messages import Type, encode_query
from claude_box.policy.box_network import DNS_PORT, RESOLVER

DENIED = "claude-box-verify.test"
"""`verify` denies this name in its box, so that it is never looked up outside, even with -n."""
_PORT = 5432


async def connect(box: Box, address: str, port: int) -> socket.socket:
    """Connect from inside the box."""
    connection = await box.new_socket(socket.AF_INET)
    connection.setblocking(False)
    try:
        await asyncio.get_running_loop().sock_connect(connection, (address, port))
    except BaseException:
        connection.close()
        raise
    return connection


async def try_without_proxy(box: Box) -> Check:
    query, answer = encode_query(DENIED, Type.A), b""
    with contextlib.suppress(OSError):
        reply = await _exchange(box, RESOLVER, DNS_PORT, len(query).to_bytes(2) + query)
        if len(reply) > 2 + len(query):  # The one record's address is the end of the reply.
            address = socket.inet_ntoa(reply[-4:])
            answer = await _exchange(box, address, _PORT, b"GET / HTTP/1.0\r\n\r\n")
    judged = f"policy refused {DENIED}:{_PORT}".encode() in answer
    return Check(NO_REDIRECT, judged, "a connection that uses no proxy is judged by the gateway")


async def _exchange(box: Box, address: str, port: int, request: bytes) -> bytes:
    reader, writer = await asyncio.open_connection(sock=await connect(box, address, port))
    with contextlib.closing(writer):
        writer.write(request)
        writer.write_eof()
        return await reader.read()
