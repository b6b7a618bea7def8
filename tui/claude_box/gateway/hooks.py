"""The small HTTP server that an agent's hooks post to."""

import asyncio
import socket
from collections.abc import Callable

from claude_box.gateway.descriptors import Quota
from claude_box.gateway.filtering.access_log import AccessLog
from claude_box.gateway.listener import Listener
from claude_box.gateway.net.stream import Stream

MAX_BODY = 16 << 20
MAX_CLIENTS = 32
MAX_BUFFERED = 64 << 20
"""Of all requests together."""
REQUEST_SECONDS = 20


class HookServer:
    """Every failure is a closed connection or an error status, and either blocks the tool."""

    def __init__(
        self,
        answer: Callable[[bytes], bytes],
        on_failure: Callable[[], None],
        log: AccessLog,
    ) -> None:
        """`answer` raises ValueError for a bad payload and OSError if it cannot log."""
        self._answer, self._on_failure = answer, on_failure
        self._log = log
        self._buffered = 0

    async def start(self, sock: socket.socket) -> None:
        quota = Quota(MAX_CLIENTS, MAX_CLIENTS)
        self._listener = Listener(sock, self._serve, quota, self._log, "hook", self._on_failure)

    def close(self) -> None:
        self._listener.stop()

    async def _serve(self, box: Stream) -> None:
        status = b"200 OK"
        try:
            async with asyncio.timeout(REQUEST_SECONDS):
                body = self._answer(await self._read_body(box))
        except Exception as error:
            self._on_failure()
            if not isinstance(error, ValueError | OSError):
                raise
            status, body = b"500 Refused", b""
        head = b"HTTP/1.1 %b\r\ncontent-type: application/json\r\nconnection: close\r\n" % status
        async with asyncio.timeout(REQUEST_SECONDS):
            await box.send(b"%bcontent-length: %d\r\n\r\n%b" % (head, len(body), body))

    async def _read_body(self, box: Stream) -> bytes:
        import h11  # It is slow to import.

        parser, body = h11.Connection(h11.SERVER), bytearray()
        try:
            while not isinstance(event := parser.next_event(), h11.EndOfMessage):
                if event is h11.NEED_DATA:
                    parser.receive_data(await box.receive())
                    await asyncio.sleep(0)  # A fast sender must not keep the loop to itself.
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
