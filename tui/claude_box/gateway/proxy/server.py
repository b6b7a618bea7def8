"""Serves the proxy port: finds out where a connection wants to go, then hands it on."""

import time

from claude_box.gateway.bounds import Bounds
from claude_box.gateway.certificates import Trust
from claude_box.gateway.failures import Malformed, malformed_response
from claude_box.gateway.filtering.firewall import Firewall
from claude_box.gateway.filtering.router import Router
from claude_box.gateway.net.dialer import Dialer
from claude_box.gateway.net.stream import Stream
from claude_box.gateway.proxy.handshakes import detect, read_start
from claude_box.gateway.proxy.tunnel import Tunnels
from claude_box.gateway.relay import Relay


class ProxyServer:
    def __init__(
        self, firewall: Firewall, dialer: Dialer, relay: Relay, trust: Trust, bounds: Bounds
    ) -> None:
        self._router = router = Router(firewall, dialer)
        self._relay = relay
        self._trust = trust
        self._bounds = bounds
        self._log = firewall.log
        self._tunnels = Tunnels(router, relay)

    async def serve(self, box: Stream) -> None:
        deadline = time.monotonic() + self._bounds.head_time
        handshake = destination = None
        try:
            if not (start := await read_start(box, deadline)):
                return
            if handshake := detect(start, self._bounds):
                destination = await handshake.read(box, start, deadline)
        except TimeoutError:
            reason = f"no whole request in {self._bounds.head_time:g} s"
            self._log.dropped(handshake.via if handshake else "http", "stalled", reason)
            return
        except Malformed as error:
            self._log.dropped(handshake.via if handshake else "http", "malformed", str(error))
            await box.send_final((handshake.malformed if handshake else malformed_response)(error))
            return
        if handshake and destination:
            await self._tunnels.serve(box, handshake, destination)
        else:
            from claude_box.gateway.proxy.plain_http import PlainHttp  # h11 is slow to import.

            plain = PlainHttp(self._router, self._relay, self._trust, self._bounds)
            await plain.serve(box, start, deadline)
