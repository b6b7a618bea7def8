"""Model requests over TLS on a slow link: through a session's broker, and from a direct client."""

import contextlib
import queue
import socket
import ssl
import subprocess
import sys
import threading
import time
from pathlib import Path

import trustme

from claude_box.policy.plan import BROKER_PORT
from tests.bench.figures import Figure, interleaved
from tests.support.model import API_KEY, Model

ROUND_TRIP = 0.05
CLIENT = Path(__file__).with_name("model_client.py")


class SlowLink:
    """Relays TCP with a delay each way. A new connection first waits for TCP's own round trip.

    It has no limit on bandwidth, and no slow start: both would hide some of the broker's time.
    """

    def __init__(self, port):
        self._listener = socket.create_server(("127.0.0.1", 0))
        self.port = self._listener.getsockname()[1]
        _in_thread(self._accept, port)

    def close(self):
        self._listener.shutdown(socket.SHUT_RDWR)
        self._listener.close()

    def _accept(self, port):
        while True:
            near = self._listener.accept()[0]
            far = socket.create_connection(("127.0.0.1", port))
            opened = time.monotonic() + ROUND_TRIP
            for source, sink in ((near, far), (far, near)):
                sink.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                under_way = queue.SimpleQueue()
                _in_thread(_take, source, under_way, opened)
                _in_thread(_give, sink, under_way)


def _take(source, under_way, opened):
    data = True
    while data:
        data = b""
        with contextlib.suppress(OSError):
            data = source.recv(1 << 20)
        under_way.put((max(time.monotonic(), opened) + ROUND_TRIP / 2, data))


def _give(sink, under_way):
    data = True
    while data:
        due, data = under_way.get()
        time.sleep(max(due - time.monotonic(), 0))
        sink.sendall(data)
    sink.shutdown(socket.SHUT_WR)


def _in_thread(function, *arguments):
    def run():
        with contextlib.suppress(OSError):
            function(*arguments)

    threading.Thread(target=run, daemon=True).start()


def against_direct(machine, rounds):
    authority, tls = trustme.CA(), ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    authority.issue_cert("127.0.0.1").configure_cert(tls)
    ca_file = machine.write("ca.pem", authority.cert_pem.bytes())
    with contextlib.ExitStack() as stack:
        model = stack.enter_context(contextlib.closing(Model(tls)))
        link = stack.enter_context(contextlib.closing(SlowLink(model.port)))
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        command = [sys.executable, "-I", CLIENT, str(link.port), ca_file]
        direct = stack.enter_context(subprocess.Popen(command, env={}, text=True, **pipes))
        box = machine.spawn(
            *(machine.folder("shop", {"client.py": CLIENT.read_text()}), "--ca-file", ca_file),
            *("--exec", f"python3 client.py {BROKER_PORT}"),
            env={
                "ANTHROPIC_BASE_URL": f"https://127.0.0.1:{link.port}",
                "ANTHROPIC_API_KEY": API_KEY,
            },
        )

        def conversation(client):
            before = model.connections
            print(file=client.stdin, flush=True)
            milliseconds = float(client.stdout.readline())
            model.requests.clear()
            return milliseconds, model.connections - before

        (ours, opened), (theirs, _) = interleaved(
            min(rounds, 5), lambda: conversation(box), lambda: conversation(direct)
        )
        box.communicate()
    yield Figure("a model request, 50 ms away", ours, "ms", 1.05, "direct", theirs)
    yield Figure("new connections in a conversation", opened, "", 0)
