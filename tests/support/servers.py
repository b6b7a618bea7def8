"""A web server on loopback for boxes to reach, and waiting without a fixed sleep."""

import contextlib
import ssl
import threading
import time
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
import trustme


def wait_for(condition, seconds=60):
    """The condition's first true value."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, f"still false after {seconds} s: {condition}"
        time.sleep(0.02)
    return value


@dataclass(frozen=True)
class Seen:
    method: str
    path: str
    headers: dict
    body: bytes


class _Hello(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def do_GET(self):
        body = self.rfile.read(int(self.headers.get("content-length", 0)))
        headers = {name.lower(): value for name, value in self.headers.items()}
        self.server.requests.append(Seen(self.command, self.path, headers, body))
        self.send_response(200)
        self.send_header("content-length", "6")
        self.end_headers()
        self.wfile.write(b"hello\n")

    do_POST = do_GET

    def log_message(self, *args):
        pass


class HttpServer(ThreadingHTTPServer):
    """Answers every request with `hello`."""

    request_queue_size = 128

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Hello)
        self.port = self.server_address[1]
        self.requests = []
        self.url = f"http://shop.test:{self.port}/"
        self.known = ("--add-host", "shop.test:127.0.0.1")
        self.allowed = (*self.known, "--allow", f"shop.test:{self.port}")


@contextlib.contextmanager
def serving(tls=None):
    with HttpServer() as server:
        if tls:
            server.socket = tls.wrap_socket(
                server.socket, server_side=True, do_handshake_on_connect=False
            )
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture
def http_server():
    with serving() as server:
        yield server


@pytest.fixture
def site():
    """The same over TLS, which WebFetch insists on. `options(machine)` let a box reach it."""
    authority, tls = trustme.CA(), ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    authority.issue_cert("shop.test").configure_cert(tls)
    with serving(tls) as server:
        server.url = f"https://shop.test:{server.port}/"
        server.options = lambda machine: (
            *server.allowed,
            *("--ca-file", machine.write("ca.pem", authority.cert_pem.bytes())),
        )
        yield server
