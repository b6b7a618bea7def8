"""The supervisor's side of `exec`: one more command in a running box.

The box gets a fresh pty or fresh pipes, never a descriptor of the user's. The command is hung up
on when its client goes.
"""

import asyncio
import os
import signal
from collections.abc import Callable
from typing import TYPE_CHECKING, BinaryIO

from claude_box.control.messages import Exec, Exited, Stderr, Stdin, Stdout
from claude_box.control.server_connection import ServerConnection
from claude_box.engines.interface import Process, Stdio
from claude_box.errors import UsageError
from claude_box.session.console.console import Console

if TYPE_CHECKING:
    from claude_box.control.server import Handlers

_HANG_UP_TIME = 2.0
_READ = 64 << 10
_LARGEST_PIPE = 1 << 20


async def run_exec_command(
    request: Exec, channel: ServerConnection, handlers: "Handlers", main: Console | None
) -> None:
    if not request.command or any("\0" in word for word in request.command):
        raise UsageError("exec needs a command, with no NUL byte in it")
    if request.terminal:
        await _on_terminal(request, channel, handlers, main)
    else:
        await _on_pipes(request, channel, handlers)


async def _on_terminal(
    request: Exec, channel: ServerConnection, handlers: "Handlers", main: Console | None
) -> None:
    size = (request.columns, request.rows)
    console = Console(size, handlers.answer)
    try:
        slave = console.slave
        process = await handlers.spawn(request.command, Stdio(slave, slave, slave, terminal=True))
        if main:
            main.lead(console)
        client = asyncio.create_task(console.serve(channel, size))
        status = await _until_either_ends(process, client)
        await console.finish(status, ())
        client.cancel()
    finally:
        await console.finish(128 + signal.SIGHUP, ())


async def _on_pipes(request: Exec, channel: ServerConnection, handlers: "Handlers") -> None:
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
        client = asyncio.create_task(_pass_input(channel, stdin))
        outputs = asyncio.gather(
            _pass_output(our_out, Stdout, channel, ended),
            _pass_output(our_err, Stderr, channel, ended),
        )
        try:
            status = await _until_either_ends(process, client)
            ended.set()
            await outputs
            channel.send(Exited(status, ()))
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


async def _pass_input(channel: ServerConnection, pipe: BinaryIO) -> None:
    """Returns when the client has gone."""
    loop = asyncio.get_running_loop()
    while isinstance(message := await channel.receive(), Stdin):
        if not message.data:
            pipe.close()
        rest = memoryview(message.data)
        while rest and not pipe.closed and not channel.is_closed:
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
                    channel.send(Stdout(b""))  # Only a write can show that the client has gone.
                finally:
                    loop.remove_writer(pipe)


async def _pass_output(
    pipe: int,
    kind: Callable[[bytes], Stdout | Stderr],
    channel: ServerConnection,
    ended: asyncio.Event,
) -> None:
    """Stops when the command has ended and the pipe is empty, though a child may still have it."""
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
        channel.send(kind(data))
        await channel.drain()
        await asyncio.sleep(0)
