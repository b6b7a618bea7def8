"""The broker's port: takes a model request from the box, and sends it on with the credential.

A request is read to its end, and only then judged. So one that was begun before the floor rose
is judged by the floor, and no part of a refused one has left.
"""

import asyncio
import json
import time

import h11

from claude_box.errors import ClaudeBoxError
from claude_box.gateway.bounds import Bounds
from claude_box.gateway.broker import Upstream, is_model_endpoint, passed_on
from claude_box.gateway.certificates import Trust
from claude_box.gateway.dialer import Dialer, Route
from claude_box.gateway.exchange import Exchange, open_server
from claude_box.gateway.failures import Malformed, Refused, Unreachable
from claude_box.gateway.gate import Gate
from claude_box.gateway.passage import Passage
from claude_box.gateway.peer import Headers, Peer, header, serve_requests
from claude_box.gateway.server_tools import Use, server_uses
from claude_box.gateway.wire import CHUNK, Wire
from claude_box.policy.egress import MODEL_API, Egress
from claude_box.policy.profile import NetworkMode
from claude_box.policy.verdict import Decision, Verdict

_CHECK_TIME = 10
_NOT_AN_ENDPOINT = Decision(
    Verdict.DENY, "api-endpoint", "the broker serves the model endpoints only"
)
_SEARCH = Decision(Verdict.ALLOW, "web-search", "model API, with web search")
_SERVER_TOOL = Decision(Verdict.ALLOW, "unrestricted", "model API, with server-side tools (-n)")


