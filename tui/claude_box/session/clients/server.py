"""Serves a session's control socket for as long as the session runs."""

import asyncio
from typing import TYPE_CHECKING

from claude_box.control.listener import ControlListener
from claude_box.session.clients.handlers import Handlers
from claude_box.store.record import Record

if TYPE_CHECKING:
    from claude_box.session.console.console import Console


class ControlServer:
    def __init__(self, record: Record, handlers: Handlers, console: "Console | None") -> None:
        self._record, self._handlers, self._console = record, handlers, console
        self._listener: ControlListener | None = None

    def start(self) -> None:
        """Listen on the running loop. Clients can connect as soon as this returns."""
        self._listener = ControlListener(self._record.control, self._serve)

    async def close(self) -> None:
        """Save the last screen for later clients, and close. Call it after `Console.finish`."""
        listener, self._listener = self._listener, None
        if listener is None:
            return
        if self._console:
            self._console.save_last_screen(self._record)
        await listener.close()

    async def _serve(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        # Most headless runs never have a client, so they need not import the protocol.
        from claude_box.session.clients.dispatch import serve_request

        await serve_request(reader, writer, self._handlers, self._console)
