"""The supervisor's side of `exec`: one more command in a running box.

The box gets a fresh pty or fresh pipes, never a descriptor of the user's. The command gets SIGHUP
when its client disconnects.
"""

import asyncio
import os
import signal
from collections.abc import Callable
from typing import BinaryIO

from claude_box.control.messages import Exec, Exited, Stderr, Stdin, Stdout
from claude_box.control.server_connection import ServerConnection
from claude_box.engines.interface import Process, Stdio
from claude_box.errors import UsageError
from claude_box.session.clients.handlers import Handlers
from claude_box.session.console.console import Console

_HANG_UP_TIME = 2.0
_READ = 64 << 10
_LARGEST_PIPE = 1 << 20


async def run_exec_command(
    request: Exec, connection: ServerConnection, handlers: Handlers, main: Console | None
) -> None:
    if not request.command or any("\0" in word for word in request.command):
        raise UsageError("exec needs a command, with no NUL byte in it")
    if request.terminal:
        await _on_terminal(request, connection, handlers, main)
    else:
        await _on_pipes(request, connection, handlers)


async def _on_terminal(
    request: Exec, connection: ServerConnection, handlers: Handlers, main: Console | None
) -> None:
    size = (request.columns, request.rows)
    console = Console(size, handlers.answer)
    try:
        slave = console.slave
        process = await handlers.spawn(request.command, Stdio(slave, slave, slave, terminal=True))
        if main:
            main.share_questions_with(console)
        client = asyncio.create_task(console.serve(connection, size))
        status = await _until_either_ends(process, client)
        await console.finish(status, ())
        client.cancel()
    finally:
        await console.finish(128 + signal.SIGHUP, ())


async def _on_pipes(request: Exec, connection: ServerConnection, handlers: Handlers) -> None:
    (its_in, our_in), (our_out, its_out), (our_err, its_err) = os.pipe(), os.pipe(), os.pipe()
    with open(our_in, "wb", 0) as stdin, open(our_out, "rb", 0), open(our_err, "rb", 0):
        try:
            process = await handlers.spawn(request.command, Stdio(its_in, its_out, its_err))
        finally:
            for end in (its_in, its_out, its_err):
                os.close(end)
        for end in (our_in, our_out, our_err):
            os.set_blocking(end, False)
        ended = asyncio.Event()
        client = asyncio.create_task(_pass_input(connection, stdin))
        outputs = asyncio.gather(
            _pass_output(our_out, Stdout, connection, ended),
            _pass_output(our_err, Stderr, connection, ended),
        )
        try:
            status = await _until_either_ends(process, client)
            ended.set()
            await outputs
            connection.send(Exited(status, ()))
        finally:
            client.cancel()
            outputs.cancel()
            await asyncio.gather(client, outputs, return_exceptions=True)


async def _until_either_ends(process: Process, client: "asyncio.Task[None]") -> int:
    status = asyncio.ensure_future(process.wait())
    await asyncio.wait((status, client), return_when=asyncio.FIRST_COMPLETED)
    for number in (signal.SIGHUP, signal.SIGKILL):
        if not status.done():
            process.signal(number)
            await asyncio.wait((status,), timeout=_HANG_UP_TIME)
    return await status


async def _pass_input(connection: ServerConnection, pipe: BinaryIO) -> None:
    """Copy the client's input to the pipe, until the client disconnects."""
    loop = asyncio.get_running_loop()
    while isinstance(message := await connection.receive(), Stdin):
        if not message.data:
            pipe.close()
        rest = memoryview(message.data)
        while rest and not pipe.closed and not connection.is_closed:
            try:
                rest = rest[os.write(pipe.fileno(), rest) :]
            except BrokenPipeError:
                break
            except BlockingIOError:
                writable = asyncio.Event()
                loop.add_writer(pipe, writable.set)
                try:
                    await asyncio.wait_for(writable.wait(), 1)
                except TimeoutError:
                    connection.send(Stdout(b""))  # Only a write can show that the client has gone.
                finally:
                    loop.remove_writer(pipe)


async def _pass_output(
    pipe: int,
    kind: Callable[[bytes], Stdout | Stderr],
    connection: ServerConnection,
    ended: asyncio.Event,
) -> None:
    """Send a pipe's output until the command has ended and the pipe is empty, even if open."""
    loop = asyncio.get_running_loop()
    after_end = 0
    while after_end <= _LARGEST_PIPE:
        try:
            data = os.read(pipe, _READ)
        except BlockingIOError:
            if ended.is_set():
                return
            end = asyncio.ensure_future(ended.wait())
            loop.add_reader(pipe, end.cancel)
            try:
                await asyncio.wait((end,))
            finally:
                loop.remove_reader(pipe)
                end.cancel()
            continue
        if not data:
            return
        after_end += len(data) if ended.is_set() else 0
        connection.send(kind(data))
        await connection.drain()
        await asyncio.sleep(0)
