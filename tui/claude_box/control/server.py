"""The control socket: how the CLI and the TUI reach a running session.

It lies in a private folder that no box can see. Each connection carries one request.
"""

import asyncio
import contextlib
import socket
from typing import TYPE_CHECKING, Protocol

from claude_box.control.address import short_address
from claude_box.engines.interface import Process, Stdio
from claude_box.errors import EXIT_USAGE, ClaudeBoxError
from claude_box.policy.taint import Taint
from claude_box.policy.verdict import Answer
from claude_box.store.record import Record
from claude_box.tasks import start_background
from claude_box.text import plain

if TYPE_CHECKING:
    from claude_box.control.messages import Message
    from claude_box.control.server_connection import ServerConnection
    from claude_box.session.console.console import Console

MOST_CLIENTS = 64
REQUEST_TIME = 10.0
CLOSE_TIME = 30.0
"""How long a session that has ended waits for a slow client to take the rest of its output."""


class Handlers(Protocol):
    """What a client can ask for. Each method may raise ClaudeBoxError, which the client shows."""

    @property
    def suspends_client(self) -> bool: ...

    def stop(self) -> None:
        """Signal the command, and kill the box if it runs on. Returns at once."""

    async def allow(self, rule: str, once: bool) -> None: ...

    async def deny(self, rule: str) -> None: ...

    def untaint(self) -> tuple[Taint, ...]:
        """Clear the possible taint, and return what was cleared."""

    def answer(self, connection: int, answer: Answer) -> None: ...

    async def spawn(self, command: tuple[str, ...], stdio: Stdio) -> Process: ...


class ControlServer:
    """Serves the control socket.

    Most headless runs never have a client, so the protocol is imported when the first one comes.
    """

    def __init__(self, record: Record, handlers: Handlers, console: "Console | None") -> None:
        self._record, self._handlers, self._console = record, handlers, console
        self._listener: socket.socket | None = None
        self._clients: dict[asyncio.Task[None], ServerConnection | None] = {}

    def start(self) -> None:
        """Listen on the running loop. Clients can connect as soon as this returns."""
        self._listener = socket.socket(socket.AF_UNIX)
        with short_address(self._record.control) as address:
            self._listener.bind(address)
        self._record.control.chmod(0o600)
        self._listener.listen(MOST_CLIENTS)
        self._listener.setblocking(False)
        asyncio.get_running_loop().add_reader(self._listener, self._accept, self._listener)

    async def close(self) -> None:
        """Save the last screen for later clients, and close. Call it after `Console.finish`."""
        if self._listener is None:
            return
        if self._console:
            from claude_box.store.ending import save_ending

            save_ending(self._record, self._console)
        asyncio.get_running_loop().remove_reader(self._listener)
        self._listener.close()
        self._listener = None
        self._record.control.unlink(missing_ok=True)
        if self._clients:
            await asyncio.wait(self._clients, timeout=1)  # An `exec` has its status to pass on.
        await asyncio.gather(*(each.close(CLOSE_TIME) for each in self._clients.values() if each))
        for client in self._clients:
            client.cancel()
        await asyncio.gather(*self._clients, return_exceptions=True)

    def _accept(self, listener: socket.socket) -> None:
        with contextlib.suppress(OSError):
            connection, _ = listener.accept()
            if len(self._clients) >= MOST_CLIENTS:
                connection.close()
                return
            client = start_background(self._serve(connection))
            self._clients[client] = None
            client.add_done_callback(self._clients.pop)

    async def _serve(self, accepted: socket.socket) -> None:
        from claude_box.control.messages import BadMessage, Failed
        from claude_box.control.server_connection import ServerConnection

        connection = ServerConnection(*await asyncio.open_unix_connection(sock=accepted))
        if client := asyncio.current_task():
            self._clients[client] = connection
        try:
            if request := await asyncio.wait_for(connection.receive(), REQUEST_TIME):
                await self._carry_out(request, connection)
        except BadMessage as error:
            connection.send(Failed((f"the session did not understand: {error}",), EXIT_USAGE))
        except ClaudeBoxError as error:
            connection.send(Failed(error.lines, error.exit_status))
        except OSError as error:
            connection.send(Failed((f"the session could not do it: {error!r}",), 1))
        finally:
            await connection.close(CLOSE_TIME)

    async def _carry_out(self, request: "Message", connection: "ServerConnection") -> None:
        from claude_box.control import messages

        match request:
            case messages.Stop():
                self._handlers.stop()
            case messages.Allow(rule, once):
                await self._handlers.allow(rule, once)
            case messages.Deny(rule):
                await self._handlers.deny(rule)
            case messages.Untaint():
                lines = (f"{plain(each.reason)}\n" for each in self._handlers.untaint())
                connection.send(messages.Stdout("".join(lines).encode()))
            case messages.GetScreen() if self._console:
                connection.send(messages.Stdout("\n".join(self._console.lines()).encode()))
            case messages.Attach(columns, rows) if self._console:
                # After Ctrl-Z Claude Code waits for an `fg`, and its box has no shell to give one.
                suspends = self._handlers.suspends_client
                return await self._console.serve(connection, (columns, rows), suspends=suspends)
            case messages.Exec():
                from claude_box.session.stdio.exec_command import run_exec_command

                return await run_exec_command(request, connection, self._handlers, self._console)
            case _:
                raise messages.BadMessage(f"it takes no {type(request).__name__} now")
        return connection.send(messages.Done())
