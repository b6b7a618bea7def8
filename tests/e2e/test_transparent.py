"""Programs that know of no proxy, in a real box: the resolver, the redirect and the same gate."""

import contextlib
import json
import os
import socket
import subprocess
from pathlib import Path

import pytest

from claude_box.diagnostics.doctor import check_machine
from claude_box.engines import netlink, redirect
from claude_box.folders import Folders
from tests.support.engines import answers
from tests.support.machine import Machine, account
from tests.support.model import bash
from tests.support.remotes import need
from tests.support.servers import wait_for
from tests.support.sessions import detached, listed, output_has
from tests.support.squid import free_port

NO_PROXY = "unset HTTP_PROXY HTTPS_PROXY ALL_PROXY http_proxy https_proxy all_proxy; "
TALK = """
import socket, sys, time
def talk(host, port, request=b"GET /plain HTTP/1.0\\r\\n\\r\\n"):
    try:
        with socket.create_connection((host, int(port)), 60) as server:
            server.sendall(request)
            return server.makefile("rb").read().decode().split()[1]
    except OSError as error:
        return type(error).__name__
"""
SOCKETS = (
    TALK
    + """
port = int(sys.argv[1])
own = [socket.create_server(("0.0.0.0", each)) for each in (port, 5432)]
print(socket.gethostbyname("shop.test"), talk("shop.test", port), talk("other.test", port))
print(talk("shop.test", 5432, b""), talk("other.test", 65535, b"\\0"))
socket.create_connection(("127.0.0.1", 5432))
try:
    socket.socket(type=socket.SOCK_DGRAM).sendto(b"x", ("shop.test", port))
except OSError as error:
    print(type(error).__name__)
"""
)
JAVA = """
public class Get {
    public static void main(String[] args) throws Exception {
        System.out.write(new java.net.URL(args[0]).openStream().readAllBytes());
        System.out.flush();
    }
}
"""
NODE = "require('http').get(process.argv[2], r => r.pipe(process.stdout))"


def verdicts(machine):
    egress = (event for event in machine.events() if event["kind"] == "egress")
    return [(e["via"], e.get("host"), e.get("port"), e["verdict"], e["rule"]) for e in egress]


@pytest.fixture
def postgres():
    """The port of a real server."""
    found = sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb"))
    if not found:
        pytest.skip("needs PostgreSQL")
    port = free_port()
    with contextlib.closing(Machine(account("user"))) as owner:
        owner.shell(f"{found[-1]} --no-sync --auth=trust --username=shop data")
        command = [found[-1].with_name("postgres"), "-D", "data", "-p", str(port), "-k", ""]
        with subprocess.Popen(command, **owner.options(stderr=subprocess.DEVNULL)) as server:
            ready = f"pg_isready -h 127.0.0.1 -p {port}"
            try:
                wait_for(lambda: owner.shell(ready, check=False).returncode == 0)
                yield port
            finally:
                server.terminate()


def test_a_plain_socket_reaches_only_what_is_allowed(engine_machine, http_server):
    machine, port = engine_machine, http_server.port
    shop = machine.folder("shop", {"sockets.py": SOCKETS})
    options = (*http_server.allowed, "--add-host", "other.test:127.0.0.1", shop)
    said = answers(machine, *options, sockets=f"python3 sockets.py {port}")
    assert said["sockets"].splitlines() == [
        "198.18.1.1 200 403",
        "ConnectionResetError ConnectionResetError",
        "PermissionError",
    ], said.stderr
    assert len(http_server.requests) == 1
    assert verdicts(machine) == [
        ("transparent", "shop.test", port, "allow", "allowlist"),
        ("transparent", "other.test", port, "deny", "not-allowed"),
        ("transparent", "shop.test", 5432, "deny", "not-allowed"),
        ("transparent", "other.test", 65535, "deny", "not-allowed"),
    ]


def test_java_node_and_psql_need_no_proxy_setting(one_machine, http_server, postgres):
    need("java", "node", "psql")
    url = http_server.url
    said = answers(
        one_machine,
        *(*http_server.allowed, "--allow", f"shop.test:{postgres}"),
        one_machine.folder("shop", {"Get.java": JAVA, "get.js": NODE}),
        java=f"{NO_PROXY} java Get.java {url}",
        node=f"{NO_PROXY} node get.js {url}",
        psql=f"{NO_PROXY} psql -Ath shop.test -p {postgres} -U shop postgres -c \"select 'hello'\"",
        resolves_first=f"curl -sS --proxy socks5://127.0.0.1:24680 {url}",
        over_tcp=f"{NO_PROXY} RES_OPTIONS=use-vc curl -sS {url}",
    )
    assert said == dict.fromkeys(said, "hello")


def test_the_box_keeps_port_53_for_its_own_servers(one_machine):
    script = TALK + (
        'dns = socket.socket(type=socket.SOCK_DGRAM); dns.bind(("0.0.0.0", 53))\n'
        'tcp = socket.create_server(("0.0.0.0", 53))\n'
        'print(talk("other.test", 53), talk("nothing.invalid", 80))'
    )
    done = one_machine.run(one_machine.folder("shop", {"a.py": script}), "--exec", "python3 a.py")
    assert done.stdout == "403 gaierror\n", done.stderr
    assert [each[1:3] for each in verdicts(one_machine)] == [("other.test", 53)]


