"""What the gateway lets out once a session is tainted."""

import asyncio
import contextlib
import ctypes
import json
import mmap
import os
import socket

import pytest

from claude_box.errors import BoxError
from claude_box.policy.plan import BROKER_PORT, PROXY_PORT
from claude_box.policy.profile import NetworkMode
from claude_box.policy.verdict import Answer, Verdict
from tests.support.gateway import client_hello, rules, until, upstream

REASON = "a secret was read (/workspace/.env)"
SEARCH = {"tools": [{"type": "web_search_20250305", "name": "web_search"}]}
FETCH = {"tools": [{"type": "web_fetch_20250910", "name": "web_fetch"}]}


def read_secret(rig):
    """As in a session, the gateway learns of it only when it next asks."""
    rig.before_send = lambda: rig.gateway.raise_floor(Verdict.DENY, REASON)


async def test_deny_floor_cuts_and_refuses_all_but_the_model_api(rig):
    server, api = await rig.server(), await rig.server("web")
    direct = f"other.test:{server.port}"
    await rig.start(
        mode=NetworkMode.UNRESTRICTED,
        host_ports=(server.port,),
        direct=[direct],
        upstream=upstream(f"http://api.test:{api.port}"),
    )
    ends = [await rig.tunnel(server.target), await rig.open(server.port), await rig.tunnel(direct)]
    assert [await end.echoes() for end in ends] == [True, True, True]
    rig.gateway.raise_floor(Verdict.DENY, REASON)
    assert [await end.echoes() for end in ends] == [False, False, True]
    assert REASON in (await rig.connect(server.target)).body.decode()
    assert not await (await rig.open(server.port)).echoes()
    assert (await rig.connect(direct)).status == (await rig.model()).status == 200


async def test_direct_tunnel_that_names_another_server_is_cut_too(rig):
    server = await rig.server()
    await rig.start(server.target, direct=[f"api.test:{server.port}"])
    tunnel = await rig.tunnel(f"api.test:{server.port}")
    assert await tunnel.echoes(client_hello("shop.test"))
    rig.gateway.raise_floor(Verdict.DENY, REASON)
    assert not await tunnel.echoes()


async def test_only_a_later_allow_lets_a_host_through_and_that_is_logged(rig):
    server = await rig.server()
    await rig.start()
    rig.gateway.allow(rules(server.target, f"other.test:{server.port}"))
    rig.gateway.allow(rules(server.target), once=True)
    rig.gateway.raise_floor(Verdict.DENY, REASON)
    assert (await rig.connect(server.target)).status == 403
    rig.log_is_full = True
    with pytest.raises(BoxError):
        rig.gateway.allow(rules(f"other.test:{server.port}"))
    rig.log_is_full = False
    rig.gateway.allow(rules(server.target))
    assert (await rig.connect(server.target)).status == 200
    assert (await rig.connect(f"other.test:{server.port}")).status == 403
    [alert] = rig.of_kind("alert")
    assert alert.rule == "floor-lifted" and server.target in alert.reason


async def test_another_secret_closes_what_the_user_had_let_through(rig):
    server = await rig.server()
    await rig.start()
    rig.gateway.raise_floor(Verdict.DENY, REASON)
    rig.gateway.allow(rules(server.target))
    tunnel = await rig.tunnel(server.target)
    rig.gateway.raise_floor(Verdict.DENY, REASON)
    assert await tunnel.echoes()
    rig.gateway.raise_floor(Verdict.DENY, "a secret was read (/workspace/key.pem)")
    assert not await tunnel.echoes()
    assert (await rig.connect(server.target)).status == 403


async def test_ask_floor_cuts_and_then_lets_the_user_decide_per_host(rig):
    server = await rig.server()
    await rig.start(server.target, host_ports=(server.port,))
    tunnel = await rig.tunnel(server.target)
    rig.gateway.raise_floor(Verdict.ASK, REASON)
    assert not await tunnel.echoes()
    assert (await rig.connect(f"other.test:{server.port}")).status == 403
    client, forwarded = await rig.ask(server.target), await rig.open(server.port)
    await until(lambda: len(rig.questions) == 2)
    assert {(q.host, q.reason) for q in rig.questions} == {
        ("shop.test", REASON),
        ("localhost", REASON),
    }
    for question in rig.questions:
        rig.gateway.answer(question.connection, Answer.ONCE)
    assert (await client.head()).status == 200
    assert await forwarded.echoes()
    assert [alert.rule for alert in rig.of_kind("alert")] == ["floor-lifted"] * 2


async def test_answer_to_a_question_from_before_the_floor_does_not_pass_it(rig):
    server = await rig.server()
    await rig.start(mode=NetworkMode.ASK)
    client = await rig.ask(server.target)
    [question] = await until(lambda: rig.questions)
    rig.gateway.answer(question.connection, Answer.SESSION)
    rig.gateway.raise_floor(Verdict.DENY, REASON)
    assert ((await client.head()).status, server.connections) == (403, 0)


@pytest.mark.parametrize("way", ["first-bytes", "later-bytes", "host-port", "http-body"])
async def test_nothing_sent_after_the_read_leaves_by_an_open_connection(rig, way):
    server = await rig.server("manual")
    await rig.start(server.target, host_ports=(server.port,))
    if way == "http-body":
        head = f"POST http://{server.target}/ HTTP/1.1\r\nHost: a\r\nContent-Length: 99\r\n\r\n"
        client = await rig.request(head)
    else:
        client = await (rig.open(server.port) if way == "host-port" else rig.tunnel(server.target))
    far = await server.arrivals.get()
    if way != "first-bytes":
        client.send("public")
        await far.reader.readuntil(b"public")
    read_secret(rig)
    client.send("secret")
    assert await far.rest() == b""
    assert (await rig.ends())[0].rule == "taint-floor"


