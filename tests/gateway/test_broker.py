import gzip
import json
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from claude_box.errors import BoxError
from claude_box.gateway.http.redaction import Redaction
from claude_box.policy.plan import BROKER_PORT
from claude_box.policy.profile import NetworkMode
from tests.support.gateway import REAL_KEY, rules, upstream
from tests.support.squid import free_port

SEARCH = {"tools": [{"type": "web_search_20250305", "name": "web_search"}]}
MCP = {"mcp_servers": [{"url": "https://other.test/"}]}
STREAM = "HTTP/1.1 200 OK\r\nContent-Type: text/event-stream\r\nTransfer-Encoding: chunked\r\n\r\n"


async def start(rig, kind="web", path="", web_search=True, **options):
    api = await rig.server(kind)
    url = f"http://127.0.0.1:{api.port}{path}"
    await rig.start(upstream=upstream(url, web_search, refused_hint="Log in again."), **options)
    return api


async def begin(rig):
    """The box's and the API's ends of one model request."""
    api = await start(rig, "manual")
    client, server = await rig.post(), await api.arrivals.get()
    await server.message()
    return client, server


async def test_real_credential_replaces_whatever_the_box_supplies(rig):
    api = await start(rig, path="/prefix/")
    supplied = ["x-api-key", "Authorization", "Cookie", "api-key", "anthropic-api-key"]
    headers = "".join(f"{name}: from-the-box\r\n" for name in [*supplied, "X-Original-Url"])
    headers += "anthropic-beta: one\r\n"
    reply = await rig.model({"model": "m"}, line="POST /v1/messages?beta=true", headers=headers)
    [seen] = api.requests
    assert (reply.body, seen.line) == (b"hello", "POST /prefix/v1/messages?beta=true HTTP/1.1")
    assert (seen.headers["x-api-key"], seen.headers["anthropic-beta"]) == (REAL_KEY, "one")
    assert (seen.headers["host"], seen.body) == (f"127.0.0.1:{api.port}", b'{"model": "m"}')
    assert "from-the-box" not in repr(seen)
    await rig.ends()
    assert rig.verdicts == [("allow", "model-api")]
    assert REAL_KEY not in repr(rig.events)


@pytest.mark.parametrize(
    "line",
    [
        "POST /v1/files",
        "POST /v1/messages/batches",
        "POST /api/oauth/claude_cli/create_api_key",
        "POST /v1/messages/../files",
        "GET /v1/models/..",
        "GET /v1/models/%2e%2e%2ffiles",
        "DELETE /v1/models/m",
        "POST /v1/messages?api_base=http://other.test",
        "POST http://other.test/v1/messages",
        "CONNECT other.test:443",
    ],
)
async def test_credential_is_for_the_model_endpoints_only(rig, line):
    api = await start(rig)
    assert (await rig.model(line=line)).status == 403
    assert (rig.verdicts, api.connections) == ([("deny", "api-endpoint")], 0)
    assert (await rig.model(line="POST /v1/messages/count_tokens")).status == 200
    assert (await rig.model(b"", line="GET /v1/models?limit=5")).status == 200


@pytest.mark.parametrize("mode", [NetworkMode.ALLOWLIST, NetworkMode.ASK, NetworkMode.UNRESTRICTED])
async def test_server_may_be_asked_to_reach_out_only_when_unrestricted(rig, mode):
    api = await start(rig, mode=mode)
    reply = await rig.model(MCP)
    if mode is NetworkMode.UNRESTRICTED:
        assert reply.status == 200
    else:
        assert "call an MCP server" in json.loads(reply.body)["error"]["message"]
        assert (rig.verdicts, api.connections) == ([("deny", "server-tool")], 0)


@pytest.mark.parametrize(("web_search", "verdict"), [(True, "allow"), (False, "deny")])
async def test_web_search_is_logged_and_can_be_off(rig, web_search, verdict):
    api = await start(rig, web_search=web_search)
    await rig.model(SEARCH)
    assert (rig.verdicts, api.connections) == ([(verdict, "web-search")], int(web_search))


async def test_body_that_cannot_be_checked_is_refused(rig):
    api = await start(rig)
    await rig.model(gzip.compress(json.dumps(MCP).encode()), headers="Content-Encoding: gzip\r\n")
    await rig.model(b'{"mcp_servers": [1], "mcp_servers": []}')
    assert (rig.verdicts, api.connections) == ([("deny", "malformed")] * 2, 0)


async def test_size_of_one_request_and_of_all_at_once_is_bounded(rig):
    await start(rig, bounds={"model_request_size": 1000, "model_requests_size": 1500})
    assert (await rig.model({"system": "x" * 1000})).status == 413
    head = "POST /v1/messages HTTP/1.1\r\nHost: a\r\nExpect: 100-continue\r\nContent-Length: 902"
    slow = await rig.request(head + "\r\n\r\n" + " " * 900, BROKER_PORT)
    await slow.head()
    assert (await rig.model({"system": "x" * 900})).status == 503
    slow.send("{}")
    assert (await slow.message()).status == 200
    await rig.ends()
    assert (await rig.model({"system": "x" * 900})).status == 200


async def test_stalled_request_is_dropped(rig):
    api = await start(rig, bounds={"body_pause": 0.05})
    head = "POST /v1/messages HTTP/1.1\r\nHost: a\r\nContent-Length: 9\r\n\r\n"
    assert (await (await rig.request(head + "{", BROKER_PORT)).message()).status == 408
    assert (rig.verdicts, api.connections) == ([("deny", "malformed")], 0)


