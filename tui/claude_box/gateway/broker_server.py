"""Serves the broker's port: takes a model request, and sends it on with the credential.

A request is read to its end, and only then judged. So one that was begun before the floor rose
is judged by the floor, and no part of a refused one has left.
"""

import asyncio
import time

import h11

from claude_box.errors import ClaudeBoxError
from claude_box.gateway.bounds import Bounds
from claude_box.gateway.broker import Upstream
from claude_box.gateway.budget import BUDGET_RULE, Budget
from claude_box.gateway.certificates import Trust
from claude_box.gateway.failures import Malformed, Refused, Unreachable
from claude_box.gateway.filtering.firewall import Firewall
from claude_box.gateway.filtering.flow import Flow
from claude_box.gateway.http.connection import HttpConnection, header, serve_requests
from claude_box.gateway.http.exchange import Exchange
from claude_box.gateway.http.pool import Pool
from claude_box.gateway.http.targets import Headers, Url
from claude_box.gateway.metering import Meter
from claude_box.gateway.net.dialer import Dialer, Route
from claude_box.gateway.net.stream import CHUNK, Stream
from claude_box.gateway.providers.interface import ApiCall, Failure, ServerUse
from claude_box.policy.verdict import Decision, Verdict

_CHECK_TIME = 10
_NOT_AN_ENDPOINT = Decision(
    Verdict.DENY, "api-endpoint", "the broker serves the model endpoints only"
)


