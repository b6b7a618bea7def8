"""Listens on the control socket, through which the CLI and the TUI reach a running session.

The socket is in a private folder that no box can see. Each connection carries one request.
"""

import asyncio
import contextlib
import socket
from collections.abc import Awaitable, Callable
from pathlib import Path

from claude_box.control.address import short_address
from claude_box.tasks import start_background

MOST_CLIENTS = 64
CLOSE_TIME = 30.0
"""How long a session that has ended waits for a slow client to take the rest of its output."""

Serve = Callable[[asyncio.StreamReader, asyncio.StreamWriter], Awaitable[None]]


class ControlListener:
    def __init__(self, path: Path, serve: Serve) -> None:
        """Listen on the running loop. Clients can connect as soon as this returns."""
        self._path, self._serve = path, serve
        self._clients: dict[asyncio.Task[None], asyncio.StreamWriter | None] = {}
        self._socket = socket.socket(socket.AF_UNIX)
        with short_address(path) as address:
            self._socket.bind(address)
        path.chmod(0o600)
        self._socket.listen(MOST_CLIENTS)
        self._socket.setblocking(False)
        asyncio.get_running_loop().add_reader(self._socket, self._accept)

    async def close(self) -> None:
        """Stop listening, and disconnect each client once it has read its output."""
        asyncio.get_running_loop().remove_reader(self._socket)
        self._socket.close()
        self._path.unlink(missing_ok=True)
        if self._clients:
            await asyncio.wait(self._clients, timeout=1)  # An `exec` has its status to pass on.
        await asyncio.gather(*(_disconnect(each) for each in self._clients.values() if each))
        for client in self._clients:
            client.cancel()
        await asyncio.gather(*self._clients, return_exceptions=True)

    def _accept(self) -> None:
        with contextlib.suppress(OSError):
            connection, _ = self._socket.accept()
            if len(self._clients) >= MOST_CLIENTS:
                connection.close()
                return
            client = start_background(self._serve_client(connection))
            self._clients[client] = None
            client.add_done_callback(self._clients.pop)

    async def _serve_client(self, connection: socket.socket) -> None:
        reader, writer = await asyncio.open_unix_connection(sock=connection)
        if client := asyncio.current_task():
            self._clients[client] = writer
        try:
            await self._serve(reader, writer)
        finally:
            await _disconnect(writer)


async def _disconnect(writer: asyncio.StreamWriter) -> None:
    writer.close()
    try:
        await asyncio.wait_for(asyncio.shield(writer.wait_closed()), CLOSE_TIME)
    except OSError:
        writer.transport.abort()
