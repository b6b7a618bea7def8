"""The ways in which a connection fails, and what the box is told of each."""

import os
import ssl

from claude_box.policy.hosts import join_host_port
from claude_box.policy.verdict import Decision

_ALLOW = "The user can allow it, outside the box: claude-box allow SESSION {target}"
_REMEDIES = {
    "denylist": "Only a session that is started without that deny rule can reach it.",
    "local-address": "The user can start a session with --host-port {port}, or with "
    "--add-host NAME:IP --allow NAME:{port}.",
    "api-tunnel": "Use ANTHROPIC_BASE_URL, or ask the user to start with --auth inside.",
    "log-unwritable": "The user can free space in claude-box's state folder.",
}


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
    """A few words for the log. Other errors' own text may quote traffic, so it is left out."""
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
    """A whole HTTP response, after which the connection closes."""
    body = text.encode() + b"\n"
    head = (
        f"HTTP/1.1 {status} {phrase}\r\nContent-Type: text/plain; charset=utf-8\r\n"
        f"Content-Length: {len(body)}\r\nConnection: close\r\n\r\n"
    )
    return head.encode() + body


def complaint(error: Malformed) -> bytes:
    return response(error.status, "Not Served", f"claude-box: {error}")


def failure_response(error: Refused | Unreachable, host: str, port: int) -> bytes:
    target = join_host_port(host, port)
    if isinstance(error, Unreachable):
        return response(502, "Bad Gateway", f"claude-box: {target} is allowed, but {error}.")
    remedy = _REMEDIES.get(error.decision.rule, _ALLOW).format(target=target, port=port)
    text = (
        f"claude-box: the network policy refused {target}: {error.decision.reason}.\n"
        f"Do not look for a way round. {remedy}"
    )
    # Of a refused CONNECT, most clients show the status line and nothing else.
    return response(403, f"Forbidden (claude-box policy refused {target})", text)
