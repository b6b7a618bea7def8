"""Checks, from inside a box, that the gateway ends TLS for the hosts that it should."""

import asyncio
import contextlib
import socket
import ssl
from collections.abc import AsyncIterator, Awaitable, Callable

from claude_box.diagnostics.results import Check
from claude_box.diagnostics.why import explain_connection
from claude_box.gateway.inspection.setup import Inspection, inspected
from claude_box.launch.blueprint import Blueprint
from claude_box.policy.hosts import join_host_port
from claude_box.policy.verdict import Verdict

OpenProxy = Callable[[], Awaitable[socket.socket]]


async def check_inspection(
    blueprint: Blueprint, inspection: Inspection, open_proxy: OpenProxy
) -> AsyncIterator[Check]:
    """No request is sent, so the gateway contacts no server."""
    if inspection.authority is None:
        return
    context = ssl.create_default_context(cadata=inspection.authority.pem.decode())
    rules = inspected(blueprint.plan.network, blueprint.grants)
    for host, port in dict.fromkeys((r.host, r.port or 443) for r in rules if not r.wildcard):
        if explain_connection(blueprint, host, port).verdict is Verdict.ALLOW:
            ended = await _ends_tls(await open_proxy(), host, port, context)
            reason = f"the gateway sees each request to {join_host_port(host, port)}"
            yield Check("inspected-host", ended, reason)


async def _ends_tls(proxy: socket.socket, host: str, port: int, context: ssl.SSLContext) -> bool:
    reader, writer = await asyncio.open_connection(sock=proxy)
    with contextlib.suppress(OSError, EOFError), contextlib.closing(writer):
        writer.write(f"CONNECT {join_host_port(host, port)} HTTP/1.1\r\n\r\n".encode())
        await reader.readuntil(b"\r\n\r\n")
        await writer.start_tls(context, server_hostname=host)
        return True
    return False
