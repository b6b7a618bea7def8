"""The proxy port. A client's first bytes tell whether it speaks SOCKS5, CONNECT or plain HTTP."""

import time
from collections.abc import Callable
from typing import TypeVar

from claude_box.gateway import socks
from claude_box.gateway.client_hello import Opening
from claude_box.gateway.failures import Malformed, Refused, Unreachable, complaint, failure_response
from claude_box.gateway.outlet import Outlet
from claude_box.gateway.passage import Passage
from claude_box.gateway.relay import Screen
from claude_box.gateway.targets import CONNECT, parse_connect
from claude_box.gateway.wire import Wire
from claude_box.policy.egress import MODEL_API
from claude_box.policy.verdict import Decision, Verdict

T = TypeVar("T")

_ESTABLISHED = b"HTTP/1.1 200 Connection established\r\n\r\n"


class ProxyPort:
    def __init__(self, outlet: Outlet) -> None:
        self._outlet = outlet
        self._gate, self._bounds = outlet.gate, outlet.bounds

    async def serve(self, box: Wire) -> None:
        deadline = time.monotonic() + self._bounds.head_time
        via = "http"
        try:
            data = await box.receive(deadline)
            while data and len(data) < len(CONNECT) and CONNECT.startswith(data):
                data += await _more(box, deadline)
            if not data:
                return
            if data[0] == socks.VERSION:
                via = "socks5"
                data = await _read(box, data, deadline, socks.parse_greeting)
                await box.send(socks.ACCEPTED)
                request = await _read(box, data, deadline, socks.parse_request)
            elif data.startswith(CONNECT):
                via = "connect"
                limit = self._bounds.head_size
                request = await _read(box, data, deadline, lambda d: parse_connect(d, limit))
        except TimeoutError:
            self._gate.drop(via, "stalled", f"no whole request in {self._bounds.head_time:g} s")
            return
        except Malformed as error:
            self._gate.drop(via, "malformed", str(error))
            await box.say_last(_answer_to(via, error))
            return
        if via == "http":
            from claude_box.gateway.plain_http import PlainHttp  # h11 is slow to import.

            await PlainHttp(self._outlet).serve(box, data, deadline)
        else:
            await self._tunnel(box, via, *request)

    async def _tunnel(self, box: Wire, via: str, host: str, port: int, early: bytes) -> None:
        is_socks, established = via == "socks5", False
        try:
            with self._gate.passage(via, host, port) as passage:
                route = await self._outlet.find_route(passage, plain_http=False)
                outside, passage.address = await self._outlet.dialer.tunnel(route)
                with outside:
                    established = True
                    await box.send(socks.Reply.SUCCEEDED.message if is_socks else _ESTABLISHED)
                    await self._outlet.relay.run(
                        passage, box, outside, early, self._screen(passage)
                    )
        except (Refused, Unreachable) as error:
            if established:
                raise
            reply = (
                socks.Reply.NOT_ALLOWED if isinstance(error, Refused) else socks.Reply.UNREACHABLE
            )
            await box.say_last(reply.message if is_socks else failure_response(error, host, port))

    def _screen(self, passage: Passage) -> Screen:
        """Only the outward flow waits for this, so a server can speak first."""
        opening = Opening()

        def screen(data: bytes) -> bytes | None:
            try:
                if not opening.feed(data):
                    return None
            except Malformed as error:
                raise Refused(Decision(Verdict.DENY, "malformed", str(error))) from None
            if (name := opening.server_name) and name != passage.host:
                self._check_server_name(passage, name)
            return bytes(opening.data)

        return screen

    def _check_server_name(self, passage: Passage, name: str) -> None:
        """One address can serve many sites, and the server name picks among them."""
        decision = self._gate.egress.decide(name, passage.port)
        if decision.verdict is not Verdict.ALLOW:
            reason = f"the TLS server name in a tunnel to {passage.host}: {decision.reason}"
            raise Refused(Decision(Verdict.DENY, "sni", reason), name)
        passage.aliases += (name,)
        passage.model_only &= decision is MODEL_API


async def _read(box: Wire, data: bytes, deadline: float, parse: Callable[[bytes], T | None]) -> T:
    while (message := parse(data)) is None:
        data += await _more(box, deadline)
    return message


async def _more(box: Wire, deadline: float) -> bytes:
    if data := await box.receive(deadline):
        return data
    raise Malformed("the request is cut short")


def _answer_to(via: str, error: Malformed) -> bytes:
    if via == "socks5":
        return error.answer if isinstance(error, socks.BadSocks) else b""
    return complaint(error)
