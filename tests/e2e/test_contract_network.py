"""What every engine promises about the network. Each test runs on all of them."""

import socket
import urllib.request

from tests.support.engines import answers


def test_the_gateway_is_the_only_way_out_and_is_ready_first(engine_machine, http_server):
    machine, port = engine_machine, http_server.port
    said = answers(
        machine,
        *(*http_server.allowed, "--add-host", "other.test:127.0.0.1", machine.folder("shop")),
        first=f"curl -sS {http_server.url}first",
        unlisted=f"curl -sS -o /dev/null -w '%{{http_code}}' http://other.test:{port}/unlisted",
        direct=f"curl -sS --noproxy '*' http://127.0.0.1:{port}/direct; echo $?",
        routes="tail -n +2 /proc/net/route | cut -f 1",
        resolver="cat /etc/resolv.conf 2>/dev/null",
    )

    assert (said["first"], said["unlisted"]) == ("hello", "403")
    assert said["direct"].endswith("\n7")
    assert (said["routes"], said["resolver"]) == ("lo", "nameserver 198.18.0.2")
    assert [request.path for request in http_server.requests] == ["/first"]
    verdicts = [(e["host"], e["verdict"]) for e in machine.events() if e["kind"] == "egress"]
    assert verdicts == [("shop.test", "allow"), ("other.test", "deny")]


def test_ports_are_forwarded_both_ways(engine_machine, http_server):
    machine = engine_machine
    with socket.create_server(("127.0.0.1", 0)) as unused:
        published = unused.getsockname()[1]
    box = machine.spawn(
        *("--host-port", http_server.port, "--host-port", 80, "--publish", published),
        "--exec",
        f"curl -sS http://127.0.0.1:{http_server.port}/;"
        "grep -c ' 0100007F:0050 ' /proc/net/tcp;"
        f"exec python3 -u -m http.server --bind 127.0.0.1 {published}",
        machine.folder("shop", {"page.txt": "from the box"}),
    )

    assert [box.stdout.readline() for _ in range(2)] == ["hello\n", "1\n"]
    assert "Serving" in box.stdout.readline()
    with urllib.request.urlopen(f"http://127.0.0.1:{published}/page.txt") as page:
        assert page.read() == b"from the box"
    box.terminate()
    assert box.wait() == 143


def test_reading_a_watched_secret_closes_the_network(engine_machine, http_server):
    machine = engine_machine
    shop = machine.folder("shop", {".env": "DATABASE_PASSWORD=k9Qz7wXv2LmB4tRe\n"})
    said = answers(
        machine,
        *(*http_server.allowed, "--secrets", "watch", shop),
        before=f"curl -s {http_server.url}before",
        secret="cat .env",
        after=f"curl -s {http_server.url}after",
    )

    assert "k9Qz" in said["secret"]
    assert [request.path for request in http_server.requests] == ["/before"]
    assert machine.sessions()[0]["taint"] == [{"kind": "secret", "source": "/workspace/.env"}]
