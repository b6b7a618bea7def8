"""The small HTTP server that Claude Code's hooks post to."""

import asyncio
import contextlib
import socket
from collections.abc import Callable

MAX_BODY = 16 << 20
MAX_CLIENTS = 32
MAX_BUFFERED = 64 << 20
"""Of all requests together."""
REQUEST_SECONDS = 20


class HookServer:
    """Every failure is a closed connection or an error status, and either blocks the tool."""

    def __init__(self, answer: Callable[[bytes], bytes], on_failure: Callable[[], None]) -> None:
        """`answer` raises ValueError for a bad payload and OSError if it cannot log."""
        self._answer, self._on_failure = answer, on_failure
        self._clients: set[asyncio.StreamWriter] = set()
        self._buffered = 0

    async def start(self, listener: socket.socket) -> None:
        self._server = await asyncio.start_server(self._serve, sock=listener)

    def close(self) -> None:
        self._server.close()
        for client in self._clients:
            client.transport.abort()

    async def _serve(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        self._clients.add(writer)
        status, body = b"500 Refused", b""
        try:
            if len(self._clients) > MAX_CLIENTS:
                raise ValueError("too many connections")
            async with asyncio.timeout(REQUEST_SECONDS):
                status, body = b"200 OK", self._answer(await self._read_body(reader))
        except (ValueError, OSError):
            self._on_failure()
        finally:
            self._clients.discard(writer)
        head = b"HTTP/1.1 %b\r\ncontent-type: application/json\r\nconnection: close\r\n" % status
        with contextlib.closing(writer):
            writer.write(b"%bcontent-length: %d\r\n\r\n%b" % (head, len(body), body))

    async def _read_body(self, reader: asyncio.StreamReader) -> bytes:
        import h11

        parser, body = h11.Connection(h11.SERVER), bytearray()
        try:
            while not isinstance(event := parser.next_event(), h11.EndOfMessage):
                if event is h11.NEED_DATA:
                    parser.receive_data(await reader.read(1 << 16))
                elif isinstance(event, h11.ConnectionClosed):
                    raise ValueError("there is no request")
                elif isinstance(event, h11.Data):
                    body += event.data
                    self._buffered += len(event.data)
                    if len(body) > MAX_BODY or self._buffered > MAX_BUFFERED:
                        raise ValueError("the payload is too large")
        except h11.ProtocolError as error:
            raise ValueError(str(error)) from error
        finally:
            self._buffered -= len(body)
        return bytes(body)
