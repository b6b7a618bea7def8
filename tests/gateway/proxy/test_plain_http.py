import pytest

from claude_box.policy.verdict import Verdict
from tests.support.gateway import rules, until
from tests.support.quick import sized


def get(target, headers="", path="/"):
    return f"GET http://{target}{path} HTTP/1.1\r\nHost: {target}\r\n{headers}\r\n"


def post(target, headers):
    return get(target, headers).replace("GET", "POST")


@pytest.fixture
async def web(rig):
    server = await rig.server("web")
    await rig.start(server.target)
    return server


@pytest.fixture
async def manual(rig):
    server = await rig.server("manual")
    await rig.start(server.target, bounds={"body_pause": 1})
    return server


async def test_request_is_sent_on_without_this_hops_headers_and_logged_without_its_path(rig, web):
    headers = "Proxy-Authorization: Basic eA==\r\nConnection: x-hop\r\nX-Hop: 1\r\nX-Kept: 1\r\n"
    client = await rig.request(get(web.target, headers, "/private?token=1"))
    assert (await client.message()).body == b"hello"
    [seen] = web.requests
    assert seen.line == "GET /private?token=1 HTTP/1.1"
    assert seen.headers == {"host": web.target, "x-kept": "1"}
    [end] = await rig.ends()
    assert (end.via, end.method, end.status) == ("http", "GET", 200)
    assert "private" not in repr(rig.events)


async def test_host_header_cannot_name_another_site_than_the_url(rig, web):
    client = await rig.request(f"GET http://{web.target}/ HTTP/1.1\r\nHost: other.test\r\n\r\n")
    await client.message()
    assert web.requests[0].headers["host"] == web.target


async def test_each_request_on_a_kept_connection_is_judged_afresh(rig, web):
    client = await rig.request(get(web.target) * 2 + get(f"other.test:{web.port}"))
    assert [(await client.message()).status for _ in range(3)] == [200, 200, 403]
    assert len(web.requests) == 2


async def test_pipelined_requests_wait_in_the_kernel_and_not_in_the_gateway(rig, web):
    request = get(web.target)
    client = await rig.request(request * 600_000)
    for _ in range(sized(600)):
        await client.message()
    assert client.writer.transport.get_write_buffer_size() > len(request) * 100_000
    client.reset()


async def test_request_cannot_be_smuggled_behind_two_framings(rig, web):
    headers = "Content-Length: 3\r\nTransfer-Encoding: chunked\r\nConnection: transfer-encoding\r\n"
    client = await rig.request(post(web.target, headers) + "5\r\nwhole\r\n0\r\n\r\n")
    await client.message()
    assert web.requests[0].body == b"whole"
    assert "content-length" not in web.requests[0].headers


async def test_refusal_is_readable_behind_a_large_upload(rig, web):
    client = await rig.request(post("other.test", "Content-Length: 3000000\r\n") + "x" * 3_000_000)
    assert b"policy refused other.test:80" in (await client.message()).body


async def test_bodies_stream_in_both_directions(rig, manual):
    headers = "Transfer-Encoding: chunked\r\nExpect: 100-continue\r\n"
    client = await rig.request(post(manual.target, headers))
    server = await manual.arrivals.get()
    await server.head()
    server.send("HTTP/1.1 100 Continue\r\n\r\n")
    assert (await client.head()).status == 100
    client.send("2\r\nup\r\n")
    assert await server.chunk() == b"up"
    server.send("HTTP/1.1 200 OK\r\n\r\ndown")
    await client.head()
    assert await client.chunk() == b"down"
    server.writer.close()
    assert await client.chunk() == b""


async def test_client_that_half_closes_gets_its_answer(rig, manual):
    client = await rig.request(f"GET http://{manual.target}/ HTTP/1.0\r\n\r\n")
    client.writer.write_eof()
    server = await manual.arrivals.get()
    await server.reader.read()
    server.send("HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n4\r\nlate\r\n0\r\n\r\n")
    assert (await client.reader.read()).endswith(b"\r\n\r\nlate")


async def test_half_close_waits_for_taint_that_is_still_queued(rig):
    web, queued = await rig.server("manual"), []
    rig.before_send = lambda: queued and queued.pop()()
    await rig.start()
    rig.gateway.allow(rules(web.target))
    client = await rig.request(f"GET http://{web.target}/ HTTP/1.0\r\n\r\n")
    server = await web.arrivals.get()
    await server.head()
    queued.append(lambda: rig.gateway.raise_floor(Verdict.DENY, "a secret was read"))
    client.writer.write_eof()
    with pytest.raises(ConnectionResetError):
        await server.reader.read()


async def test_truncated_response_does_not_look_whole(rig, manual):
    client = await rig.request(get(manual.target))
    server = await manual.arrivals.get()
    await server.head()
    server.send("HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n4\r\npart\r\n")
    await client.head()
    assert await client.chunk() == b"part"
    server.writer.close()
    with pytest.raises(ConnectionResetError):
        await client.chunk()


async def test_stalled_upload_is_dropped(rig, manual):
    client = await rig.request(post(manual.target, "Content-Length: 9\r\n") + "part")
    assert (await client.message()).status == 408
    assert "stalled" in (await rig.ends())[0].reason


async def test_websocket_becomes_a_tunnel(rig, manual):
    client = await rig.request(get(manual.target, "Connection: Upgrade\r\nUpgrade: websocket\r\n"))
    server = await manual.arrivals.get()
    assert (await server.head()).headers["upgrade"] == "websocket"
    server.send("HTTP/1.1 101 OK\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n\r\nfirst")
    assert (await client.head()).headers["upgrade"] == "websocket"
    assert await client.read(5) == b"first"
    client.send("frame")
    assert await server.read(5) == b"frame"


async def test_no_other_upgrade_is_offered_to_the_server(rig, web):
    await rig.request(get(web.target, "Connection: Upgrade\r\nUpgrade: h2c\r\n"))
    [seen] = await until(lambda: web.requests)
    assert "upgrade" not in seen.headers


async def test_https_url_is_fetched_with_its_certificate_checked(rig, company_ca):
    server = await rig.server("web", tls=company_ca.server)
    await rig.start(f"*.test:{server.port}", ca_file=company_ca.file)
    good = await rig.request(get(server.target).replace("http:", "https:"))
    assert (await good.message()).body == b"hello"
    bad = await rig.request(get(f"other.test:{server.port}").replace("http:", "https:"))
    assert b"certificate is not trusted" in (await bad.message()).body
