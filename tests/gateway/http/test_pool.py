"""Connections out are used again, and a dead one costs no request."""

import asyncio
import ctypes
import socket
import struct
from functools import partial

import pytest

from claude_box.gateway.budget import Budget
from claude_box.gateway.http.pool import RESENT
from claude_box.policy.verdict import Verdict
from tests.support.gateway import rules, until, upstream
from tests.support.inspection import OK

STREAM = "HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n2\r\nok\r\n"
TIMED_OUT = "HTTP/1.1 408 Request Timeout\r\nContent-Length: 0\r\n\r\n"
INVALID = "HTTP/1.1 200 OK\r\nNot a name: x\r\n\r\n"
SEARCH = {"tools": [{"type": "web_search_20250305", "name": "web_search"}]}


class Api:
    """The model API over TLS, played by the test."""

    def __init__(self, rig, server, ca_file):
        self.rig, self.server, self._ca_file = rig, server, ca_file

    async def start(self, **options):
        url = f"https://api.test:{self.server.port}"
        await self.rig.start(upstream=upstream(url), ca_file=self._ca_file, **options)

    async def answer(self, client, end=None):
        """Answer a request on this connection, or on the next new one, and return that."""
        end = end or await self.server.arrivals.get()
        ended = len(self.rig.of_kind("egress_end"))
        await end.message()
        end.send(OK)
        assert (await client.message()).body == b"ok"
        await self.rig.ends(ended + 1)
        return end

    async def kept(self, **bounds):
        """Start, and return the API's end of a connection that the broker has kept."""
        await self.start(bounds=bounds)
        return await self.answer(await self.rig.post())


@pytest.fixture
async def api(rig, company_ca):
    return Api(rig, await rig.server("manual", tls=company_ca.server), company_ca.file)


def go_deaf(end):
    """Have the kernel drop all that comes for this socket, as a router that forgot it does."""
    attach_filter, drop_all = 26, ctypes.create_string_buffer(struct.pack("HBBI", 6, 0, 0, 0))
    program = struct.pack("HP", 1, ctypes.addressof(drop_all))
    end.writer.get_extra_info("socket").setsockopt(socket.SOL_SOCKET, attach_filter, program)


@pytest.mark.parametrize("through_proxy", [False, True])
async def test_launchs_connection_serves_every_request_and_each_has_its_own_event(
    rig, api, request, through_proxy, lookups
):
    lookups.answers["api.test"] = ["127.0.0.1"]
    environ = {"HTTPS_PROXY": request.getfixturevalue("squid").url} if through_proxy else {}
    await api.start(environ=environ, hosts={})
    assert await rig.gateway.check_upstream() is None
    end = await api.server.arrivals.get()
    for size in (100, 999, 100):
        await api.answer(await rig.post({"system": "x" * size}), end)
    first, second, third = await rig.ends(3)
    assert (api.server.connections, len(lookups.asked)) == (1, 0 if through_proxy else 1)
    assert (second.sent - first.sent, third.sent) == (899 + 1, first.sent)  # A longer length too.
    assert {(e.received, e.address, e.detail) for e in (first, second, third)} == {
        (len(OK), "127.0.0.1", None)
    }
    assert rig.verdicts == [("allow", "model-api")] * 3


async def test_kept_connection_carries_no_permission(rig, api):
    end = await api.kept()
    await api.answer(await rig.post(SEARCH), end)
    rig.gateway.raise_floor(Verdict.DENY, "a secret was read")
    assert (await rig.model(SEARCH)).status == 403
    await api.answer(await rig.post(), end)
    rig.gateway.deny(rules("api.test"))
    assert (await rig.model()).status == 403
    await rig.gateway.close()
    assert await end.rest() == b""


@pytest.mark.parametrize("how", ["close", "reset", "408"])
@pytest.mark.parametrize("crosses", [False, True])
async def test_dead_connection_costs_no_request_and_a_second_sending_is_logged(
    rig, api, how, crosses
):
    spent = []
    await api.start(bounds={"crossing_time": 60})
    rig.gateway.budget = Budget(None, spent.append)
    end = await api.answer(await rig.post())
    if crosses:
        client = await rig.post()
        await end.head()
    {"close": end.writer.close, "reset": end.reset, "408": lambda: end.send(TIMED_OUT)}[how]()
    await api.answer(client if crosses else await rig.post())
    first, second = await rig.ends(2)
    assert (second.status, second.detail) == (200, RESENT if crosses else None)
    assert (second.sent > first.sent, spent[1:]) == (crosses, spent[:1])


@pytest.mark.parametrize("with_the_response", [False, True])
async def test_connection_that_the_api_closes_is_closed_at_once(rig, api, with_the_response):
    end = await api.kept()
    if with_the_response:
        await rig.post()
        await end.message()
        end.send(OK)
    end.writer.close()
    await asyncio.wait_for(end.writer.wait_closed(), 20)  # It waits for the broker's end.


async def test_connection_that_a_router_has_forgotten_costs_no_request(rig, api):
    go_deaf(await api.kept(unacknowledged_time=0.1, crossing_time=0))
    await api.answer(await rig.post())
    assert (await rig.ends(2))[1].detail == RESENT


