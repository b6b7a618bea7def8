"""An idle TLS connection is told from one on which the server has spoken or closed."""

import socket
import ssl

import pytest

from claude_box.gateway.net.stream import Stream, ready
from claude_box.gateway.net.tls import TlsStream


class Trickling(socket.socket):
    """Gives out what has come in small pieces, as when it comes in several packets."""

    def recv(self, most, flags=0):
        return super().recv(min(most, 200), flags)


@pytest.fixture
async def connect(company_ca, rig):
    """Return the client's stream and the server's end, once the server has sent its tickets."""
    sockets = []

    async def connect(tickets):
        company_ca.server.num_tickets = tickets
        server = await rig.server("manual", tls=company_ca.server)
        sockets.append(client := Trickling())
        client.connect(("127.0.0.1", server.port))
        client.setblocking(False)
        trust = ssl.create_default_context(cafile=company_ca.file)
        stream = TlsStream(Stream(client), trust, "api.test")
        await stream.handshake(20)
        return stream, await server.arrivals.get()

    yield connect
    for each in sockets:
        each.close()


@pytest.mark.parametrize("then", ["data", "close", "reset"])
async def test_session_tickets_leave_a_connection_quiet_and_nothing_else_does(connect, then):
    stream, end = await connect(tickets=2)
    assert not Stream(stream.socket).is_quiet()
    assert stream.is_quiet()
    {"data": lambda: end.send("x"), "close": end.writer.close, "reset": end.reset}[then]()
    await ready(stream.socket, None)
    assert not stream.is_quiet()


async def test_server_that_sends_tickets_without_end_is_not_quiet(connect):
    stream, _ = await connect(tickets=100)
    assert not stream.is_quiet()
