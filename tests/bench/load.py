"""A lean server and client for loading a proxy. The client also runs in a box, so: no imports
from the project.

    load.py serve                prints its port
    load.py PROXY_PORT TARGET    reads a trial's name from each line of stdin, and prints its rate
"""

import os
import select
import socket
import sys
import time

BULK = 1 << 30
TUNNELS, AT_ONCE = 3000, 50
BUFFER = bytearray(1 << 20)


def pour(sock):
    with open(os.memfd_create("bulk"), "wb", 0) as file:
        file.write(BUFFER)
        left = BULK
        while left:
            left -= os.sendfile(sock.fileno(), file.fileno(), 0, min(left, len(BUFFER)))


def swallow(sock):
    left = BULK
    while left:
        size = sock.recv_into(BUFFER, 0, socket.MSG_TRUNC)
        assert size, "the tunnel closed early"
        left -= size


def serve():
    listener = socket.create_server(("127.0.0.1", 0), backlog=1024)
    print(listener.getsockname()[1], flush=True)
    poll, clients = select.epoll(), {}
    poll.register(listener, select.EPOLLIN)
    while True:
        for descriptor, _ in poll.poll():
            if descriptor == listener.fileno():
                sock = listener.accept()[0]
                clients[sock.fileno()] = sock
                poll.register(sock, select.EPOLLIN)
                continue
            with clients.pop(descriptor) as sock:
                order = sock.recv(1)
                if order == b"d":
                    pour(sock)
                    continue
                if order == b"u":
                    swallow(sock)
                sock.send(b"!")


class Client:
    def __init__(self, proxy_port, target):
        self._proxy = ("127.0.0.1", int(proxy_port))
        self._request = f"CONNECT {target} HTTP/1.1\r\nHost: {target}\r\n\r\n".encode()

    def download(self):
        with self._order(self._ask(), b"d") as sock:
            swallow(sock)
        return BULK / 1e6

    def upload(self):
        with self._order(self._ask(), b"u") as sock:
            pour(sock)
            assert sock.recv(1) == b"!"
        return BULK / 1e6

    def tunnels(self):
        """Each is opened, carries a byte both ways, and is closed."""
        poll, opening, used, started = select.epoll(), {}, {}, 0
        while started < TUNNELS or opening or used:
            while started < TUNNELS and len(opening) + len(used) < AT_ONCE:
                sock, started = self._ask(), started + 1
                opening[sock.fileno()] = sock
                poll.register(sock, select.EPOLLIN)
            for descriptor, _ in poll.poll():
                if descriptor in opening:
                    used[descriptor] = self._order(opening.pop(descriptor), b"e")
                else:
                    with used.pop(descriptor) as sock:
                        assert sock.recv(1) == b"!"
        return TUNNELS

    def _ask(self):
        sock = socket.socket()
        sock.connect(self._proxy)
        sock.send(self._request)
        return sock

    def _order(self, sock, order):
        assert sock.recv(4096).startswith(b"HTTP/1.1 200")
        sock.send(order)
        return sock


if __name__ == "__main__":
    if sys.argv[1] == "serve":
        serve()
    client = Client(*sys.argv[1:])
    for line in sys.stdin:
        start = time.perf_counter()
        amount = getattr(client, line.strip())()
        print(amount / (time.perf_counter() - start), flush=True)