class BrokerServer:
    def __init__(
        self,
        upstream: Upstream,
        firewall: Firewall,
        dialer: Dialer,
        trust: Trust,
        bounds: Bounds,
        budget: Budget,
    ) -> None:
        self._budget = budget
        self._upstream = upstream
        self._provider = upstream.provider
        self._signer = upstream.signer
        self._url = upstream.url
        self._firewall = firewall
        self._dialer = dialer
        self._pool = Pool(dialer, trust, bounds, bounds.idle_connections)
        self._bounds = bounds
        self._buffered = 0
        self._has_worked = False
        self._alerted: set[str] = set()

    async def serve(self, box: Stream) -> None:
        client = HttpConnection(box, self._bounds, is_box=True)
        deadline = time.monotonic() + self._bounds.head_time
        await serve_requests(
            client, deadline, self._handle, self._firewall.log, "broker", self._bounds
        )

    async def check(self) -> str | None:
        """Return why the API cannot be reached, or None if it can.

        Raises ClaudeBoxError if a login for it does not work.
        """
        await self._signer.check(self._url)
        try:
            async with asyncio.timeout(_CHECK_TIME):
                server = await self._pool.open(self._url, await self._route(self._url))
        except TimeoutError:
            return _unreachable(self._url, Unreachable(f"no answer in {_CHECK_TIME} s"))
        except Unreachable as error:
            return _unreachable(self._url, error)
        self._note_contact()
        # A local server without TLS costs no time to reach, and may serve one client at a time.
        if self._url.tls:
            self._pool.keep(server)
        else:
            server.stream.close()
        return None

    def close(self) -> None:
        self._pool.close()

    async def _route(self, url: Url) -> Route:
        """The user chose the API's address, so a local or private one is fine."""
        return self._pool.route_to(url) or await self._dialer.route(
            url.host, url.port, plain_http=not url.tls, checked=False
        )

    def _note_contact(self) -> None:
        self._has_worked = True
        self._alerted.discard("api-unreachable")

    async def _handle(self, client: HttpConnection, request: h11.Request) -> None:
        received, body = bytearray(), b""
        uses: frozenset[ServerUse] = frozenset()
        is_served = self._provider.is_model_endpoint(request.method, request.target)
        url = self._provider.address(self._url, request.target) if is_served else self._url
        try:
            await self._read_body(client, received)
            body = bytes(received)
            received.clear()
            with self._firewall.flow("broker", url.host, url.port) as flow:
                if not is_served:
                    raise Refused(_NOT_AN_ENDPOINT)
                flow.method = request.method.decode()
                uses = self._server_uses(request, body)
                flow.model_only = not uses
                is_free = request.method != b"POST" or not self._provider.generates(request.target)
                # The estimate parses the body again, so it is made only where it can matter.
                is_limited = self._budget.has_limit and not is_free
                most = self._provider.most_tokens(request.target, body) if is_limited else 0
                async with self._budget.reserve(most):
                    decision, _ = await self._firewall.admit(
                        flow, lambda e: self._upstream.judge(e, url, uses)
                    )
                    self._firewall.let_through(flow, decision)
                    call = ApiCall(request.method, url, self._headers(request, body), body)
                    await self._forward(flow, client, call, is_free=is_free)
        except (Refused, Unreachable, ClaudeBoxError) as error:
            if not client.unanswered:
                raise
            await client.stream.send_final(self._explain(error, url, uses))
        finally:
            self._buffered -= len(received) + len(body)

    async def _read_body(self, client: HttpConnection, body: bytearray) -> None:
        if client.http.they_are_waiting_for_100_continue:
            await client.send(h11.InformationalResponse(status_code=100, headers=[]))
        while piece := await client.piece():
            body += piece
            self._buffered += len(piece)
            if len(body) > self._bounds.model_request_size:
                raise Malformed("the request is too large", 413)
            if self._buffered > self._bounds.model_requests_size:
                raise Malformed("too many large requests at once", 503)

    async def _forward(
        self,
        flow: Flow,
        client: HttpConnection,
        call: ApiCall,
        *,
        is_free: bool,
    ) -> None:
        url, body = call.url, call.body
        authorisation = await self._signer.authorise(call)
        meter = Meter(self._provider, len(body))

        async def converse(exchange: Exchange) -> None:
            self._note_contact()
            try:
                head = exchange.head(call.method, call.headers + authorisation.headers)
            except h11.LocalProtocolError:  # Its message would quote the credential.
                raise ClaudeBoxError("the credential has characters that no header can") from None
            await exchange.send(head)
            exchange.observe = meter.see
            await exchange.run(client, _upload(client, exchange, body), *authorisation.secrets)

        try:
            await self._pool.request(
                flow, url, await self._route(url), converse, repeatable=True, reroute=self._route
            )
        finally:
            if not is_free and (flow.status or flow.sent >= len(body)):
                self._budget.spend(meter.finish())
        # A role that may run a model often may not list them, which is no fault of the credential.
        if flow.status in self._provider.refusal_statuses and not (is_free and flow.status == 403):
            self._signer.was_refused()
            hint = self._upstream.refused_hint
            self._alert("credential-refused", f"the model API refused the credential. {hint}")

    def _headers(self, request: h11.Request, body: bytes) -> Headers:
        upstream = self._upstream
        headers = [
            pair for pair in request.headers.raw_items() if upstream.forwards_header(pair[0])
        ]
        headers += [(key.encode(), text.encode()) for key, text in upstream.headers]
        headers += [(b"Accept-Encoding", b"identity")]  # So an echoed credential can be blanked.
        if body:
            headers += [(b"Content-Type", b"application/json")]
            headers += [(b"Content-Length", b"%d" % len(body))]
        return headers

    def _explain(
        self, error: Refused | Unreachable | ClaudeBoxError, url: Url, uses: frozenset[ServerUse]
    ) -> bytes:
        if isinstance(error, Refused) and error.decision.rule == BUDGET_RULE:
            failure, message = Failure.OUT_OF_BUDGET, str(error)
        elif isinstance(error, Refused):
            failure = Failure.RESEND_WHOLE if ServerUse.STORED_TOOLS in uses else Failure.REFUSED
            message = f"policy refused this: {error}"
        elif isinstance(error, ClaudeBoxError):
            failure, message = Failure.NO_CREDENTIAL, " ".join(error.lines)
            self._alert("credential-refused", message)
        else:
            failure = Failure.OUTAGE if self._has_worked else Failure.UNREACHABLE
            message = _unreachable(url, error)
            self._alert("api-unreachable", message)
        return self._provider.error_response(failure, f"claude-box: {message}")

    def _alert(self, rule: str, reason: str) -> None:
        if rule not in self._alerted:
            self._alerted.add(rule)
            self._firewall.log.alert(rule, reason.strip())

    def _server_uses(self, request: h11.Request, body: bytes) -> frozenset[ServerUse]:
        try:
            if header(request, b"content-encoding").lower() not in (b"", b"identity"):
                raise Malformed("a compressed request cannot be checked")
            if not body and request.method != b"POST":
                return frozenset()
            return self._provider.server_uses(request.target, body)
        except Malformed as error:
            raise Refused(Decision(Verdict.DENY, "malformed", str(error))) from None


def _unreachable(url: Url, error: Unreachable) -> str:
    return f"cannot reach the model API at {url.authority.decode()}: {error}"


async def _upload(client: HttpConnection, exchange: Exchange, body: bytes) -> None:
    for start in range(0, len(body), CHUNK):
        if not await exchange.send(h11.Data(body[start : start + CHUNK])):
            break
        await asyncio.sleep(0)
    else:
        await exchange.send(h11.EndOfMessage())
    if await client.hangs_up():  # The model must stop working for a client that has gone.
        raise ConnectionResetError
