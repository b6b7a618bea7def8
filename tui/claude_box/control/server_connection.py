"""The supervisor's end of one connection to the control socket."""

import asyncio
import contextlib
import socket

from claude_box.control.messages import HEADER, Message, encode, parse_body, parse_header

_MOST_UNSENT = 32 << 10
_READ = 64 << 10


class ServerConnection:
    def __init__(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        self._reader, self._writer = reader, writer
        # Small buffers, because a slow terminal shows all that is queued before Ctrl-C or the menu.
        connection = writer.get_extra_info("socket")
        connection.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, _MOST_UNSENT)
        writer.transport.set_write_buffer_limits(_MOST_UNSENT)
        # asyncio reads into 256 KiB, which malloc would map, shrink and unmap for every key.
        writer.transport.max_size = _READ  # type: ignore[attr-defined]

    async def receive(self) -> Message | None:
        """Return the next message, or None once the client has gone. Raises BadMessage."""
        try:
            kind, length = parse_header(await self._reader.readexactly(HEADER.size))
            return parse_body(kind, await self._reader.readexactly(length))
        except (asyncio.IncompleteReadError, OSError):
            return None

    def send(self, message: Message) -> None:
        """Queue a message without waiting. A sender of many must check `is_full` or `drain`."""
        if not self.is_closed:
            self._writer.write(encode(message))

    @property
    def is_full(self) -> bool:
        return self._writer.transport.get_write_buffer_size() > _MOST_UNSENT

    @property
    def is_closed(self) -> bool:
        return self._writer.is_closing()

    async def drain(self) -> None:
        with contextlib.suppress(OSError):
            await self._writer.drain()

    async def close(self, timeout: float) -> None:
        """Close the connection. Output that the client has not read by `timeout` is dropped."""
        self._writer.close()
        try:
            await asyncio.wait_for(asyncio.shield(self._writer.wait_closed()), timeout)
        except OSError:
            self._writer.transport.abort()
