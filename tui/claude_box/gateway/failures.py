"""The ways in which a connection fails, and what the box is told of each."""

import os
import ssl

from claude_box.policy.verdict import Decision


class Refused(Exception):
    """Policy says no, before a connection is made or while it is open."""

    def __init__(self, decision: Decision, host: str | None = None) -> None:
        super().__init__(decision.reason)
        self.decision = decision
        self.host = host
        """What was refused, if that is another host than the connection's."""


class Unreachable(OSError):
    """Policy says yes, but the network says no. The message is fit for the log."""


class Malformed(ValueError):
    """The box sent what the protocol does not permit. The message repeats none of it."""

    def __init__(self, reason: str, status: int = 400) -> None:
        super().__init__(reason)
        self.status = status


def describe(error: BaseException) -> str:
    """Return a few words for the log. An error's own text may quote traffic, so is left out."""
    if isinstance(error, Unreachable | Malformed):
        return str(error)
    if isinstance(error, TimeoutError):
        return "timed out"
    if isinstance(error, ssl.SSLError):
        return f"TLS failed ({error.reason})"
    if isinstance(error, OSError) and error.errno:
        return os.strerror(error.errno).lower()
    return "the connection broke off"


def response(status: int, phrase: str, text: str) -> bytes:
    """Return a whole HTTP response, after which the connection closes."""
    body = text.encode() + b"\n"
    head = (
        f"HTTP/1.1 {status} {phrase}\r\nContent-Type: text/plain; charset=utf-8\r\n"
        f"Content-Length: {len(body)}\r\nConnection: close\r\n\r\n"
    )
    return head.encode() + body


def malformed_response(error: Malformed) -> bytes:
    return response(error.status, "Not Served", f"claude-box: {error}")
