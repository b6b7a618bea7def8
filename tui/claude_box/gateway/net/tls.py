"""TLS to a server, over a stream that is connected already."""

import asyncio
import contextlib
import ssl

from claude_box.gateway.failures import Unreachable, describe
from claude_box.gateway.net.stream import CHUNK, Stream


class TlsStream(Stream):
    """One task may receive while another sends."""

    def __init__(self, stream: Stream, context: ssl.SSLContext, host: str) -> None:
        super().__init__(stream.socket)
        self._incoming, self._outgoing = ssl.MemoryBIO(), ssl.MemoryBIO()
        self._tls = context.wrap_bio(self._incoming, self._outgoing, server_hostname=host)

    async def handshake(self, seconds: float) -> None:
        try:
            async with asyncio.timeout(seconds):
                while not self._advance_handshake():
                    await self._flush()
                    await self._fill(None)
                await self._flush()
        except ssl.SSLCertVerificationError as error:
            raise Unreachable(
                f"its certificate is not trusted ({error.verify_message}); "
                "for a company CA, set network.ca_file in the profile"
            ) from None
        except OSError as error:
            raise Unreachable(f"no secure connection: {describe(error)}") from None

    async def receive(self, deadline: float | None = None) -> bytes:
        # Many servers close without a TLS close_notify. HTTP's framing shows a truncation.
        with contextlib.suppress(ssl.SSLEOFError, ssl.SSLZeroReturnError):
            while True:
                try:
                    return self._tls.read(CHUNK)
                except ssl.SSLWantReadError:
                    await self._fill(deadline)
        return b""

    async def send(self, data: bytes) -> None:
        for start in range(0, len(data), CHUNK):
            self._tls.write(data[start : start + CHUNK])
            await self._flush()

    def _advance_handshake(self) -> bool:
        try:
            self._tls.do_handshake()
        except ssl.SSLWantReadError:
            return False
        return True

    async def _fill(self, deadline: float | None) -> None:
        if data := await super().receive(deadline):
            self._incoming.write(data)
        else:
            self._incoming.write_eof()

    async def _flush(self) -> None:
        await super().send(self._outgoing.read())
