"""Parses the targets of HTTP proxy requests, with no I/O."""

import re
from typing import NamedTuple

from claude_box.gateway.failures import Malformed
from claude_box.policy.hosts import join_host_port, split_host_port

CONNECT = b"CONNECT "

Headers = list[tuple[bytes, bytes]]

_CONNECT_LINE = re.compile(rb"CONNECT ([^ \r\n]+) HTTP/1\.[01]\r?\n")
_END_OF_HEAD = re.compile(rb"\n\r?\n")
_URL = re.compile(rb"(https?)://([^/?#]*)([^#]*)", re.IGNORECASE)


class Url(NamedTuple):
    tls: bool
    host: str
    port: int
    path: bytes
    """With the query. It starts with a slash."""

    @property
    def origin(self) -> "Url":
        return Url(self.tls, self.host, self.port, b"/")

    @property
    def authority(self) -> bytes:
        """The value of a Host header."""
        usual = ":443" if self.tls else ":80"
        return join_host_port(self.host, self.port).removesuffix(usual).encode()

    @property
    def text(self) -> str:
        return f"{'https' if self.tls else 'http'}://{(self.authority + self.path).decode()}"


def parse_connect(data: bytes, limit: int) -> tuple[str, int, bytes] | None:
    """Return the host, the port and what follows the head, or None while that is incomplete.

    The headers go nowhere, so they are skipped. h11 would refuse the many clients that leave
    Host out of a CONNECT.
    """
    end = _END_OF_HEAD.search(data, 0, limit)
    if end is None:
        if len(data) >= limit:
            raise Malformed("the request's head is too large", 431)
        return None
    line = _CONNECT_LINE.match(data)
    if line is None:
        raise Malformed("not a valid CONNECT request")
    host, port = _authority(line[1])
    if port is None:
        raise Malformed("CONNECT needs HOST:PORT")
    return host, port, data[end.end() :]


def parse_url(text: bytes) -> Url:
    match = _URL.match(text)
    if match is None:
        raise Malformed("a whole http:// or https:// URL is needed")
    tls = match[1].lower() == b"https"
    host, port = _authority(match[2])
    return Url(tls, host, port or (443 if tls else 80), b"/" + match[3].removeprefix(b"/"))


def _authority(text: bytes) -> tuple[str, int | None]:
    try:
        return split_host_port(text.decode(errors="replace"))
    except ValueError as error:
        raise Malformed(f"bad host: {error}") from None
