"""A request from a box: its head as rules and policies read it, and its body."""

import re
from collections.abc import Awaitable, Callable
from urllib.parse import quote

import h11

from claude_box.gateway.http.connection import HttpConnection, end_to_end, header
from claude_box.gateway.http.targets import Url
from claude_box.policy.hosts import WEBSOCKET, RequestLine, split_host_port
from claude_box.policy.request_policy import Headers
from claude_box.policy.url_paths import read_path

_OVERRIDES = frozenset(
    b"x-http-method-override x-http-method x-method-override x-original-url x-rewrite-url".split()
)
_METHOD_PARAMETER = re.compile(rb"(?:^|[&;])(?:_|%5f)method=", re.IGNORECASE)
_PRINTABLE = bytes(range(0x21, 0x7F))

Ask = Callable[[Url, str, str, Headers, bytes], Awaitable[tuple[int, bytes]]]


def request_line(head: h11.Request, url: Url) -> RequestLine:
    path, _, query = url.path.partition(b"?")
    # CGI and its heirs read `_` in a header's name as `-`.
    names = (name.replace(b"_", b"-") for name, _ in head.headers)
    override = next((f"the header {name.decode()}" for name in names if name in _OVERRIDES), None)
    if _METHOD_PARAMETER.search(query):
        override = "the parameter _method"
    method = head.method.decode()
    if method == "GET" and header(head, b"upgrade").lower() == b"websocket":
        method = WEBSOCKET
    return RequestLine(method, read_path(quote(path, _PRINTABLE)), override)


def host_agrees(head: h11.Request, url: Url) -> bool:
    """Tell whether the Host header names the host that the request goes to."""
    try:
        host, port = split_host_port(header(head, b"host").decode())
    except ValueError:
        return False
    return host == url.host and port in (None, url.port)


class Request:
    """It meets `InspectedRequest`."""

    def __init__(self, client: HttpConnection, head: h11.Request, url: Url, ask: Ask) -> None:
        self._ask = ask
        self.head, self.url = head, url
        self.host, self.port, self.tls = url.host, url.port, url.tls
        self.line = request_line(head, url)
        self.query = url.path.partition(b"?")[2]
        self.headers = end_to_end(head)
        self.opens_websocket = head.method == b"GET" and self.line.method == WEBSOCKET
        self._client = client
        self._read_ahead = bytearray()
        self._ended = False

    @property
    def is_repeatable(self) -> bool:
        """Tell whether it only reads, and has no body that sending it would use up."""
        has_body = self.header(b"transfer-encoding") or self.header(b"content-length").strip(b"0")
        return self.line.method in ("GET", "HEAD", "OPTIONS") and not has_body

    def header(self, name: bytes) -> bytes:
        return b", ".join(value for key, value in self.headers if key.lower() == name)

    def set_header(self, name: bytes, value: bytes | None) -> None:
        self.headers = [pair for pair in self.headers if pair[0].lower() != name.lower()]
        self.headers += [] if value is None else [(name, value)]

    async def body_start(self, size: int) -> tuple[bytes, bool]:
        if self._client.http.they_are_waiting_for_100_continue:
            await self._client.send(h11.InformationalResponse(status_code=100, headers=[]))
            self.set_header(b"expect", None)
        while not self._ended and len(self._read_ahead) <= size:
            self._read_ahead += await self._next_piece()
        return bytes(self._read_ahead[:size]), len(self._read_ahead) <= size

    def replace_body(self, body: bytes) -> None:
        assert self._ended
        self._read_ahead = bytearray(body)
        self.set_header(b"Transfer-Encoding", None)
        self.set_header(b"Content-Length", b"%d" % len(body))

    async def ask_server(
        self, method: str, path: str, headers: Headers, body: bytes
    ) -> tuple[int, bytes]:
        return await self._ask(self.url, method, path, headers, body)

    async def piece(self) -> bytes:
        """Return the next piece of the body, which is empty at its end."""
        piece, self._read_ahead = bytes(self._read_ahead), bytearray()
        return piece or await self._next_piece()

    async def _next_piece(self) -> bytes:
        piece = b"" if self._ended else await self._client.piece()
        self._ended = not piece
        return piece
