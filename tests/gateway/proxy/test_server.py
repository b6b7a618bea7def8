"""CONNECT and SOCKS5: who gets a tunnel, and what the others are told."""

import asyncio

import pytest

from claude_box.gateway.net.resolver import is_own
from claude_box.policy.profile import NetworkMode
from tests.support.gateway import client_hello, in_records, until, upstream
from tests.support.squid import free_port


def socks_request(name, port):
    return b"\5\1\0" + b"\5\1\0\3" + bytes([len(name)]) + name.encode() + port.to_bytes(2)


async def test_allowed_tunnel_is_logged_when_it_opens_and_when_it_ends(rig):
    server = await rig.server()
    await rig.start(server.target)
    tunnel = await rig.tunnel(f"SHOP.test.:{server.port}", early=b"early")
    assert await tunnel.read(5) == b"early"
    [opened] = rig.events
    assert (opened.verdict, opened.host, opened.port) == ("allow", "shop.test", server.port)
    assert await tunnel.echoes(b"more")
    tunnel.writer.close()
    [end] = await rig.ends()
    assert (end.connection, end.address) == (opened.connection, "127.0.0.1")
    assert (end.sent, end.received, end.reason) == (9, 9, None)


async def test_refusal_names_the_host_the_policy_and_what_the_user_can_do(rig):
    server = await rig.server()
    await rig.start(server.target)
    refusal = await rig.connect(f"other.test:{server.port}")
    assert refusal.status == 403
    assert f"policy refused other.test:{server.port}" in refusal.line
    assert f"claude-box allow SESSION other.test:{server.port}" in refusal.body.decode()
    assert (await rig.connect("shop.test:22")).status == 403
    assert server.connections == 0
    assert (await rig.connect(server.target)).status == 200


async def test_socks5_follows_the_same_rules(rig):
    server = await rig.server()
    await rig.start(server.target)
    allowed = await rig.request(socks_request("shop.test", server.port) + b"early")
    assert await allowed.read(17) == b"\5\0" + b"\5\0\0\1" + bytes(6) + b"early"
    denied = await rig.request(socks_request("other.test", server.port))
    assert (await denied.rest())[:4] == b"\5\0\5\2"
    assert [(e.verdict, e.via) for e in rig.events] == [("allow", "socks5"), ("deny", "socks5")]


@pytest.mark.parametrize("socks", [False, True])
async def test_request_may_come_a_byte_at_a_time(rig, socks):
    server = await rig.server()
    await rig.start(server.target)
    request = f"CONNECT {server.target} HTTP/1.0\r\nUser-Agent: slow\r\n\r\n".encode()
    client = await rig.open()
    for byte in socks_request("shop.test", server.port) if socks else request:
        client.send(bytes([byte]))
        await asyncio.sleep(0.001)
    await (client.read(12) if socks else client.head())
    assert await client.echoes()


async def test_allowed_host_that_is_down_is_told_apart_from_a_refusal(rig, lookups):
    port = free_port()
    await rig.start(f"shop.test:{port}", "unknown.test")
    down, unknown = await rig.connect(f"shop.test:{port}"), await rig.connect("unknown.test:443")
    assert (down.status, unknown.status) == (502, 502)
    assert b"connection refused" in down.body
    assert b"could not be resolved" in unknown.body
    assert all(end.reason for end in await rig.ends(2))


async def test_name_is_looked_up_only_after_it_is_allowed(rig, lookups):
    await rig.start("allowed.test")
    await rig.connect("leak.denied.test:443")
    await rig.connect("allowed.test:443")
    assert lookups.asked == ["allowed.test"]


async def test_name_is_looked_up_once_and_only_a_checked_address_is_dialled(rig, lookups):
    checked = await rig.server(address="127.0.0.3")
    denied = await rig.server(address="127.0.0.2", port=checked.port)
    lookups.answers["model.test"] = ["127.0.0.2", "127.0.0.4", "127.0.0.3"]
    target = f"model.test:{checked.port}"
    await rig.start(direct=[target], deny=["127.0.0.2"])
    assert await (await rig.tunnel(target)).echoes()
    assert (lookups.asked, checked.connections, denied.connections) == (["model.test"], 1, 0)


@pytest.mark.parametrize("host", ["rebound.test", "localhost", "0x7f.1", "[::ffff:127.0.0.1]"])
async def test_loopback_is_out_of_reach_without_add_host(rig, lookups, host):
    server = await rig.server()
    lookups.answers["rebound.test"] = ["127.0.0.1"]
    await rig.start(f"{host}:{server.port}", mode=NetworkMode.UNRESTRICTED)
    assert (await rig.connect(f"{host}:{server.port}")).status == 403
    assert (rig.verdicts, server.connections) == ([("deny", "local-address")], 0)
    assert (await rig.connect(server.target)).status == 200


