"""Serves a tunnel to an inspected host: ends its TLS, if it has any, and reads its requests."""

import contextlib
import re
import ssl
import time

from claude_box.gateway.bounds import Bounds
from claude_box.gateway.failures import Malformed, Refused, describe
from claude_box.gateway.filtering.firewall import Firewall
from claude_box.gateway.http.targets import Url
from claude_box.gateway.inspection.setup import Inspection
from claude_box.gateway.net.stream import Stream
from claude_box.gateway.net.tls import TlsStream
from claude_box.gateway.proxy.client_hello import Opening
from claude_box.gateway.proxy.http_requests import HttpRequests
from claude_box.policy.hosts import HostRule
from claude_box.policy.verdict import Decision, Verdict

_HTTP2_PREFACE = b"PRI * HTTP/2"
_REQUEST_START = re.compile(rb"[A-Za-z-]+( |\Z)")
_NEEDS_HTTP2 = "the client needs HTTP/2, and an inspected host is served over HTTP/1.1"
_NOT_HTTP = "an inspected host is served over HTTP only, and the client sent no request"
_MAY_PIN = "it may pin certificates, or have its own list of authorities"


def _refusal(rule: str, reason: str) -> Refused:
    return Refused(Decision(Verdict.DENY, rule, reason))


def _keep_freed_memory() -> None:
    """Stop glibc from returning each piece of a download to the kernel, to fault it in again.

    It keeps twice as much as the largest block that has been freed: see mallopt(3).
    """
    bytes(2 << 20)


class InspectedTunnels:
    def __init__(
        self, firewall: Firewall, inspection: Inspection, requests: HttpRequests, bounds: Bounds
    ) -> None:
        self._firewall = firewall
        self._inspection = inspection
        self._requests = requests
        self._bounds = bounds
        _keep_freed_memory()

    async def serve(self, box: Stream, via: str, host: str, port: int, early: bytes) -> None:
        try:
            stream, data = await self._open(box, host, early)
        except Refused as refused:
            with contextlib.suppress(Refused), self._firewall.flow(via, host, port):
                raise refused
            await box.send_final()
            return
        if data:
            origin = Url(stream is not box, host, port, b"/")
            await self._requests.serve(stream, data, self._deadline(), via, origin)
            await stream.send_final()

    async def _open(self, box: Stream, host: str, early: bytes) -> tuple[Stream, bytes]:
        """Return the stream that carries the requests, and their start. Raises Refused."""
        opening, deadline, stream = Opening(), self._deadline(), box
        try:
            while not opening.feed(early):
                if not (early := await box.receive(deadline)):
                    return box, b""
            data = bytes(opening.data)
            if opening.is_tls:
                stream = await self._accept(box, host, opening, deadline)
                if not (data := await self._first_bytes(stream)):
                    return stream, b""
        except Malformed as error:
            raise _refusal("malformed", str(error)) from None
        except TimeoutError:
            raise _refusal("not-http", _NOT_HTTP) from None
        if data.startswith(_HTTP2_PREFACE):
            raise _refusal("needs-http2", _NEEDS_HTTP2)
        if not _REQUEST_START.match(data):
            raise _refusal("not-http", _NOT_HTTP)
        return stream, data

    async def _accept(self, box: Stream, host: str, opening: Opening, deadline: float) -> Stream:
        authority = self._inspection.authority
        if opening.server_name not in (None, host):
            raise _refusal("sni", "the TLS server name is not that of the inspected host")
        if authority is None or not authority.covers(HostRule(host)):
            raise _refusal("no-authority", "this session cannot end TLS for that host")
        if b"h2" in opening.protocols and b"http/1.1" not in opening.protocols:
            raise _refusal("needs-http2", _NEEDS_HTTP2)
        stream = TlsStream(box, authority.server_context(host), None)
        try:
            await stream.accept(bytes(opening.data), deadline)
        except (ssl.SSLError, ConnectionError) as error:
            reason = f"the client refused this session's certificate: {describe(error)}; {_MAY_PIN}"
            raise _refusal("certificate-refused", reason) from None
        return stream

    async def _first_bytes(self, stream: Stream) -> bytes:
        """Many clients check a pinned key only after the handshake, and then just hang up."""
        try:
            if data := await stream.receive(self._deadline()):
                return data
        except TimeoutError:
            return b""  # It connected ahead of need.
        except OSError:
            pass
        reason = f"the client saw this session's certificate and left with no request; {_MAY_PIN}"
        raise _refusal("certificate-refused", reason)

    def _deadline(self) -> float:
        return time.monotonic() + self._bounds.head_time