class BrokerPort:
    def __init__(
        self, upstream: Upstream, gate: Gate, dialer: Dialer, trust: Trust, bounds: Bounds
    ) -> None:
        self._upstream = upstream
        self._url = upstream.url
        self._gate = gate
        self._dialer = dialer
        self._trust = trust
        self._bounds = bounds
        self._held_bytes = 0
        self._has_worked = False
        self._alerted: set[str] = set()

    async def serve(self, box: Wire) -> None:
        client = Peer(box, self._bounds, is_box=True)
        deadline = time.monotonic() + self._bounds.head_time
        await serve_requests(client, deadline, self._handle, self._gate, "broker", self._bounds)

    async def check(self) -> str | None:
        """Why the API cannot be reached, if so."""
        try:
            async with asyncio.timeout(_CHECK_TIME):
                _, wire, _ = await self._open()
        except TimeoutError:
            return self._unreachable(Unreachable(f"no answer in {_CHECK_TIME} s"))
        except Unreachable as error:
            return self._unreachable(error)
        wire.close()
        return None

    async def _open(self) -> tuple[Route, Wire, str]:
        """The user chose this address, so it may be a local or a private one."""
        url = self._url
        route = await self._dialer.route(url.host, url.port, plain_http=not url.tls, checked=False)
        wire, address = await open_server(self._dialer, route, url, self._trust, self._bounds)
        self._has_worked = True
        self._alerted.discard("api-unreachable")
        return route, wire, address

    def _unreachable(self, error: Unreachable) -> str:
        return f"cannot reach the model API at {self._url.authority.decode()}: {error}"

    async def _handle(self, client: Peer, request: h11.Request) -> None:
        body = bytearray()
        try:
            await self._read_body(client, body)
            with self._gate.passage("broker", self._url.host, self._url.port) as passage:
                if not is_model_endpoint(request.method, request.target):
                    raise Refused(_NOT_AN_ENDPOINT)
                passage.method = request.method.decode()
                uses = _inspect(request, body)
                passage.model_only = not uses
                decision, _ = await self._gate.admit(passage, lambda e: self._judge(e, uses))
                self._gate.let_through(passage, decision)
                await self._forward(passage, client, request, body)
        except (Refused, Unreachable, ClaudeBoxError) as error:
            if not client.unanswered:
                raise
            await client.wire.say_last(self._explain(error))
        finally:
            self._held_bytes -= len(body)

    async def _read_body(self, client: Peer, body: bytearray) -> None:
        if client.http.they_are_waiting_for_100_continue:
            await client.send(h11.InformationalResponse(status_code=100, headers=[]))
        while piece := await client.piece():
            body += piece
            self._held_bytes += len(piece)
            if len(body) > self._bounds.model_request_size:
                raise Malformed("the request is too large", 413)
            if self._held_bytes > self._bounds.model_requests_size:
                raise Malformed("too many large requests at once", 503)

    def _judge(self, egress: Egress, uses: frozenset[Use]) -> Decision:
        if denial := egress.denial(self._url.host, self._url.port):
            return denial
        if not uses:
            return MODEL_API
        beyond_search = [use for use in Use if use in uses and use is not Use.SEARCH]
        asks = f"the request asks the API's server to {(*beyond_search, Use.SEARCH)[0].value}"
        if egress.floor:
            return Decision(Verdict.DENY, egress.floor.rule, f"{asks}, but {egress.floor.reason}")
        if beyond_search and egress.network.mode is not NetworkMode.UNRESTRICTED:
            return Decision(Verdict.DENY, "server-tool", f"{asks}, which needs -n")
        if Use.SEARCH in uses and not self._upstream.web_search:
            return Decision(Verdict.DENY, "web-search", "web search is off in this profile")
        return _SERVER_TOOL if beyond_search else _SEARCH

    async def _forward(
        self, passage: Passage, client: Peer, request: h11.Request, body: bytearray
    ) -> None:
        name, value = await self._upstream.credential()
        url = self._url._replace(path=self._url.path.rstrip(b"/") + request.target)
        route, wire, passage.address = await self._open()
        headers: Headers = [
            *passed_on(request.headers.raw_items()),
            *((key.encode(), text.encode()) for key, text in self._upstream.headers),
            (name.encode(), value.strip().encode()),
            (b"Accept-Encoding", b"identity"),  # So that an echoed credential can be blanked.
            (b"Connection", b"close"),
        ]
        if body:
            headers += [(b"Content-Type", b"application/json")]
            headers += [(b"Content-Length", b"%d" % len(body))]
        with wire:
            exchange = Exchange(passage, client, wire, route, url, self._bounds)
            try:
                head = exchange.head(request.method, headers)
            except h11.LocalProtocolError:  # Its message would quote the credential.
                raise ClaudeBoxError("the credential has characters that no header can") from None
            await exchange.send(head)
            secret = value.strip().removeprefix("Bearer ").encode()
            await exchange.run(_upload(client, exchange, body), secret)
        if passage.status == 401:
            hint = self._upstream.refused_hint
            self._alert("credential-refused", f"the model API refused the credential. {hint}")

    def _explain(self, error: Refused | Unreachable | ClaudeBoxError) -> bytes:
        if isinstance(error, Refused):
            return _api_error(403, "permission_error", f"policy refused this: {error}")
        if isinstance(error, ClaudeBoxError):
            self._alert("credential-refused", " ".join(error.lines))
            return _api_error(401, "authentication_error", " ".join(error.lines))
        message = self._unreachable(error)
        self._alert("api-unreachable", message)
        # Claude Code retries in silence for minutes. That suits an outage, not a wrong address.
        return _api_error(502, "api_error", message, retry=self._has_worked)

    def _alert(self, rule: str, reason: str) -> None:
        if rule not in self._alerted:
            self._alerted.add(rule)
            self._gate.journal.alert(rule, reason.strip())


def _inspect(request: h11.Request, body: bytearray) -> frozenset[Use]:
    try:
        if header(request, b"content-encoding").lower() not in (b"", b"identity"):
            raise Malformed("a compressed request cannot be checked")
        return server_uses(bytes(body)) if body or request.method == b"POST" else frozenset()
    except Malformed as error:
        raise Refused(Decision(Verdict.DENY, "malformed", str(error))) from None


async def _upload(client: Peer, exchange: Exchange, body: bytearray) -> None:
    for start in range(0, len(body), CHUNK):
        if not await exchange.send(h11.Data(bytes(body[start : start + CHUNK]))):
            break
        await asyncio.sleep(0)
    else:
        await exchange.send(h11.EndOfMessage())
    if await client.hangs_up():  # The model must stop working for a client that has gone.
        raise ConnectionResetError


def _api_error(status: int, kind: str, message: str, retry: bool = False) -> bytes:
    """A whole response, in the shape of the API's own errors."""
    error = {"type": "error", "error": {"type": kind, "message": f"claude-box: {message}"}}
    body = json.dumps(error).encode()
    return (
        b"HTTP/1.1 %d claude-box\r\nContent-Type: application/json\r\nContent-Length: %d\r\n"
        b"X-Should-Retry: %s\r\nConnection: close\r\n\r\n%s"
    ) % (status, len(body), b"true" if retry else b"false", body)
