"""A box that leans on its gateway in every way at once."""

import contextlib
import json
import re
import resource
import socket
import threading
from pathlib import Path

from claude_box.policy.plan import PROXY_PORT

TUNNELS, DENIALS, STALLS = 1000, 3000, 50
FLOOD = f"""
import resource, socket, sys
resource.setrlimit(resource.RLIMIT_NOFILE, (2048, 2048))

def ask(text):
    sock = socket.create_connection(("127.0.0.1", {PROXY_PORT}))
    sock.sendall(text.encode())
    return sock

def connect(target):
    sock = ask(f"CONNECT {{target}} HTTP/1.1\\r\\n\\r\\n")
    return sock, sock.recv(12)[9:]

print("ready", flush=True)
input()
tunnels = [connect(sys.argv[1]) for _ in range({TUNNELS})]
stalls = [ask("CONNECT shop") for _ in range({STALLS})]
denied = sum(connect(f"host{{n}}.test:443")[1] == b"403" for n in range({DENIALS}))
print(sum(status == b"200" for _, status in tunnels), denied, flush=True)
input()
"""


def pour_into_some(listener, sockets):
    """Every fiftieth tunnel is sent more than it can hold, and the box reads none of it."""

    def pour(sock):
        with contextlib.suppress(OSError):
            for _ in range(256):
                sock.sendall(bytes(1 << 18))

    for number in range(TUNNELS):
        sock = sockets.enter_context(listener.accept()[0])
        if number % 50 == 0:
            threading.Thread(target=pour, args=(sock,), daemon=True).start()


def megabytes(pid, field):
    return int(re.search(rf"{field}:\s+(\d+)", Path(f"/proc/{pid}/status").read_text())[1]) / 1024


def test_tunnels_denials_stalls_and_slow_readers_leave_memory_and_log_bounded(one_machine):
    shop = one_machine.folder("shop", {"flood.py": FLOOD})
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    with contextlib.ExitStack() as sockets:
        listener = sockets.enter_context(socket.create_server(("127.0.0.1", 0)))
        target = f"shop.test:{listener.getsockname()[1]}"
        options = ("--add-host", "shop.test:127.0.0.1", "--allow", target, "--label", "flood")
        sockets.callback(resource.setrlimit, resource.RLIMIT_NOFILE, (soft, hard))
        resource.setrlimit(resource.RLIMIT_NOFILE, (1024, hard))  # As on most desktops.
        child = one_machine.spawn(shop, *options, "--exec", f"python3 flood.py {target}")
        resource.setrlimit(resource.RLIMIT_NOFILE, (hard, hard))
        threading.Thread(target=pour_into_some, args=(listener, sockets), daemon=True).start()
        assert child.stdout.readline() == "ready\n"
        [record] = one_machine.state.glob("sessions/*/session.json")
        supervisor = json.loads(record.read_text())["pid"]
        before = megabytes(supervisor, "VmRSS")
        print(file=child.stdin, flush=True)
        assert child.stdout.readline() == f"{TUNNELS} {DENIALS}\n"
        assert megabytes(supervisor, "VmHWM") - before < 30
        assert one_machine.run("stop", "flood").returncode == 0
        child.wait()
    events = one_machine.events()
    denials = [event for event in events if event.get("verdict") == "deny"]
    assert DENIALS <= sum(event.get("count", 1) for event in denials) <= DENIALS + STALLS
    assert len(denials) < DENIALS / 3
    assert sum(event["kind"] == "egress_end" for event in events) == TUNNELS
