"""Reads one request from a client of the control socket, carries it out and answers."""

import asyncio
from collections.abc import Iterable

from claude_box.control import messages
from claude_box.control.server_connection import ServerConnection
from claude_box.errors import EXIT_USAGE, ClaudeBoxError
from claude_box.session.clients.exec_command import run_exec_command
from claude_box.session.clients.handlers import Handlers
from claude_box.session.console.console import Console
from claude_box.text import plain

REQUEST_TIME = 10.0


async def serve_request(
    reader: asyncio.StreamReader,
    writer: asyncio.StreamWriter,
    handlers: Handlers,
    console: Console | None,
) -> None:
    connection = ServerConnection(reader, writer)
    try:
        if request := await asyncio.wait_for(connection.receive(), REQUEST_TIME):
            await _carry_out(request, connection, handlers, console)
    except messages.BadMessage as error:
        connection.send(messages.Failed((f"the session did not understand: {error}",), EXIT_USAGE))
    except ClaudeBoxError as error:
        connection.send(messages.Failed(error.lines, error.exit_status))
    except OSError as error:
        connection.send(messages.Failed((f"the session could not do it: {error!r}",), 1))


async def _carry_out(
    request: messages.Message,
    connection: ServerConnection,
    handlers: Handlers,
    console: Console | None,
) -> None:
    match request:
        case messages.Stop():
            handlers.stop()
        case messages.Allow(rule, once):
            await handlers.rules.allow(rule, once)
        case messages.Deny(rule):
            await handlers.rules.deny(rule)
        case messages.Revoke(rule):
            _send_lines(connection, handlers.rules.revoke(rule))
        case messages.Rename(label):
            handlers.rename(label)
        case messages.Prompt(text):
            await handlers.prompt(text)
        case messages.Tell(text) if console:
            console.notify(text, bell=True)
        case messages.Untaint():
            _send_lines(connection, (each.reason for each in handlers.untaint()))
        case messages.GetScreen() if console:
            connection.send(messages.Stdout("\n".join(console.lines()).encode()))
        case messages.Attach(columns, rows) if console:
            size = (columns, rows)
            return await console.serve(
                connection, size, suspends=handlers.suspends_client, hint=messages.DETACH_HINT
            )
        case messages.Exec():
            with handlers.room_for_exec():
                return await run_exec_command(request, connection, handlers, console)
        case _:
            raise messages.BadMessage(f"it takes no {type(request).__name__} now")
    return connection.send(messages.Done())


def _send_lines(connection: ServerConnection, lines: Iterable[str]) -> None:
    connection.send(messages.Stdout("".join(f"{plain(line)}\n" for line in lines).encode()))
