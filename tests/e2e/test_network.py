"""Real clients in a real box, through the gateway."""

import contextlib
import shutil
import socket
import threading

import pytest

from tests.support.model import API_KEY, Failure, Model
from tests.support.servers import HttpServer, wait_for
from tests.support.sessions import detached, listed, output_has
from tests.support.squid import free_port

CLIENTS = {
    "curl": "curl -fsS {url}",
    "curl-socks": "curl -fsS --proxy socks5h://${{ALL_PROXY#*//}} {url}",
    "urllib": "python3 -c 'import sys, urllib.request as r; "
    'print(r.urlopen(sys.argv[1]).read().decode(), end="")\' {url}',
    "node": "node -e 'fetch(process.argv[1]).then(r => r.ok ? r.text() : Promise.reject(r))"
    ".then(text => process.stdout.write(text))' {url}",
}
ECHO_SERVER = """
import socket, sys
family = socket.AF_INET6 if ":" in sys.argv[1] else socket.AF_INET
with socket.create_server((sys.argv[1], int(sys.argv[2])), family=family) as server:
    print("listening", flush=True)
    while True:
        with server.accept()[0] as client:
            try:
                while data := client.recv(1000):
                    client.sendall(open(data[5:], "rb").read() if b"read " in data else data)
            except OSError:
                pass
"""


def command(client, url):
    if client == "node" and not shutil.which("node"):
        pytest.skip("needs Node")
    return CLIENTS[client].format(url=url)


def verdicts(machine):
    return [(e["verdict"], e.get("via")) for e in machine.events() if e["kind"] == "egress"]


@pytest.fixture
def https_server(company_ca):
    with HttpServer() as server:
        server.socket = company_ca.server.wrap_socket(server.socket, server_side=True)
        server.url = server.url.replace("http:", "https:")
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture
def company_profile(one_machine, company_ca):
    one_machine.write("company.pem", company_ca.file.read_bytes())
    return "--profile", one_machine.write("company.yaml", "network: {ca_file: company.pem}")


@pytest.mark.parametrize("client", CLIENTS)
def test_usual_clients_find_the_gateway_and_reach_only_what_is_allowed(
    one_machine, http_server, client
):
    urls = (http_server.url, http_server.url.replace("shop", "other"))
    script = "; ".join(f"{command(client, url)} || echo refused" for url in urls)
    options = (*http_server.allowed, "--add-host", "other.test:127.0.0.1")
    done = one_machine.run(one_machine.folder("shop"), *options, "--exec", script)
    assert done.stdout == "hello\nrefused\n", done.stderr
    assert [verdict for verdict, _ in verdicts(one_machine)] == ["allow", "deny"]
    assert len(http_server.requests) == 1


def test_nodes_fetch_still_reaches_a_server_in_the_box(one_machine):
    serve = (
        "require('http').createServer((_, r) => r.end('inside')).listen(3000, '127.0.0.1', () =>"
    )
    ask = "fetch('http://localhost:3000').then(r => r.text()).then(console.log).then(process.exit))"
    shop = one_machine.folder("shop", {"app.js": serve + ask})
    done = one_machine.run(shop, "--exec", "node app.js")
    assert (done.stdout, verdicts(one_machine)) == ("inside\n", []), done.stderr


def test_one_ca_setting_serves_curl_python_node_and_git(one_machine, https_server, company_profile):
    commands = [command(client, https_server.url) for client in ("curl", "urllib", "node")]
    script = "; ".join([*commands, f"git ls-remote {https_server.url}repo.git"])
    run = (one_machine.folder("shop"), *https_server.allowed, "--exec", script)
    assert (one_machine.run(*run).stdout, https_server.requests) == ("", [])
    done = one_machine.run(*company_profile, *run)
    assert done.stdout == "hello\n" * 3, done.stderr
    assert https_server.requests[3].path.startswith("/repo.git/info/refs")


