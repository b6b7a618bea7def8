"""Calls a function of this package in a new Python process, on the same code as this one.

    def count(parent: Parent, folder: Path) -> int:    # at the top level of its module
        parent.progress("half way")
        return 7

    with start(count, folder) as child:
        total = child.result(on_progress=print)

The child sends any number of progress messages, and then one result or one ClaudeBoxError. Both
ends are this program and no box can reach the socket between them, so the values are pickled.
"""

import asyncio
import contextlib
import os
import pickle
import signal
import socket
import struct
import subprocess
import sys
from collections.abc import AsyncIterator, Callable, Iterator, Mapping, Sequence
from typing import Any, Concatenate, Generic, Literal, TypeVar, cast

from claude_box.errors import ClaudeBoxError
from claude_box.launch.pinning import module_command

_Result = TypeVar("_Result")
_Kind = Literal["progress", "result", "error"]
_LENGTH = struct.Struct("!Q")


class NoResult(ClaudeBoxError):
    """The child ended without a result. The lines after the first are its stderr."""


class Parent:
    """The child's connection to the process that started it."""

    def __init__(self, connection: socket.socket) -> None:
        self._connection = connection

    def progress(self, message: object) -> None:
        """Send a progress message. Raises OSError if the parent has stopped listening."""
        self._send("progress", message)

    def reply(self, result: object) -> None:
        """Send the result early, and keep running. Raises OSError if the parent has gone."""
        with self._connection:
            self._send("result", result)

    def requests(self) -> Iterator[Any]:
        """Yield each value that the parent sends, until it closes its `Child` or dies."""
        return _receive(self._connection)

    def wait_until_gone(self) -> None:
        """Block until the parent closes its `Child`, or dies."""
        for _ in self.requests():
            pass

    def _send(self, kind: _Kind, value: object) -> None:
        self._connection.sendall(_frame((kind, value)))


class Child(Generic[_Result]):
    """A running call. Leaving a `with` block closes it and waits for the process."""

    def __init__(
        self, process: subprocess.Popen[bytes], connection: socket.socket, stderr: int
    ) -> None:
        self.process = process
        self._connection = connection
        self._stderr = os.fdopen(stderr, "rb")

    def __enter__(self) -> "Child[_Result]":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
        self.process.wait()

    def result(self, on_progress: Callable[[Any], object] = lambda _: None) -> _Result:
        """Block until the result comes. Raises the function's ClaudeBoxError, or NoResult."""
        for kind, value in map(_raise_if_error, _receive(self._connection)):
            if kind == "result":
                return cast(_Result, value)
            on_progress(value)
        raise self._no_result()

    def send(self, request: object) -> None:
        """Send a small value to `Parent.requests`. Raises OSError if the child has gone."""
        self._connection.sendall(_frame(request))

    async def progress(self) -> AsyncIterator[Any]:
        """Yield progress messages until the function returns. Raises as `result` does."""
        self._connection.setblocking(False)
        while True:
            body = await self._read(*_LENGTH.unpack(await self._read(_LENGTH.size)))
            kind, value = _raise_if_error(pickle.loads(body))
            if kind == "result":
                return
            yield value

    def close(self) -> None:
        """Stop listening. The process runs on, unless it uses `Parent.wait_until_gone`."""
        self._connection.close()
        self._stderr.close()

    async def _read(self, count: int) -> bytes:
        loop, data = asyncio.get_running_loop(), bytearray()
        with contextlib.suppress(ConnectionResetError):  # It died with a request unread.
            while len(data) < count and (
                piece := await loop.sock_recv(self._connection, count - len(data))
            ):
                data += piece
        if len(data) < count:
            raise self._no_result()
        return bytes(data)

    def _no_result(self) -> NoResult:
        self._stderr.seek(0)
        lines = self._stderr.read().decode(errors="replace").splitlines()
        if "KeyboardInterrupt" in lines:  # SIGINT came while Python was still starting.
            lines = []
        return NoResult("a process of claude-box ended before it had finished", *lines)


def start(
    function: Callable[Concatenate[Parent, ...], _Result],
    *arguments: object,
    prefix: Sequence[str] = (),
    env: Mapping[str, str] | None = None,
    shares_terminal: bool = False,
) -> Child[_Result]:
    """Start `function(parent, *arguments)` in a new process, and return at once.

    `prefix` is a command that runs the rest of its arguments. Unless `shares_terminal` is set,
    the child has no terminal, and neither Ctrl-C nor a hang-up reaches it.
    """
    ours, theirs = socket.socketpair()
    stderr = os.memfd_create("stderr")
    # The call is in a file, so that the child gets all of it even if this process ends first.
    with contextlib.ExitStack() as undo, theirs, open(os.memfd_create("call"), "w+b") as call:
        undo.callback(ours.close)
        undo.callback(os.close, stderr)
        pickle.dump((function, arguments), call)
        call.seek(0)
        descriptors = (call.fileno(), theirs.fileno())
        name_for_ps = f"{function.__module__}.{function.__name__}"
        process = subprocess.Popen(
            [*prefix, *module_command(__name__), *map(str, descriptors), name_for_ps],
            pass_fds=descriptors,
            stdin=None if shares_terminal else subprocess.DEVNULL,
            stdout=None if shares_terminal else subprocess.DEVNULL,
            stderr=None if shares_terminal else stderr,
            env=env,
            cwd="/",
            start_new_session=not shares_terminal,
        )
        undo.pop_all()
    return Child(process, ours, stderr)


def _frame(value: object) -> bytes:
    body = pickle.dumps(value)
    return _LENGTH.pack(len(body)) + body


def _receive(connection: socket.socket) -> Iterator[Any]:
    def read(count: int) -> bytes:
        data = b""
        while len(data) < count:
            if not (piece := connection.recv(count - len(data), socket.MSG_WAITALL)):
                raise EOFError
            data += piece
        return data

    with contextlib.suppress(EOFError, OSError):
        while True:
            yield pickle.loads(read(*_LENGTH.unpack(read(_LENGTH.size))))


def _raise_if_error(message: tuple[_Kind, Any]) -> tuple[_Kind, Any]:
    kind, value = message
    if kind == "error":
        raise value
    return kind, value


def _main() -> None:
    with open(int(sys.argv[1]), "rb") as call:
        function, arguments = pickle.load(call)
    # It stays open until the process ends, so the parent sees the end only after a traceback.
    connection = socket.socket(fileno=int(sys.argv[2]))
    connection.set_inheritable(False)
    parent = Parent(connection)
    outcome: tuple[_Kind, object]
    try:
        outcome = "result", function(parent, *arguments)
    except ClaudeBoxError as error:
        outcome = "error", error
    except KeyboardInterrupt:
        raise SystemExit(128 + signal.SIGINT) from None
    with contextlib.suppress(OSError):  # The parent has gone, or already has its result.
        parent._send(*outcome)


if __name__ == "__main__":
    _main()
