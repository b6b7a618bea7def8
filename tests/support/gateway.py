"""A gateway in the test's own event loop, on real loopback sockets, with servers behind it."""

import asyncio
import contextlib
import json
import socket
import ssl
import struct
from dataclasses import dataclass

import pytest

from claude_box.gateway.bounds import Bounds
from claude_box.gateway.broker import Upstream
from claude_box.gateway.gateway import Gateway
from claude_box.gateway.grant import ports
from claude_box.gateway.inspection.setup import set_up
from claude_box.policy.hosts import parse_rule
from claude_box.policy.plan import BROKER_PORT, PROXY_PORT, Network

REAL_KEY = "sk-ant-made-up-key-of-the-host"
PINNED = dict.fromkeys(("shop.test", "other.test", "a.shop.test", "api.test"), "127.0.0.1")


def rules(*texts):
    return tuple(map(parse_rule, texts))


def upstream(base_url, web_search=True, **more):
    async def credential():
        return "x-api-key", REAL_KEY

    return Upstream(base_url, more.pop("credential", credential), web_search, **more)


def client_hello(server_name):
    """What Python's own TLS client sends first."""
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.check_hostname = False
    outgoing = ssl.MemoryBIO()
    with contextlib.suppress(ssl.SSLWantReadError):
        context.wrap_bio(ssl.MemoryBIO(), outgoing, server_hostname=server_name).do_handshake()
    return outgoing.read()


def in_records(hello, size):
    """The same handshake message, in TLS records of this size."""
    pieces = [hello[start : start + size] for start in range(5, len(hello), size)]
    return b"".join(hello[:3] + len(piece).to_bytes(2) + piece for piece in pieces)


async def until(condition):
    async with asyncio.timeout(60):
        while not (value := condition()):
            await asyncio.sleep(0.002)
    return value


@dataclass
class Message:
    """An HTTP request or response. Header names are in lower case."""

    line: str
    headers: dict
    body: bytes = b""

    @property
    def status(self):
        return int(self.line.split()[1])


class End:
    """One end of a connection."""

    def __init__(self, reader, writer):
        self.reader, self.writer = reader, writer
        self.read = reader.readexactly

    def send(self, data):
        self.writer.write(data.encode() if isinstance(data, str) else data)

    async def head(self):
        line, *fields = (await self.reader.readuntil(b"\r\n\r\n")).decode().strip().split("\r\n")
        pairs = (field.partition(":") for field in fields)
        return Message(line, {name.lower(): value.strip() for name, _, value in pairs})

    async def chunk(self):
        return (await self.read(int(await self.reader.readline(), 16) + 2))[:-2]

    async def message(self):
        message = await self.head()
        if "transfer-encoding" in message.headers:
            while chunk := await self.chunk():
                message.body += chunk
        else:
            message.body = await self.read(int(message.headers.get("content-length", 0)))
        return message

    async def rest(self):
        """All that comes until the connection ends, by a close or a reset."""
        data = b""
        with contextlib.suppress(ConnectionError):
            while piece := await self.reader.read(1 << 16):
                data += piece
        return data

    async def echoes(self, data=b"ping"):
        self.send(data)
        with contextlib.suppress(ConnectionError, asyncio.IncompleteReadError):
            return await self.read(len(data)) == data
        return False

    def reset(self):
        linger = struct.pack("ii", 1, 0)
        self.writer.get_extra_info("socket").setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, linger)
        self.writer.transport.abort()


class Server:
    def __init__(self):
        self.port = 0
        self.connections = 0
        self.finished = 0
        self.received = bytearray()
        self.requests = []
        self.arrivals = asyncio.Queue()

    @property
    def target(self):
        return f"shop.test:{self.port}"

    async def echo(self, end):
        while data := await end.reader.read(1 << 16):
            self.received += data
            end.send(data)
            await end.writer.drain()

    async def web(self, end):
        self.requests.append(await end.message())
        end.send("HTTP/1.1 200 OK\r\nContent-Length: 5\r\n\r\nhello")

    async def manual(self, end):
        """The test takes the connection from `arrivals` and plays the server itself."""
        self.arrivals.put_nowait(end)
        await asyncio.Future()