def test_claude_code_works_behind_a_company_proxy_and_ca(
    one_machine, company_ca, company_profile, squid, http_server
):
    with contextlib.closing(Model(tls=company_ca.server)) as model:
        allowed = f"intranet.test:{http_server.port}"
        script = f"curl -s http://{allowed}/ {http_server.url}; env | grep -c made-up; claude -p hi"
        model.script("Hello from behind the proxy.")
        api = f"api.test:{model.port}"
        env = {**model.env, "ANTHROPIC_BASE_URL": f"https://{api}", "HTTPS_PROXY": squid.url}
        shop = one_machine.folder("shop")
        done = one_machine.run(
            *company_profile, shop, "--allow", allowed, "--exec", script, env=env
        )
    assert done.stdout.startswith("hello\nclaude-box: the network policy refused"), done.stderr
    assert done.stdout.endswith("\n0\nHello from behind the proxy.\n"), done.stderr
    assert model.turns[0].headers["x-api-key"] == API_KEY
    wait_for(lambda: ("CONNECT", api) in squid.requests)
    assert set(squid.requests) == {("GET", f"http://{allowed}/"), ("CONNECT", api)}


def test_plain_session_of_claude_code_is_denied_nothing(one_machine, model):
    done = one_machine.run(one_machine.folder("shop"), "-p", "hi", env=model.env)
    assert set(verdicts(one_machine)) == {("allow", "broker")}, done.stderr


def test_claude_code_retries_past_an_overloaded_api(one_machine, model):
    model.script(Failure(529, "overloaded_error"), Failure(429, "rate_limit_error"), "Made it.")
    done = one_machine.run(one_machine.folder("shop"), "-p", "hi", env=model.env)
    assert done.stdout == "Made it.\n", done.stderr
    statuses = [e["status"] for e in one_machine.events() if e["kind"] == "egress_end"]
    assert statuses[-3:] == [529, 429, 200]


def test_api_out_of_reach_ends_with_a_message(one_machine):
    env = {"ANTHROPIC_API_KEY": API_KEY, "ANTHROPIC_BASE_URL": f"http://127.0.0.1:{free_port()}"}
    done = one_machine.run(one_machine.folder("shop"), "--exec", "claude -p hi", env=env)
    assert done.returncode != 0
    assert "cannot reach the model API" in done.stderr
    assert verdicts(one_machine).count(("allow", "broker")) <= 3


def test_host_port_reaches_that_port_and_no_other(machine, http_server):
    with socket.create_server(("127.0.0.1", 0)) as other:
        ports = (http_server.port, other.getsockname()[1])
        script = "; ".join(f"curl -fsm 20 localhost:{port} || echo $?" for port in ports)
        done = machine.run(machine.folder("shop"), "--host-port", ports[0], "--exec", script)
    assert done.stdout == "hello\n7\n", done.stderr
    assert verdicts(machine) == [("allow", "host-port")]


@pytest.mark.parametrize("address", ["127.0.0.1", "::1"])
def test_published_port_is_on_loopback_only_and_closes_after_a_secret_is_read(machine, address):
    shop = machine.folder("shop", {"server.py": ECHO_SERVER, "a.txt": "plain", "b.csv": "secret"})
    port = free_port()
    script = f"python3 server.py {address} {port}"
    child = machine.spawn(shop, "--publish", port, "--watch", "b.csv", "--exec", script)
    assert child.stdout.readline() == "listening\n"
    with pytest.raises(ConnectionRefusedError):
        socket.create_connection(("127.0.0.2", port))
    with socket.create_connection(("127.0.0.1", port)) as browser:
        for message, reply in ((b"one", b"one"), (b"read a.txt", b"plain")):
            browser.sendall(message)
            assert browser.recv(100) == reply
        browser.sendall(b"read b.csv")
        with pytest.raises(ConnectionResetError):
            browser.recv(100)
    assert verdicts(machine) == [("allow", "publish"), ("deny", "publish")]


def test_publishing_a_port_in_use_is_a_clear_error(one_machine, http_server):
    shop = one_machine.folder("shop")
    done = one_machine.run(shop, "--publish", http_server.port, "--exec", "echo ran")
    assert (done.returncode, done.stdout) == (125, "")
    assert f"port {http_server.port} on 127.0.0.1: address already in use" in done.stderr


def test_an_allow_that_misses_the_held_port_says_how_to_release_it(one_machine, http_server):
    command = f"curl -sf {http_server.url} && echo released"
    session = detached(one_machine, "--ask", *http_server.known, "--exec", command)
    wait_for(lambda: listed(one_machine, session)["questions"])
    hint = one_machine.run("allow", session, "shop.test").stderr.rpartition("claude-box ")[2]
    assert not http_server.requests
    assert "still waits" not in one_machine.run(*hint.split()).stderr
    output_has(one_machine, session, "released")
