"""A client's end of one connection to a session's control socket. Every call blocks."""

import contextlib
import socket

from claude_box.control.address import short_address
from claude_box.control.messages import (
    HEADER,
    LONGEST_BODY,
    BadMessage,
    ControlRequest,
    Failed,
    Message,
    Stop,
    encode,
    parse_body,
    parse_header,
)
from claude_box.errors import ClaudeBoxError
from claude_box.store.record import Record

ANSWER_TIME = 20.0


class NotRunning(ClaudeBoxError):
    """No supervisor is listening, or it closed the connection before it answered."""

    def __init__(self, record: Record) -> None:
        super().__init__(f"session {record.name} is not running", "See: claude-box ls")


class ClientConnection:
    def __init__(self, record: Record, request: ControlRequest, *, untimed: bool = False) -> None:
        """Connect and send the request. With `untimed`, waiting for an answer has no time limit."""
        self._record = record
        if record.paused and not isinstance(request, Stop):
            raise ClaudeBoxError(
                f"session {record.name} is paused",
                f"Resume it with `fg` in its shell, or with: kill -CONT {record.pid}",
            )
        frame = encode(request)
        if len(frame) > HEADER.size + LONGEST_BODY:
            raise ClaudeBoxError(f"the request is longer than {LONGEST_BODY:,} bytes")
        self._socket = socket.socket(socket.AF_UNIX)
        self._socket.settimeout(None if untimed else ANSWER_TIME)
        try:
            with short_address(record.control) as address:
                self._socket.connect(address)
            self._socket.sendall(frame)
        except OSError as error:
            self._socket.close()
            is_busy = isinstance(error, BlockingIOError | TimeoutError)
            raise (self._no_answer() if is_busy else NotRunning(record)) from None
        self._file = self._socket.makefile("rb")

    def __enter__(self) -> "ClientConnection":
        return self

    def __exit__(self, *_: object) -> None:
        self._file.close()
        self._socket.close()

    def send(self, message: Message) -> None:
        with contextlib.suppress(OSError):  # `receive` finds out why.
            self._socket.sendall(encode(message))

    def shut_down(self) -> None:
        """Shut the connection down, which wakes any thread that waits on it."""
        with contextlib.suppress(OSError):
            self._socket.shutdown(socket.SHUT_RDWR)

    def receive(self) -> Message:
        """Return the next message. Raises the session's own error if it refused the request."""
        try:
            kind, length = parse_header(self._read(HEADER.size))
            message = parse_body(kind, self._read(length))
        except BadMessage as error:
            raise ClaudeBoxError(
                f"session {self._record.name} gave an answer that makes no sense: {error}",
                "Another version of claude-box may have started it.",
            ) from None
        if isinstance(message, Failed) and "no message of kind" in "".join(message.lines):
            raise ClaudeBoxError(
                f"session {self._record.name} runs on an earlier claude-box, which cannot do that",
                "A session keeps the version that it was started with.",
            )
        if isinstance(message, Failed):
            refusal = ClaudeBoxError(*message.lines)
            refusal.exit_status = message.status
            raise refusal
        return message

    def _read(self, count: int) -> bytes:
        try:
            data = self._file.read(count)
        except TimeoutError:
            raise self._no_answer() from None
        except OSError:
            data = b""
        if len(data) < count:
            raise NotRunning(self._record)
        return data

    def _no_answer(self) -> ClaudeBoxError:
        return ClaudeBoxError(
            f"session {self._record.name} does not answer",
            "Its supervisor is busy or has been suspended. Ending that process ends the box.",
        )