def test_kernel_tells_this_machines_addresses_from_others():
    assert is_own("127.0.0.1") and is_own("127.1.2.3")
    assert not is_own("192.0.2.1") and not is_own("2001:db8::1")


async def test_brokers_upstream_has_no_tunnel_even_when_unrestricted(rig):
    server = await rig.server()
    api = upstream(f"http://api.test:{server.port}")
    await rig.start(f"*.test:{server.port}", mode=NetworkMode.UNRESTRICTED, upstream=api)
    assert (await rig.connect(f"api.test:{server.port}")).status == 403
    assert (await rig.connect(server.target)).status == 200
    assert rig.verdicts[0] == ("deny", "api-tunnel")


@pytest.mark.parametrize("record_size", [16384, 7])
async def test_tls_server_name_must_be_allowed_too(rig, record_size):
    server = await rig.server()
    await rig.start(server.target, f"a.shop.test:{server.port}")
    fronted = await rig.tunnel(server.target)
    hello = in_records(client_hello("other.test"), record_size)
    fronted.send(hello[:40])
    await asyncio.sleep(0.01)
    fronted.send(hello[40:])
    assert await fronted.rest() == b""
    assert server.received == b""
    assert [(e.rule, e.host) for e in rig.events if e.verdict == "deny"] == [("sni", "other.test")]
    for name in ("shop.test", "a.shop.test", None):
        hello = in_records(client_hello(name), record_size)
        assert await (await rig.tunnel(server.target)).echoes(hello)


async def test_server_name_is_checked_in_bytes_that_come_with_the_request(rig):
    server = await rig.server()
    await rig.start(server.target)
    await (await rig.ask(server.target, client_hello("other.test"))).rest()
    assert (server.received, rig.verdicts[-1]) == (b"", ("deny", "sni"))


async def test_unfinished_hello_is_never_sent_on(rig):
    server = await rig.server()
    await rig.start(server.target)
    tunnel = await rig.tunnel(server.target, client_hello("other.test")[:-1])
    tunnel.writer.write_eof()
    await until(lambda: server.finished)
    assert server.received == b""


@pytest.mark.parametrize(
    ("request_bytes", "status"),
    [
        (b"CONNECT shop.test HTTP/1.1\r\n\r\n", 400),
        (b"CONNECT shop.test:0 HTTP/1.1\r\n\r\n", 400),
        (b"CONNECT evil\x1b[2J\0.shop.test:443 HTTP/1.1\r\n\r\n", 400),
        (b"CONNECT shop.test:443@evil.test:443 HTTP/1.1\r\n\r\n", 400),
        (b"CONNECT shop.test:443 HTTP/1.1\r\nX: " + b"x" * 70_000, 431),
        (b"GET http://shop.test/ HTTP/1.1\r\nX: " + b"x" * 140_000, 431),
        (b"GET / HTTP/1.1\r\nHost: shop.test\r\n\r\n", 400),
        (b"GET http://shop.test@evil.test/ HTTP/1.1\r\nHost: shop.test\r\n\r\n", 400),
        (b"TRACE http://shop.test/ HTTP/1.1\r\nHost: shop.test\r\n\r\n", 405),
        (b"\x04\x01\x00\x50\x01\x01\x01\x01\x00", 400),
    ],
    ids=range(10),
)
async def test_malformed_request_is_dropped_and_disturbs_nothing(rig, request_bytes, status):
    server = await rig.server()
    await rig.start(server.target, "*.shop.test", "shop.test")
    tunnel = await rig.tunnel(server.target)
    assert (await (await rig.request(request_bytes)).message()).status == status
    assert (rig.events[-1].rule, rig.events[-1].host) == ("malformed", None)
    assert "evil" not in rig.events[-1].reason
    assert await tunnel.echoes()


@pytest.mark.parametrize("start", [b"", b"CONN", b"CONNECT a:1 HTTP/1.1\r\n", b"\5\1", b"GET h"])
async def test_stalled_request_is_dropped_and_an_idle_tunnel_is_not(rig, start):
    server = await rig.server()
    await rig.start(server.target, bounds={"head_time": 0.2})
    tunnel = await rig.tunnel(server.target)
    assert await (await rig.request(start)).rest() == b""
    assert rig.verdicts[-1] == ("deny", "stalled")
    assert await tunnel.echoes()
