"""Carries a WebSocket whose bytes the gateway must see, and blanks secrets in its messages."""

import asyncio
from collections import deque

from claude_box.gateway.failures import Unreachable
from claude_box.gateway.filtering.flow import Flow
from claude_box.gateway.http.redaction import Redaction
from claude_box.gateway.net.stream import Stream

_FINAL, _RESERVED, _CONTROL, _MASKED = 0x80, 0x70, 0x08, 0x80
_LENGTH_BYTES = {126: 2, 127: 8}
_LONGEST_CONTROL = 125
_MOST_HELD = 1 << 16


class MessageFilter:
    """Blanks secrets in a server's frames, with no I/O. Frames keep their sizes and their order.

    A secret may be spread over the fragments of a message. So what `Redaction` holds back also
    holds back the frame heads that follow it.
    """

    def __init__(self, redaction: Redaction) -> None:
        self._redaction = redaction
        self._unread = bytearray()
        self._left = 0
        """Of the current data frame's payload."""
        self._is_final = False
        self._layout: deque[bytes | int] = deque()
        """What goes out next: bytes as they are, or so many bytes of `_payload`."""
        self._payload = bytearray()

    def feed(self, data: bytes) -> bytes:
        """Return what may be passed on. Raises Unreachable for a frame that cannot be read."""
        self._unread += data
        while self._unread and (self._read_payload() if self._left else self._read_head()):
            if self._is_final and not self._left:
                self._payload += self._redaction.finish()
        ready = self._ready()
        if len(self._layout) > _MOST_HELD:
            raise Unreachable("its WebSocket message has too many fragments")
        return ready

    def _read_head(self) -> bool:
        data = self._unread
        if len(data) < 2:
            return False
        length, is_control = data[1] & ~_MASKED, data[0] & _CONTROL
        if data[0] & _RESERVED or data[1] & _MASKED or (is_control and length > _LONGEST_CONTROL):
            raise Unreachable("its WebSocket frame cannot be searched for an injected secret")
        size = 2 + _LENGTH_BYTES.get(length, 0)
        if len(data) < size + (length if is_control else 0):
            return False
        head = self._take(size)
        if is_control:
            self._layout.append(head + self._redaction.whole(self._take(length)))
        else:
            self._layout.append(head)
            self._left = int.from_bytes(head[2:]) if size > 2 else length
            self._is_final = bool(head[0] & _FINAL)
        return True

    def _read_payload(self) -> bool:
        piece = self._take(min(self._left, len(self._unread)))
        self._left -= len(piece)
        self._layout.append(len(piece))
        self._payload += self._redaction.feed(piece)
        return True

    def _take(self, size: int) -> bytes:
        taken = bytes(self._unread[:size])
        del self._unread[:size]
        return taken

    def _ready(self) -> bytes:
        ready = bytearray()
        while self._layout:
            part = self._layout.popleft()
            if isinstance(part, bytes):
                ready += part
                continue
            size = min(part, len(self._payload))
            ready += self._payload[:size]
            del self._payload[:size]
            if size < part:
                self._layout.appendleft(part - size)
                break
        return bytes(ready)


async def carry(
    flow: Flow, box: Stream, server: Stream, early: tuple[bytes, bytes], blank: Redaction | None
) -> None:
    """Copy both ways until either side ends. `early` is what each has sent already."""
    messages = MessageFilter(blank) if blank else None

    async def outward(data: bytes) -> None:
        while data := data or await box.receive():
            flow.check_before_send()
            await server.send(data)
            flow.sent, data = flow.sent + len(data), b""
            await asyncio.sleep(0)

    async def inward(data: bytes) -> None:
        while data := data or await server.receive():
            await box.send(messages.feed(data) if messages else data)
            flow.received, data = flow.received + len(data), b""
            await asyncio.sleep(0)

    tasks = asyncio.create_task(outward(early[0])), asyncio.create_task(inward(early[1]))
    try:
        done, _ = await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
        for task in done:
            task.result()
    finally:
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)