async def test_second_sending_goes_to_where_the_api_is_now(rig, api, lookups):
    lookups.answers["api.test"] = ["127.0.0.1"]
    await api.start(hosts={}, bounds={"crossing_time": 60})
    end = await api.answer(await rig.post())
    client = await rig.post()
    await end.head()
    end.reset()
    await api.answer(client)
    assert len(lookups.asked) == 2


@pytest.mark.parametrize(
    ("start", "crossing_time"), [("", 0), ("HTTP/1.1 2", 60), (INVALID, 60), (STREAM, 60)]
)
async def test_request_that_the_api_has_worked_on_is_not_sent_again(rig, api, start, crossing_time):
    end = await api.kept(crossing_time=crossing_time)
    client = await rig.post()
    await end.message()
    await asyncio.sleep(0.01)
    end.send(start)
    end.writer.close()
    assert not (await client.rest()).endswith(b"0\r\n\r\n")
    assert ((await rig.ends(2))[1].detail, api.server.connections) == (None, 1)


async def test_request_is_sent_again_only_once(rig, api):
    end = await api.kept(crossing_time=60)
    client = await rig.post()
    await end.head()
    end.reset()
    end = await api.server.arrivals.get()
    await end.head()
    end.reset()
    assert (await client.rest(), api.server.connections) == (b"", 2)


@pytest.mark.parametrize("unfinished", ["response", "request"])
async def test_connection_is_not_kept_with_half_a_message_on_it(rig, api, unfinished):
    end = await api.kept()
    client = await rig.post({"system": "x" * (20 << 20 if unfinished == "request" else 1)})
    await end.head()
    end.send(OK if unfinished == "request" else STREAM)
    await client.head()
    client.writer.close()
    await rig.ends(2)
    await api.answer(await rig.post())
    assert (api.server.connections, (await rig.ends(3))[2].detail) == (2, None)


@pytest.mark.parametrize(
    ("bounds", "left"), [({"idle_connections": 2}, 2), ({"idle_time": 0.05}, 0)]
)
async def test_idle_connections_are_bounded_in_number_and_age(rig, api, bounds, left):
    await api.start(bounds=bounds)
    for _ in range(4):
        await rig.post()
    ends = [await api.server.arrivals.get() for _ in range(4)]
    for end in ends:
        await end.message()
        end.send(OK)
    await rig.ends(4)
    await until(lambda: sum(not end.reader.at_eof() for end in ends) == left)


async def test_proxy_keeps_a_connection_for_one_client_and_repeats_only_what_reads(rig):
    web = await rig.server("manual")
    await rig.start(web.target, bounds={"crossing_time": 60})

    async def arrive(client, method, end=None):
        client.send(f"{method} http://{web.target}/ HTTP/1.1\r\nHost: {web.target}\r\n\r\n")
        end = end or await web.arrivals.get()
        assert (await end.head()).line == f"{method} / HTTP/1.1"
        return end

    async def answer(client, end):
        end.send(OK)
        assert (await client.message()).body == b"ok"

    client, other = await rig.open(), await rig.open()
    await answer(client, end := await arrive(client, "GET"))
    await answer(other, others := await arrive(other, "GET"))
    await answer(client, await arrive(client, "POST", end))
    other.writer.close()
    assert (await others.rest(), web.connections) == (b"", 2)

    (await arrive(client, "GET", end)).reset()
    await (end := await web.arrivals.get()).head()
    await answer(client, end)
    (await arrive(client, "POST", end)).reset()
    assert (await client.rest(), web.connections) == (b"", 3)
    assert [event.detail for event in await rig.ends(5)] == [None] * 3 + [RESENT, None]


@pytest.mark.parametrize("how", ["floor", "queued taint", "deny", "revoke"])
async def test_box_cannot_signal_by_which_kept_connections_it_lets_go(rig, how):
    web, queued = await rig.server("manual"), []
    rig.before_send = lambda: queued and queued.pop()()
    await rig.start(bounds={"head_time": 3600, "idle_time": 3600})
    rig.gateway.allow(host := rules(web.target))
    clients, ends = [await rig.open() for _ in range(3)], []
    for client in clients:
        client.send(f"GET http://{web.target}/ HTTP/1.1\r\nHost: {web.target}\r\n\r\n")
        ends.append(end := await web.arrivals.get())
        await end.head()
        end.send(OK)
        await client.message()
    await rig.ends(3)
    clients[0].writer.close()
    assert await ends[0].rest() == b""
    assert [end.reader.at_eof() for end in ends] == [True, False, False]

    floor = partial(rig.gateway.raise_floor, Verdict.DENY, "a secret was read")
    {
        "floor": floor,
        "queued taint": lambda: queued.append(floor),
        "deny": lambda: rig.gateway.deny(host),
        "revoke": lambda: rig.gateway.revoke([(Verdict.ALLOW, host[0])]),
    }[how]()
    clients[1].writer.close()
    assert await asyncio.wait_for(ends[2].rest(), 10) == b""
