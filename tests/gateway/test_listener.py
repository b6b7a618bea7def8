"""Nothing that a box sends reaches the event loop's handler, and no fault is silent."""

import asyncio
import contextlib
import random
import socket
import threading

import pytest

from claude_box.gateway.hooks import MAX_CLIENTS, HookServer
from claude_box.policy.plan import BROKER_PORT, PROXY_PORT
from tests.support.gateway import End, client_hello, until, upstream

HOOK = b"POST / HTTP/1.1\r\nHost: box\r\nContent-Length: 2\r\n\r\n{}"


def take_faults(rig):
    """The rig fails a test that leaves any."""
    faults = [event for event in rig.events if event.rule == "gateway-failed"]
    rig.events = [event for event in rig.events if event not in faults]
    return faults


def broken(*_, **__):
    raise KeyError("made-up-traffic")


@contextlib.asynccontextmanager
async def hook_server(rig, answer, missed):
    await rig.start()
    hooks = HookServer(answer, lambda: missed.append(1), rig.gateway.log)
    with socket.create_server(("127.0.0.1", 0)) as sock, contextlib.ExitStack() as cleanup:
        await hooks.start(sock)
        cleanup.callback(hooks.close)

        async def connect():
            end = End(*await asyncio.open_connection(*sock.getsockname()))
            cleanup.callback(end.writer.close)
            return end

        yield connect


async def test_bug_closes_one_connection_and_is_reported_once_without_its_text(rig):
    server = await rig.server()
    await rig.start(server.target)
    tunnels = [await rig.tunnel(server.target) for _ in range(3)]
    rig.before_send = broken
    assert [await tunnel.echoes() for tunnel in tunnels[:2]] == [False, False]
    rig.before_send = lambda: None
    assert await tunnels[2].echoes()
    [fault] = take_faults(rig)
    assert "KeyError at" in fault.reason
    assert "made-up-traffic" not in fault.reason


async def test_bug_in_a_lookups_thread_is_reported(rig, monkeypatch):
    await rig.start("docs.test")
    client = await rig.open()
    monkeypatch.setattr(socket, "getaddrinfo", broken)
    client.send("CONNECT docs.test:443 HTTP/1.1\r\n\r\n")
    assert await client.rest() == b""
    assert await until(lambda: take_faults(rig))


async def test_lookups_work_again_after_the_host_had_no_thread_to_spare(rig, lookups, monkeypatch):
    def no_thread(self):
        raise RuntimeError("can't start new thread")

    await rig.start("docs.test")
    with monkeypatch.context() as patch:
        patch.setattr(threading.Thread, "start", no_thread)
        for _ in range(20):
            assert b"no thread" in (await rig.connect("docs.test:443")).body
    await rig.connect("docs.test:443")
    assert lookups.asked == ["docs.test"]


async def test_bug_in_a_hook_blocks_the_tool_and_is_reported(rig):
    missed = []
    async with hook_server(rig, broken, missed) as connect:
        client = await connect()
        client.send(HOOK)
        assert await client.rest() == b""
        assert await until(lambda: take_faults(rig))
    assert missed == [1]


async def test_hook_connection_past_the_limit_is_reset_and_logged(rig):
    missed = []
    async with hook_server(rig, lambda body: body, missed) as connect:
        idle = [await connect() for _ in range(MAX_CLIENTS)]
        with pytest.raises(ConnectionResetError):
            await (await connect()).read(1)
        assert (rig.verdicts, missed) == ([("deny", "too-many-connections")], [1])
        idle[0].send(HOOK)
        assert (await idle[0].message()).body == b"{}"


async def test_garbled_and_broken_off_requests_cause_no_fault(rig, lookups):
    web = await rig.server("web")
    await rig.start(web.target, upstream=upstream(f"http://api.test:{web.port}"))
    url, body = f"http://{web.target}/".encode(), b"\r\nContent-Length: 2\r\n\r\n{}"
    samples = [
        (PROXY_PORT, b"POST %b HTTP/1.1\r\nHost: a\r\nExpect: 100-continue%b" % (url, body)),
        (PROXY_PORT, b"HEAD %b HTTP/1.0\r\nUpgrade: websocket%b" % (url, body)),
        (PROXY_PORT, b"\5\1\0\5\1\0\3\x09shop.test" + web.port.to_bytes(2) + client_hello("a.b")),
        (PROXY_PORT, b"CONNECT %b HTTP/1.1\r\n\r\n\x16\3\1\0\4\1\0\0\0" % web.target.encode()),
        (BROKER_PORT, b"POST /v1/messages HTTP/1.1\r\nHost: a\r\nx-app: cli" + body),
    ]
    chance = random.Random(1)
    for _ in range(400):
        port, sample = chance.choice(samples)
        data = bytearray(sample)
        at = chance.randrange(len(data))
        data[at : at + chance.randrange(3)] = chance.choice([b"", b"\0", b"\xff", b"\r\n", b" "])
        client = await rig.request(bytes(data), port)
        if chance.random() < 0.3:
            await asyncio.sleep(0)
            client.reset()
        else:
            client.writer.write_eof()
            await client.rest()
            client.writer.close()
    assert (await rig.model()).status == 200
    assert take_faults(rig) == []