class Rig:
    def __init__(self, cleanup):
        self.events = []
        self.questions = ()
        self.before_send = lambda: None
        self.log_is_full = False
        self._cleanup = cleanup

    async def server(self, kind="echo", address="127.0.0.1", port=0, tls=None):
        server = Server()

        async def serve(reader, writer):
            server.connections += 1
            self._cleanup.callback(asyncio.current_task().cancel)
            ended = (ConnectionError, asyncio.IncompleteReadError, asyncio.CancelledError)
            with contextlib.suppress(*ended), contextlib.closing(writer):
                await getattr(server, kind)(End(reader, writer))
            server.finished += 1

        listening = await asyncio.start_server(serve, address, port, ssl=tls, backlog=1024)
        self._cleanup.callback(listening.close)
        server.port = listening.sockets[0].getsockname()[1]
        return server

    async def start(
        self,
        *allow,
        deny=(),
        environ=None,
        upstream=None,
        direct=(),
        startup_hosts=(),
        bounds=None,
        grants=(),
        brought=(),
        **network,
    ):
        allow = (*rules(*allow), *brought)
        network = Network(allow=allow, deny=rules(*deny), **{"hosts": PINNED, **network})
        self.inspection = set_up("test", network, grants, environ or {}).with_secrets()
        self.gateway = Gateway(
            network,
            self._emit,
            environ or {},
            upstream=upstream,
            direct=rules(*direct),
            startup_hosts=startup_hosts,
            before_send=lambda: self.before_send(),
            on_questions=lambda questions: setattr(self, "questions", questions),
            bounds=Bounds(**bounds or {}),
            inspection=self.inspection,
        )
        self.listeners = {
            port: self._cleanup.enter_context(socket.create_server(("127.0.0.1", 0)))
            for port in ports(network)
        }
        self._cleanup.push_async_callback(self.gateway.close)

        async def new_socket(family):
            return socket.socket(family)

        await self.gateway.start(self.listeners, new_socket)

    async def open(self, port=PROXY_PORT):
        """A connection to what the box would see at this port."""
        end = End(*await asyncio.open_connection(*self.listeners[port].getsockname()))
        self._cleanup.callback(end.writer.close)
        return end

    async def request(self, text, port=PROXY_PORT):
        end = await self.open(port)
        end.send(text)
        return end

    async def ask(self, target, early=b""):
        return await self.request(f"CONNECT {target} HTTP/1.1\r\n\r\n".encode() + early)

    async def connect(self, target):
        """The answer to a CONNECT."""
        return await (await self.ask(target)).message()

    async def tunnel(self, target, early=b""):
        end = await self.ask(target, early)
        assert (await end.head()).status == 200
        return end

    async def secure(self, target, server_name=None, context=None):
        """A tunnel with TLS in it, by a client that trusts the session's authority alone."""
        end = await self.tunnel(target)
        context = context or self.trusting()
        await end.writer.start_tls(context, server_hostname=server_name or target.split(":")[0])
        return end

    def trusting(self):
        context = ssl.create_default_context(cadata=self.inspection.authority.pem.decode())
        context.verify_flags |= ssl.VERIFY_X509_STRICT
        return context

    async def post(self, body=None, line="POST /v1/messages", headers=""):
        """A request to the broker, whose answer is yet to be read."""
        data = body if isinstance(body, bytes) else json.dumps(body or {}).encode()
        head = f"{line} HTTP/1.1\r\nHost: box\r\n{headers}Content-Length: {len(data)}\r\n\r\n"
        return await self.request(head.encode() + data, BROKER_PORT)

    async def model(self, body=None, **more):
        return await (await self.post(body, **more)).message()

    @property
    def verdicts(self):
        return [(e.verdict, e.rule) for e in self.events if e.kind == "egress"]

    def of_kind(self, kind):
        return [event for event in self.events if event.kind == kind]

    async def ends(self, count=1):
        await until(lambda: len(self.of_kind("egress_end")) >= count)
        return self.of_kind("egress_end")

    def _emit(self, event):
        if self.log_is_full:
            raise OSError(28, "No space left on device")
        self.events.append(event)


@pytest.fixture
async def rig():
    """Fails the test if the gateway meets an exception that it does not expect."""
    stray = []
    asyncio.get_running_loop().set_exception_handler(lambda _, context: stray.append(context))
    async with contextlib.AsyncExitStack() as cleanup:
        yield (made := Rig(cleanup))
    await asyncio.sleep(0)
    assert stray == []
    assert [event for event in made.events if event.rule == "gateway-failed"] == []


@pytest.fixture
def lookups(monkeypatch):
    """Stands in for DNS. `answers` maps a name to its addresses; `asked` lists each lookup."""

    class Lookups:
        def __init__(self):
            self.answers, self.asked = {}, []

    found, real = Lookups(), socket.getaddrinfo

    def getaddrinfo(name, *args, **options):
        if not isinstance(name, bytes):
            return real(name, *args, **options)
        found.asked.append(name.decode())
        if name.decode() not in found.answers:
            raise socket.gaierror(socket.EAI_NONAME, "unknown")
        return [(0, 0, 0, "", (address, 0)) for address in found.answers[name.decode()]]

    monkeypatch.setattr(socket, "getaddrinfo", getaddrinfo)
    return found


@pytest.fixture
def company_ca(tmp_path):
    """A made-up authority: its `file`, and a `server` context for the names in these tests."""
    import trustme

    authority = trustme.CA()
    authority.file = tmp_path / "company.pem"
    authority.cert_pem.write_to_path(authority.file)
    authority.server = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    authority.issue_cert("shop.test", "api.test", "127.0.0.1").configure_cert(authority.server)
    return authority
