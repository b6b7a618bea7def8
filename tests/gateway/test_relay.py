"""What an open tunnel does with bytes, slow readers and endings."""

import asyncio
import hashlib
import os
import random
import socket
import threading

import pytest

from claude_box.gateway import relay
from tests.support.gateway import until
from tests.support.quick import sized

MEGABYTE = bytes(1 << 20)


@pytest.fixture(params=[1 << 30, 1], ids=["on the loop", "in bursts"])
async def pair(rig, request, monkeypatch):
    """Makes the two ends of a new tunnel: the box's and the server's."""
    monkeypatch.setattr(relay, "_BURST_SIZE", request.param)
    server = await rig.server("manual")
    await rig.start(server.target)

    async def make():
        return await rig.tunnel(server.target), await server.arrivals.get()

    return make


async def fill(end):
    """Send until the other side takes no more. Returns how much that took."""
    for count in range(1, 200):
        end.send(MEGABYTE)
        try:
            await asyncio.wait_for(end.writer.drain(), 0.1)
        except TimeoutError:
            return count << 20
    raise AssertionError("the gateway takes all that it is sent")


async def test_bytes_arrive_whole_and_in_order_both_ways_at_once(rig):
    server = await rig.server()
    await rig.start(server.target)

    async def round_trip(seed):
        data = b"x" + random.Random(seed).randbytes(sized(6 << 20))
        tunnel = await rig.tunnel(server.target)
        tunnel.send(data)
        return hashlib.md5(await tunnel.read(len(data))).digest() == hashlib.md5(data).digest()

    assert all(await asyncio.gather(*map(round_trip, range(8))))


async def test_server_may_speak_first(pair):
    box, server = await pair()
    server.send("220 ready\r\n")
    assert await box.read(11) == b"220 ready\r\n"


@pytest.mark.parametrize("order", [1, -1], ids=["box", "server"])
async def test_half_close_leaves_the_other_direction_open(rig, pair, order):
    first, second = (await pair())[::order]
    first.send("question")
    first.writer.write_eof()
    assert await second.reader.read() == b"question"
    second.send("answer")
    second.writer.close()
    assert await first.reader.read() == b"answer"
    assert (await rig.ends())[0].reason is None


@pytest.mark.parametrize("order", [1, -1], ids=["box", "server"])
async def test_reset_arrives_as_a_reset_and_not_as_an_ending(pair, order):
    first, second = (await pair())[::order]
    first.reset()
    with pytest.raises(ConnectionResetError):
        await second.reader.read()


@pytest.mark.parametrize("order", [1, -1], ids=["box", "server"])
async def test_slow_reader_holds_the_sender_back_and_loses_nothing(pair, order):
    sender, reader = (await pair())[::order]
    size = await fill(sender)
    sender.writer.write_eof()
    assert len(await reader.reader.read()) == size


async def test_slow_readers_do_not_hold_up_other_tunnels(pair):
    stalled = [await pair() for _ in range(6)]
    await asyncio.gather(*(fill(server) for _, server in stalled))
    box, server = await pair()
    server.send(MEGABYTE * 4)
    assert await box.read(4 << 20) == MEGABYTE * 4


async def test_bytes_of_a_broken_tunnel_never_reach_another(rig, pair):
    box, server = await pair()
    await fill(server)
    box.reset()
    await rig.ends()
    box, server = await pair()
    server.send("fresh")
    server.writer.close()
    assert await box.reader.read() == b"fresh"


async def test_urgent_data_does_not_stop_a_tunnel(pair):
    box, server = await pair()
    with server.writer.get_extra_info("socket").dup() as raw:
        raw.send(b"before!", socket.MSG_OOB)
        raw.send(b"after")
    assert await box.read(11) == b"beforeafter"


async def test_a_thousand_tunnels_are_served_and_leave_nothing_open(rig):
    server = await rig.server()
    await rig.start(server.target)
    descriptors = len(os.listdir("/proc/self/fd"))
    tunnels = [await rig.tunnel(server.target) for _ in range(sized(1000))]
    assert all([await tunnel.echoes(b"#%d" % number) for number, tunnel in enumerate(tunnels)])
    for tunnel in tunnels:
        tunnel.writer.close()
    assert len({end.connection for end in await rig.ends(len(tunnels))}) == len(tunnels)
    await until(lambda: len(os.listdir("/proc/self/fd")) <= descriptors + 2)  # One pipe stays.


async def test_closing_the_gateway_ends_and_logs_what_is_open(rig, pair):
    box, server = await pair()
    await rig.gateway.close()
    assert [end.reason for end in rig.of_kind("egress_end")] == ["the session ended"]
    assert (await box.rest(), await server.rest()) == (b"", b"")


@pytest.fixture
async def burst(rig, monkeypatch):
    """The box's and the server's end of a tunnel that a thread serves, and that thread."""
    monkeypatch.setattr(relay, "_BURST_SIZE", 1)
    monkeypatch.setattr("claude_box.gateway.burst._PAUSE_MS", 300)
    server = await rig.server("manual")
    await rig.start(server.target)
    box, outside = await rig.tunnel(server.target), await server.arrivals.get()
    before = set(threading.enumerate())
    outside.send("first")
    assert await box.read(5) == b"first"
    [thread] = set(threading.enumerate()) - before
    return box, outside, thread


async def test_reset_during_a_burst_arrives_as_a_reset(burst):
    box, server, _ = burst
    server.reset()
    with pytest.raises(ConnectionResetError):
        await box.reader.read()


async def test_cutting_a_tunnel_ends_its_burst_and_counts_what_that_moved(rig, burst):
    box, server, thread = burst
    server.send("second")
    assert await box.read(6) == b"second"
    await rig.gateway.close()
    assert not thread.is_alive()
    assert [end.received for end in rig.of_kind("egress_end")] == [11]
    assert await box.rest() == b""