async def test_name_chosen_after_the_read_is_not_looked_up(rig, lookups):
    await rig.start("*.leak.test")
    await rig.connect("public.leak.test:443")
    client = await rig.open()
    read_secret(rig)
    client.send("CONNECT secret.leak.test:443 HTTP/1.1\r\n\r\n")
    assert (await client.head()).status == 403
    assert lookups.asked == ["public.leak.test"]


async def test_page_that_is_rewritten_after_it_was_cleared_leaves_as_it_was(rig):
    """`vmsplice` sends a page by reference. It must be copied before it is cleared to leave."""
    loop = asyncio.get_running_loop()
    with contextlib.ExitStack() as stack:
        listener = stack.enter_context(socket.create_server(("127.0.0.1", 0)))
        target = f"shop.test:{listener.getsockname()[1]}"
        await rig.start(target)
        box = stack.enter_context(socket.create_connection(rig.listeners[PROXY_PORT].getsockname()))
        box.sendall(f"CONNECT {target} HTTP/1.1\r\n\r\nfirst".encode())
        listener.setblocking(False)
        far = stack.enter_context((await loop.sock_accept(listener))[0])
        assert await loop.sock_recv(far, 5) == b"first"

        page = mmap.mmap(-1, 4096)
        page[:6] = b"public"
        piece = (ctypes.c_size_t * 2)(ctypes.addressof(ctypes.c_char.from_buffer(page)), 6)
        out_of, into = os.pipe()
        stack.callback(os.close, out_of)
        stack.callback(os.close, into)
        assert ctypes.CDLL(None).vmsplice(into, piece, 1, 0) == 6
        os.splice(out_of, box.fileno(), 6)
        cleared = asyncio.Event()
        rig.before_send = cleared.set
        await cleared.wait()
        page[:6] = b"secret"
        assert await loop.sock_recv(far, 6) == b"public"


@pytest.mark.parametrize("floor", [Verdict.ASK, Verdict.DENY])
@pytest.mark.parametrize("request_body", [SEARCH, FETCH], ids=["search", "fetch"])
async def test_floor_stops_server_side_web_tools(rig, floor, request_body):
    api = await rig.server("web")
    await rig.start(mode=NetworkMode.UNRESTRICTED, upstream=upstream(f"http://api.test:{api.port}"))
    assert (await rig.model(request_body)).status == 200
    rig.gateway.raise_floor(floor, REASON)
    assert REASON in (await rig.model(request_body)).body.decode()
    assert len(api.requests) == 1
    assert (await rig.model()).status == 200


async def test_model_request_begun_before_the_read_is_judged_by_the_floor(rig):
    api = await rig.server("web")
    await rig.start(upstream=upstream(f"http://api.test:{api.port}"))
    body = json.dumps({**SEARCH, "system": "secret"})
    head = f"POST /v1/messages HTTP/1.1\r\nHost: a\r\nContent-Length: {len(body)}\r\n"
    client = await rig.request(head + "Expect: 100-continue\r\n\r\n" + body[:-9], BROKER_PORT)
    assert (await client.head()).status == 100
    read_secret(rig)
    client.send(body[-9:])
    await client.message()
    assert (rig.verdicts, api.connections) == ([("deny", "taint-floor")], 0)


async def test_floor_cuts_a_running_search_and_not_a_running_answer(rig):
    api = await rig.server("manual")
    await rig.start(upstream=upstream(f"http://api.test:{api.port}"))
    search, searching = await rig.post(SEARCH), await api.arrivals.get()
    answer, answering = await rig.post(), await api.arrivals.get()
    rig.gateway.raise_floor(Verdict.DENY, REASON)
    await searching.rest()
    answering.send("HTTP/1.1 200 OK\r\nContent-Length: 0\r\n\r\n")
    assert REASON in (await search.message()).body.decode()
    assert (await answer.message()).status == 200


async def test_removed_floor_opens_the_network_and_the_same_taint_closes_it_again(rig):
    server = await rig.server()
    await rig.start(server.target)
    statuses = []
    for _ in range(2):
        rig.gateway.raise_floor(Verdict.DENY, "a secret may have been read")
        statuses.append((await rig.connect(server.target)).status)
        rig.gateway.lower_floor(Verdict.ALLOW)
        statuses.append((await rig.connect(server.target)).status)
    assert statuses == [403, 200, 403, 200]


async def test_lowered_floor_releases_what_only_the_floor_was_holding(rig):
    server = await rig.server()
    await rig.start(server.target, mode=NetworkMode.ASK)
    rig.gateway.raise_floor(Verdict.DENY, "a secret may have been read")
    rig.gateway.lower_floor(Verdict.ASK, "untrusted input was read")
    listed = await rig.ask(server.target)
    await rig.ask(f"other.test:{server.port}")
    await until(lambda: len(rig.questions) == 2)
    assert rig.questions[0].reason == "untrusted input was read"
    rig.gateway.lower_floor(Verdict.ALLOW)
    assert (await listed.head()).status == 200
    assert [question.host for question in rig.questions] == ["other.test"]
