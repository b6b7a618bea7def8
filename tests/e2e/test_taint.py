"""Taint: who gains it, what it closes, and where it follows."""

import contextlib
import json
import socketserver
import threading

import pytest

from claude_box.control import client
from claude_box.folders import Folders
from claude_box.store.sessions import Store
from tests.support.model import bash
from tests.support.servers import wait_for

FILES = {"customers.csv": "ada,made-up-4111\n"}
WATCH = ("--watch", "customers.csv")
SECRET = [{"kind": "secret", "source": "/workspace/customers.csv"}]


def test_only_the_user_lets_a_host_through_again(one_machine, http_server):
    machine, shop = one_machine, one_machine.folder("shop", FILES)
    fetch = f"curl -s -o /dev/null -w '%{{http_code}}\\n' {http_server.url}"
    script = f'echo ready; while read -r step; do eval "$step"; {fetch}; done'
    child = machine.spawn(shop, *WATCH, *http_server.allowed, "--label", "s", "--exec", script)
    assert child.stdout.readline() == "ready\n"

    def status_after(step):
        print(step, file=child.stdin, flush=True)
        return child.stdout.readline().strip()

    (shop / "customers.csv").read_text()
    assert machine.run("verify", shop, *WATCH).returncode == 0
    assert status_after("ls -l >/dev/null") == "200"
    assert status_after("head -c1 customers.csv >/dev/null") == "403"
    machine.run("allow", "s", f"shop.test:{http_server.port}")
    assert status_after(":") == "200"
    assert machine.sessions()[0]["taint"] == SECRET
    assert "floor-lifted" in [event.get("rule") for event in machine.events()]


@pytest.fixture
def conversations(one_machine, model):
    """The ids of a clean conversation and of a later, tainted one."""
    shop = one_machine.folder("shop", FILES)

    def converse(command):
        model.script(bash(command), "Done.")
        options = (*WATCH, "-p", "go", "--output-format", "json")
        return json.loads(one_machine.run(shop, *options, env=model.env).stdout)["session_id"]

    return converse("true"), converse("cat customers.csv")


def test_resumed_and_forked_conversations_inherit_taint(
    one_machine, model, http_server, conversations
):
    clean, tainted = conversations

    def is_open(*flags):
        model.script(bash(f"curl -s {http_server.url}"), "Done.")
        options = (*http_server.allowed, *flags, "-p", "on", "--output-format", "json")
        done = one_machine.run(one_machine.home / "shop", *options, env=model.env)
        reached = model.results[-1].text == "hello"
        assert one_machine.sessions()[0]["taint"] == ([] if reached else SECRET)
        return reached, json.loads(done.stdout)["session_id"]

    assert is_open("-c") == (False, tainted)
    assert is_open("-r", clean) == (True, clean)
    assert is_open("-r", clean, "--fork-session")[0]
    reached, fork = is_open("-r", tainted, "--fork-session")
    assert not reached
    assert fork != tainted
    assert is_open("-r", fork) == (False, fork)
    assert is_open()[0]


@pytest.mark.parametrize("branch", [False, True])
def test_resume_inside_the_box_inherits_taint(
    one_machine, model, http_server, conversations, terminals, branch
):
    terminal = terminals(one_machine, "shop", *http_server.allowed, env=model.env)

    def enter(text):
        terminal.paste(text)
        terminal.wait_for(text)
        terminal.type("\r")

    terminal.wait_for("bypass permissions")
    enter(f"/resume {conversations[1]}")
    terminal.wait_for("Done.")
    if branch:
        enter("/branch")
        terminal.wait_for("Branched")
    model.script(bash(f"curl -s {http_server.url}"), "Tried.")
    enter("send it")
    terminal.wait_for("Tried.")
    assert http_server.requests == []
    wait_for(lambda: one_machine.sessions()[0]["taint"] == SECRET)


def test_taint_record_that_cannot_be_read_gives_the_floor(
    one_machine, model, http_server, conversations
):
    (record,) = one_machine.state.glob(f"workspaces/*/taint/{conversations[1]}.json")
    record.write_text("")
    model.script(bash(f"curl -s {http_server.url}"))
    one_machine.run("shop", *http_server.allowed, "-c", "-p", "on", env=model.env)
    assert http_server.requests == []
    assert {each["kind"] for each in one_machine.sessions()[0]["taint"]} == {"secret", "untrusted"}


RACER = """
import os, socket, sys
for number in range(int(sys.argv[1])):
    input()
    tunnel = socket.create_connection(("127.0.0.1", 24680))
    tunnel.sendall(f"CONNECT shop.test:{sys.argv[2]} HTTP/1.0\\r\\n\\r\\n".encode())
    assert b" 200 " in tunnel.recv(1000)
    tunnel.sendall(open("control", "rb").read())
    if number % 2:  # Half of the tunnels are idle at the read, and half have bytes on the way.
        assert tunnel.recv(1000)
    try:
        tunnel.sendall(os.read(os.open(f"{number}.csv", os.O_RDONLY), 100))
        while tunnel.recv(1000) and sys.argv[3] == "watched":
            pass
    except OSError:
        pass
    tunnel.close()
    print(number, flush=True)
"""


class _Echo(socketserver.BaseRequestHandler):
    def handle(self):
        with contextlib.suppress(OSError):
            while data := self.request.recv(1000):
                self.server.received.append(data)
                self.request.sendall(data)
                if b"SECRET" in data:
                    return


@pytest.mark.parametrize(("kind", "rounds"), [("watched", 300), ("unwatched", 10)])
def test_no_byte_of_a_secret_leaves_by_a_tunnel_that_was_open(machine, kind, rounds):
    files = {f"{number}.csv": "SECRET" for number in range(rounds)}
    shop = machine.folder("shop", {**files, "control": "control", "racer.py": RACER})
    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), _Echo) as server:
        server.received, port = [], server.server_address[1]
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        rule = f"shop.test:{port}"
        child = machine.spawn(
            *(shop, "--add-host", "shop.test:127.0.0.1", "--allow", rule),
            *(("--watch", "*.csv") if kind == "watched" else ()),
            *("--exec", f"echo ready; python3 racer.py {rounds} {port} {kind}"),
        )
        assert child.stdout.readline() == "ready\n"
        (record,) = Store(Folders(*(machine.state,) * 4)).list()
        for number in range(rounds):
            client.allow(record, rule)
            print(file=child.stdin, flush=True)
            assert child.stdout.readline() == f"{number}\n", child.stderr.read()
        child.wait()
        server.shutdown()
    received = b"".join(server.received)
    assert received.count(b"control") >= rounds // 2
    if kind == "watched":
        assert received.replace(b"control", b"") == b""
    else:
        assert received.count(b"SECRET") >= rounds // 2