async def test_deny_rule_holds_for_the_broker_too(rig):
    api = await start(rig)
    assert (await rig.model()).status == 200
    rig.gateway.deny(rules(f"127.0.0.1:{api.port}"))
    await rig.model()
    assert (rig.verdicts[-1], api.connections) == (("deny", "user-deny"), 1)


async def test_events_stream_as_they_come_and_a_reset_arrives_as_one(rig):
    client, server = await begin(rig)
    server.send(STREAM)
    assert (await client.head()).headers["content-type"] == "text/event-stream"
    for event in (b"event: ping\n\n", b'event: error\ndata: {"type":"overloaded_error"}\n\n'):
        server.send(b"%x\r\n%s\r\n" % (len(event), event))
        assert await client.chunk() == event
    server.reset()
    with pytest.raises(ConnectionResetError):
        await client.chunk()


async def test_reset_before_any_answer_arrives_as_one(rig):
    client, server = await begin(rig)
    server.reset()
    with pytest.raises(ConnectionResetError):
        await client.head()


@pytest.mark.parametrize("status", [429, 529])
async def test_apis_errors_arrive_unchanged(rig, status):
    client, server = await begin(rig)
    server.send(f"HTTP/1.1 {status} Busy\r\nRetry-After: 7\r\nContent-Length: 4\r\n\r\nbusy")
    reply = await client.message()
    assert (reply.status, reply.body) == (status, b"busy")
    assert reply.headers == {"retry-after": "7", "content-length": "4"}


async def test_client_that_gives_up_on_a_stalled_api_closes_the_request(rig):
    client, server = await begin(rig)
    server.send(STREAM)
    await client.head()
    client.writer.close()
    assert await server.rest() == b""
    assert (await rig.ends())[0].status == 200


async def test_credential_that_an_error_quotes_is_blanked_and_the_user_is_told(rig):
    client, server = await begin(rig)
    text = f"bad key {REAL_KEY}!"
    server.send(
        f"HTTP/1.1 401 No\r\nX-Key: {REAL_KEY}\r\nContent-Length: {len(text)}\r\n\r\n{text}"
    )
    reply = await client.message()
    assert reply.body.decode() == f"bad key {'*' * len(REAL_KEY)}!"
    assert REAL_KEY not in repr(reply)
    await rig.ends()
    assert "Log in again." in rig.of_kind("alert")[0].reason


@given(st.lists(st.sampled_from([b"secret-secret", b"secret-", b"s", b" "])), st.integers(1, 30))
def test_credential_is_blanked_wherever_the_stream_is_cut(parts, size):
    data, redaction = b"".join(parts), Redaction(b"secret-secret")
    pieces = [redaction.feed(data[start : start + size]) for start in range(0, len(data), size)]
    blanked = re.sub(rb"secret(-secret)+", lambda overlapping: b"*" * len(overlapping[0]), data)
    assert b"".join(pieces) + redaction.finish() == blanked


async def test_api_out_of_reach_gives_a_message_and_no_silent_retries(rig):
    port = free_port()
    await rig.start(upstream=upstream(f"http://127.0.0.1:{port}"))
    expected = f"cannot reach the model API at 127.0.0.1:{port}"
    assert expected in await rig.gateway.check_upstream()
    for _ in range(2):
        reply = await rig.model()
        assert (reply.status, reply.headers["x-should-retry"]) == (502, "false")
    assert expected in reply.body.decode()
    assert [alert.rule for alert in rig.of_kind("alert")] == ["api-unreachable"]
    await rig.server("web", port=port)
    assert await rig.gateway.check_upstream() is None
    assert (await rig.model()).status == 200


@pytest.mark.parametrize("trusted", [True, False])
async def test_credential_goes_only_to_a_server_with_a_trusted_certificate(
    rig, company_ca, trusted
):
    api = await rig.server("web", tls=company_ca.server)
    ca_file = company_ca.file if trusted else None
    await rig.start(upstream=upstream(f"https://api.test:{api.port}"), ca_file=ca_file)
    reply = await rig.model({"system": "x" * 3_000_000})
    assert [len(seen.body) > 3_000_000 for seen in api.requests] == [True] * trusted
    assert reply.body == b"hello" if trusted else b"network.ca_file" in reply.body


@pytest.mark.parametrize("value", [BoxError("the login has expired"), "two\nlines-of-a-key"])
async def test_unusable_credential_is_explained_and_not_shown(rig, value):
    async def credential():
        if isinstance(value, BoxError):
            raise value
        return "x-api-key", value

    api = await rig.server("web")
    await rig.start(upstream=upstream(f"http://api.test:{api.port}", credential=credential))
    reply = await rig.model()
    assert (reply.status, api.requests) == (401, [])
    assert [alert.rule for alert in rig.of_kind("alert")] == ["credential-refused"]
    assert "lines-of-a-key" not in repr((reply, rig.events))


@pytest.mark.parametrize("url", ["api.test", "ftp://api.test", "http://u:p@a.test", "http://a/?x"])
async def test_unusable_base_url_is_an_error_at_launch(rig, url):
    with pytest.raises(BoxError, match="ANTHROPIC_BASE_URL"):
        await rig.start(upstream=upstream(url))
