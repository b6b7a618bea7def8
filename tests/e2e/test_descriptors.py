"""A box cannot use up the supervisor's file descriptors."""

import contextlib
import json
import os
import resource
import socket
import threading

from claude_box.policy.plan import BROKER_PORT, HOOK_PORT, PROXY_PORT
from tests.support.squid import free_port

FLOOD = f"""
import http.client, socket, sys

def open_all(port, request):
    opened = []
    try:
        while len(opened) < 600:
            sock = socket.create_connection(("127.0.0.1", port), timeout=20)
            sock.sendall(request)
            assert sock.recv(100)
            opened.append(sock)
    except ConnectionError:
        return opened

def post(port, path, body):
    client = http.client.HTTPConnection("127.0.0.1", port, timeout=20)
    client.request("POST", path, body)
    return client.getresponse().status

port = int(sys.argv[1])
tunnels = open_all({PROXY_PORT}, b"CONNECT shop.test:%d HTTP/1.1\\r\\n\\r\\n" % port)
forwarded = open_all(port, b"hello")
model = post({BROKER_PORT}, "/v1/messages", '{{"model": "m", "messages": []}}')
hook = post({HOOK_PORT}, "/", '{{"hook_event_name": "Stop"}}')
print(len(tunnels), len(forwarded), model, hook, flush=True)
input()
"""


def hard_limit(number):
    return lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (number, number))


def greet_all(listener, sockets):
    with contextlib.suppress(OSError):
        while True:
            sockets.enter_context(listener.accept()[0]).sendall(b"hello")


def test_flood_under_a_hard_limit_leaves_model_hooks_guards_and_control_working(one_machine, model):
    shop = one_machine.folder("shop", {"flood.py": FLOOD, ".env": "KEY=made-up-first\n"})
    with contextlib.ExitStack() as sockets:
        listener = sockets.enter_context(socket.create_server(("127.0.0.1", 0)))
        threading.Thread(target=greet_all, args=(listener, sockets), daemon=True).start()
        port = listener.getsockname()[1]
        child = one_machine.spawn(
            *(shop, "--add-host", "shop.test:127.0.0.1", "--allow", f"shop.test:{port}"),
            *("--host-port", port, "--publish", free_port(), "--hide", ".env", "--label", "flood"),
            *("--exec", f"python3 flood.py {port}"),
            env=model.env,
            preexec_fn=hard_limit(1024),
        )
        line = child.stdout.readline()
        assert line, child.stderr.read()
        tunnels, forwarded, *statuses = map(int, line.split())
        assert (tunnels > 250, forwarded > 0, statuses) == (True, True, [200, 200])
        [record] = one_machine.state.glob("sessions/*/session.json")
        assert len(os.listdir(f"/proc/{json.loads(record.read_text())['pid']}/fd")) < 1024 - 192
        one_machine.write("saved", "KEY=made-up-second\n").rename(shop / ".env")
        hidden = "for _ in $(seq 200); do grep -qs second .env || exit 0; sleep .1; done; exit 1"
        assert one_machine.run("exec", "flood", "--", "sh", "-c", hidden).returncode == 0
        assert one_machine.run("stop", "flood").returncode == 0
        child.wait()
    rules = [event.get("rule") for event in one_machine.events()]
    assert (rules.count("too-many-connections"), rules.count("guard-lost")) == (2, 0)


def test_limit_that_is_too_low_is_refused_at_launch_with_the_remedy(one_machine):
    run = (one_machine.folder("shop"), "--exec", "echo ran")
    refused = one_machine.run(*run, preexec_fn=hard_limit(128))
    assert (refused.returncode, refused.stdout) == (125, "")
    assert "ulimit -Hn" in refused.stderr
    assert one_machine.run(*run, preexec_fn=hard_limit(512)).stdout == "ran\n"
