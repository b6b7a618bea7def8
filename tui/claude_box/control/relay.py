"""Connects this process's terminal or streams to a command in a box, until one of them ends."""

import contextlib
import os
import select
import signal
import threading
from collections.abc import Callable, Iterator

from claude_box.control.client_connection import ClientConnection, NotRunning
from claude_box.control.messages import AttachEnd, Detached, Exited, Resize, Stderr, Stdin, Stdout
from claude_box.terminal.descriptors import write_all
from claude_box.terminal.escape_filter import EscapeFilter, for_replay
from claude_box.terminal.local import LocalTerminal
from claude_box.terminal.signals import ENDINGS, handling, raise_ended
from claude_box.terminal.size import terminal_size

_READ = 64 << 10
_RESIZED, _FINISHED = b"r", b"f"


def relay_terminal(connection: ClientConnection) -> AttachEnd:
    """Relay this terminal until it detaches, and always restore it. A signal raises Ended."""
    message = connection.receive()  # A refusal leaves the terminal untouched.
    closed = threading.Event()

    def on_end() -> None:
        closed.set()
        connection.shut_down()

    handlers = dict.fromkeys(ENDINGS, raise_ended)
    try:
        with handling(handlers), LocalTerminal() as terminal, _input(connection, on_end) as wake:
            with handling({signal.SIGWINCH: lambda *_: wake(_RESIZED)}):
                wake(_RESIZED)  # It may have changed since the request.
                while not isinstance(message, AttachEnd):
                    if isinstance(message, Stdout):
                        terminal.write(message.data)
                    message = connection.receive()
            return message
    except NotRunning:
        if not closed.is_set():
            raise
    except OSError:
        pass
    return Detached("the terminal was closed")


def suspend() -> None:
    """Stop as Ctrl-Z would, until the shell's `fg`. The TUI's own handlers must not run."""
    with handling(dict.fromkeys((signal.SIGTSTP, signal.SIGCONT), signal.SIG_DFL)):
        os.killpg(0, signal.SIGTSTP)


def relay_streams(connection: ClientConnection) -> int:
    """Relay the standard streams, and return the status. Only output to a terminal is filtered."""
    writers = {Stdout: output_to(1), Stderr: output_to(2)}
    with _input(connection, lambda: connection.send(Stdin(b""))):
        while not isinstance(message := connection.receive(), Exited):
            if isinstance(message, Stdout | Stderr):
                writers[type(message)](message.data)
    return message.status


def output_to(fd: int) -> Callable[[bytes], None]:
    """Return a writer for a box's output. It sends a terminal no query, as none would be read."""
    if not os.isatty(fd):
        return lambda data: write_all(fd, data)
    escape_filter = EscapeFilter()
    return lambda data: write_all(fd, for_replay(escape_filter.feed(data)).encode())


@contextlib.contextmanager
def _input(
    connection: ClientConnection, on_end: Callable[[], None]
) -> Iterator[Callable[[bytes], object]]:
    """Send stdin from a thread, so that keys get through while output is blocked."""
    woken, waker = os.pipe()

    def send() -> None:
        sources = [woken, 0]
        while True:
            if woken in select.select(sources, [], [])[0]:
                if _FINISHED in os.read(woken, _READ):
                    return
                with contextlib.suppress(OSError):
                    connection.send(Resize(*terminal_size()))
            elif data := _read_stdin():
                connection.send(Stdin(data))
            elif data is not None:
                sources.remove(0)
                on_end()

    thread = threading.Thread(target=send, daemon=True)
    thread.start()
    try:
        yield lambda reason: os.write(waker, reason)
    finally:
        os.write(waker, _FINISHED)
        connection.shut_down()
        thread.join()
        os.close(woken)
        os.close(waker)


def _read_stdin() -> bytes | None:
    try:
        return os.read(0, _READ)
    except BlockingIOError:
        return None
    except OSError:
        return b""