def test_no_query_leaves_before_a_verdict(one_machine):
    """The host's name server is one of the test's own, named in a mount namespace."""
    account("root")
    with socket.socket(type=socket.SOCK_DGRAM) as host_resolver:
        host_resolver.bind(("127.0.0.1", 53))
        settings = one_machine.write(
            "resolv.conf", "nameserver 127.0.0.1\noptions timeout:1 attempts:1\n"
        )
        mounted = f'mount --bind {settings} /etc/resolv.conf && exec "$@"'
        one_machine.program[:0] = ["unshare", "--mount", "sh", "-c", mounted, "sh"]
        script = TALK + 'print(talk("unlisted.test", 80), talk("listed.test", 80))'
        shop = one_machine.folder("shop", {"a.py": script})
        command = "getent hosts sub.listed.test >/dev/null && python3 a.py"
        done = one_machine.run(shop, "--allow", "listed.test", "--exec", command)
        assert done.stdout == "403 502\n", done.stderr
        host_resolver.setblocking(False)
        asked = set()
        with contextlib.suppress(BlockingIOError):
            while True:
                asked.add(host_resolver.recv(512)[12:].partition(b"\0")[0])
    assert asked == {b"\6listed\4test"}


def test_the_server_name_and_the_floor_hold_without_a_proxy(one_machine, site):
    shop = one_machine.folder("shop", {"b.csv": "secret"})
    fronted = f"--connect-to other.test:443:shop.test:{site.port} https://other.test/fronted"
    said = answers(
        one_machine,
        *(*site.options(one_machine), "--watch", "b.csv", shop),
        before=f"{NO_PROXY} curl -s {site.url}before",
        fronted=f"{NO_PROXY} curl -sk {fronted}",
        after=f"{NO_PROXY} cat b.csv >/dev/null; curl -s {site.url}after",
    )
    assert said == {"before": "hello", "fronted": "", "after": ""}
    assert [request.path for request in site.requests] == ["/before"]
    denials = [rule for *_, verdict, rule in verdicts(one_machine) if verdict == "deny"]
    assert denials == ["sni", "taint-floor"]


def test_a_connection_is_held_then_released_then_cut(one_machine):
    with socket.create_server(("127.0.0.1", 0)) as server:
        server.settimeout(60)
        port = server.getsockname()[1]
        command = f"bash -c 'cat </dev/tcp/db.test/{port}' 2>&1; echo ended"
        session = detached(one_machine, "--ask", "--add-host=db.test:127.0.0.1", "--exec", command)
        (question,) = wait_for(lambda: listed(one_machine, session)["questions"])
        assert (question["host"], question["port"]) == ("db.test", port)
        one_machine.run("allow", session, f"db.test:{port}")
        with server.accept()[0] as client:
            client.sendall(b"the server speaks first\n")
            output_has(one_machine, session, "the server speaks first")
            one_machine.run("deny", session, "db.test")
            output_has(one_machine, session, "Connection reset")


def test_the_agent_is_told_the_host_the_rule_and_the_remedy(one_machine, model):
    port = free_port()
    model.script(
        bash("curl -sS https://cdn.test/"),
        bash(f"for host in db.test down.test; do cat </dev/tcp/$host/{port}; done; true"),
        bash("echo quiet"),
    )
    options = ("--add-host=down.test:127.0.0.1", f"--allow=down.test:{port}")
    done = one_machine.run(one_machine.folder("shop"), *options, "-p", "go", env=model.env)
    assert [result.is_error for result in model.results] == [True, False, False], done.stderr
    session = one_machine.sessions()[0]["id"]
    _, failed, passed, last = (turn.text for turn in model.turns)
    assert "cdn.test:443 was refused by rule not-allowed: not on the allowlist." in failed
    assert f"claude-box allow {session} cdn.test:443" in failed
    assert f"claude-box allow {session} db.test:{port}" in passed
    assert f"down.test:{port} is allowed, but connecting failed: connection refused" in passed
    assert last.count("these network connections") == 2


def test_verify_probes_it_even_with_every_host_allowed(engine_machine):
    done = engine_machine.run("verify", "--json", "-n", engine_machine.folder("shop"))
    checks = json.loads(done.stdout)["checks"]
    assert [each["ok"] for each in checks if each["name"] == "transparent-connections"] == [
        True
    ] * 2


def test_doctor_says_so_when_the_kernel_refuses_the_rules(monkeypatch):
    """The kernel is asked for an expression that it lacks, as if that module were missing."""
    requests = redirect.requests

    def with_unknown_expression(**options):
        return [(to, data.replace(b"redir\0", b"nodir\0")) for to, data in requests(**options)]

    assert b"redir\0" in dict(requests(ipv6=False))[netlink.NETFILTER]
    monkeypatch.setattr(redirect, "requests", with_unknown_expression)
    checks = {check.name: check for check in check_machine(Folders.of_user(), os.environ)}
    assert checks["box"].health == "ok"
    assert "ignore HTTPS_PROXY" in checks["transparent-connections"].reason
