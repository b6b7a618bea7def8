"""Runs in the box, so it imports nothing of the project: `flood_client.py PORT`.

For each number that it reads it makes so many requests, and then prints all of its counts so far.
"""

import json
import os
import socket
import struct
import sys
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import urlsplit

PORT = int(sys.argv[1])
PROXY, MODEL = (urlsplit(os.environ[name]) for name in ("http_proxy", "ANTHROPIC_BASE_URL"))
with open("/etc/resolv.conf") as settings:
    RESOLVER = next(line.split()[1] for line in settings if line.startswith("nameserver"))


def ask(server, head, body=""):
    sock = socket.create_connection((server.hostname, server.port))
    sock.sendall(f"{head}\r\nconnection: close\r\n\r\n{body}".encode())
    return sock


def rest_of(sock):
    with sock:
        return b"".join(iter(lambda: sock.recv(4096), b""))


def tunnel(_):
    sock = ask(PROXY, f"CONNECT shop.test:{PORT} HTTP/1.1\r\nhost: shop.test")
    assert sock.recv(4096).startswith(b"HTTP/1.1 200")
    sock.sendall(request := b"GET / HTTP/1.0\r\n\r\n")
    return Counter(allowed=1, sent=len(request), received=len(rest_of(sock)))


def inspected(number):
    head = f"GET http://docs.test:{PORT}/api/{number} HTTP/1.1\r\nhost: docs.test:{PORT}"
    assert rest_of(ask(PROXY, head)).endswith(b"hello")
    return Counter(allowed=1)


def model(_):
    body = '{"model": "m", "messages": []}'
    head = f"POST /v1/messages HTTP/1.1\r\nhost: {MODEL.netloc}\r\ncontent-length: {len(body)}"
    assert rest_of(ask(MODEL, head, body)).startswith(b"HTTP/1.1 200")
    return Counter(allowed=1, model=1)


def denied(number):
    with ask(PROXY, f"CONNECT host{number}.test:443 HTTP/1.1\r\nhost: other") as sock:
        assert sock.recv(4096).startswith(b"HTTP/1.1 403")
    return Counter(denied=1)


def text_record(number):
    name = f"name{number}".encode()
    query = struct.pack("!6HB", 1, 0x100, 1, 0, 0, 0, len(name)) + name + b"\4test\0\0\x10\0\1"
    with socket.socket(type=socket.SOCK_DGRAM) as sock:
        sock.settimeout(60)
        sock.sendto(query, (RESOLVER, 53))
        sock.recv(512)
    return Counter(denied=1)


MIX = [tunnel] * 14 + [inspected] * 2 + [model] + [denied] * 2 + [text_record]


def share(numbers):
    return sum((MIX[number % len(MIX)](number) for number in numbers), Counter())


totals, done = Counter(), 0
with ThreadPoolExecutor(7) as pool:
    for count in map(int, sys.stdin):
        totals = sum(pool.map(share, (range(done + n, done + count, 7) for n in range(7))), totals)
        done += count
        print(json.dumps(totals), flush=True)
