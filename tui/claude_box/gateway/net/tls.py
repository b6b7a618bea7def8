"""TLS, to a server or from a box, over a stream that is connected already."""

import asyncio
import contextlib
import ssl

from claude_box.gateway.failures import Unreachable, describe
from claude_box.gateway.net.stream import CHUNK, Stream

_RECORD = 16 << 10
_QUIET_READS = 16
"""Tickets come in a few packets. A server that sends more must not hold up the event loop."""


class TlsStream(Stream):
    """One task may receive while another sends."""

    def __init__(self, stream: Stream, context: ssl.SSLContext, host: str | None) -> None:
        """`host` is the server's name. With None, this end is the server."""
        super().__init__(stream.socket)
        self._incoming, self._outgoing = ssl.MemoryBIO(), ssl.MemoryBIO()
        self._tls = context.wrap_bio(self._incoming, self._outgoing, host is None, host)
        # A connection's buffers keep their largest size, and only downloads need large ones.
        self._batch = CHUNK if host is None else 4 * CHUNK

    async def handshake(self, seconds: float) -> None:
        try:
            async with asyncio.timeout(seconds):
                await self._shake_hands(None)
        except ssl.SSLCertVerificationError as error:
            raise Unreachable(
                f"its certificate is not trusted ({error.verify_message}); "
                "for a company CA, set network.ca_file in the profile"
            ) from None
        except OSError as error:
            raise Unreachable(f"no secure connection: {describe(error)}") from None

    async def accept(self, start: bytes, deadline: float) -> None:
        """Answer the handshake that `start` begins. Raises OSError."""
        self._incoming.write(start)
        await self._shake_hands(deadline)

    async def receive(self, deadline: float | None = None) -> bytes:
        records: list[bytes] = []
        # Many servers close without a TLS close_notify. HTTP's framing shows a truncation.
        with contextlib.suppress(ssl.SSLEOFError, ssl.SSLZeroReturnError):
            while True:
                try:
                    while record := self._tls.read(_RECORD):
                        records.append(record)
                    break
                except ssl.SSLWantReadError:
                    if records:
                        break
                    await self._fill(deadline)
        return b"".join(records)

    async def send(self, data: bytes) -> None:
        view = memoryview(data)
        for start in range(0, len(data), 2 * CHUNK):
            self._tls.write(view[start : start + 2 * CHUNK])
            await self._flush()

    async def send_final(self, data: bytes = b"") -> None:
        """End with a close_notify, without which a client takes the response to be cut short."""
        with contextlib.suppress(ssl.SSLError):
            self._tls.write(data)
            self._tls.unwrap()
        await Stream(self.socket).send_final(self._outgoing.read())

    def is_quiet(self) -> bool:
        """TLS's own messages, such as session tickets, do not count. Any other data is lost."""
        with contextlib.suppress(OSError):
            for _ in range(_QUIET_READS):
                with contextlib.suppress(ssl.SSLWantReadError):
                    self._tls.read(1)
                    return False
                if super().is_quiet():
                    return True
                if not (data := self.socket.recv(CHUNK)):
                    return False
                self._incoming.write(data)
        return False

    async def _shake_hands(self, deadline: float | None) -> None:
        while not self._advance_handshake():
            await self._flush()
            await self._fill(deadline)
        await self._flush()

    def _advance_handshake(self) -> bool:
        try:
            self._tls.do_handshake()
        except ssl.SSLWantReadError:
            return False
        return True

    async def _fill(self, deadline: float | None) -> None:
        if data := await self._receive(self._batch, deadline):
            self._incoming.write(data)
        else:
            self._incoming.write_eof()

    async def _flush(self) -> None:
        await super().send(self._outgoing.read())
