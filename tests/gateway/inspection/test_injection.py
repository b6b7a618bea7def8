"""A placeholder becomes the secret on the way to its host alone, and never comes back."""

import asyncio
import base64
import gzip
import ssl
import zlib

import pytest
from cryptography import x509

from claude_box.policy.layout import Grant
from claude_box.policy.request_policy import Reply
from claude_box.policy.verdict import Decision, Verdict
from tests.support.gateway import rules, until
from tests.support.inspection import BEARER, OK, TOKEN, VALUE, injecting, inspected  # noqa: F401

BLANK = b"*" * len(VALUE)


@pytest.fixture
async def shop(inspected):  # noqa: F811
    await inspected.start("{}", f"api.test:{inspected.server.port}")
    return inspected


async def test_headers_get_the_value_and_nothing_else_does(shop, rig):
    login = base64.b64encode(f"ann:{TOKEN}".encode()).decode()
    headers = (
        f"X-Key: a {TOKEN}\r\nAuthorization: Basic {login}\r\nContent-Length: {len(TOKEN)}\r\n"
    )
    client, server, head = await shop.exchange(f"POST /pay?key={TOKEN}", headers)
    client.send(TOKEN)

    assert head.line == f"POST /pay?key={TOKEN} HTTP/1.1"
    assert head.headers["x-key"] == f"a {VALUE}"
    assert base64.b64decode(head.headers["authorization"][6:]) == f"ann:{VALUE}".encode()
    assert await server.read(len(TOKEN)) == TOKEN.encode()
    server.send(f"HTTP/1.1 204 {VALUE}\r\nSeen: {head.headers['authorization']}\r\n\r\n")
    answer = await client.head()
    assert answer.line.encode().endswith(BLANK)
    assert set(answer.headers["seen"][6:]) <= set("*=")
    [end] = await rig.ends()
    assert (end.method, end.path, end.status) == ("POST", "/pay", 204)
    assert end.detail == "TOKEN injected; a secret in the response was blanked"
    assert VALUE not in repr((rig.events, rig.inspection))


async def test_another_host_keeps_its_own_tls_and_gets_the_placeholder(shop, rig, company_ca):
    real = ssl.create_default_context(cafile=company_ca.file)
    client = await rig.secure(f"api.test:{shop.server.port}", context=real)
    await shop.send(headers=BEARER, client=client)
    assert (await (await shop.arrival()).head()).headers["authorization"] == f"Bearer {TOKEN}"


async def test_host_header_and_server_name_must_agree(shop, rig):
    other = f"api.test:{shop.server.port}"
    for target, host in (("/", other), ("/", "shop.test:1"), (f"https://{other}/", shop.target)):
        client = await rig.secure(shop.target)
        client.send(f"GET {target} HTTP/1.1\r\nHost: {host}\r\n{BEARER}\r\n")
        assert (await client.message()).status == 403
    assert shop.server.connections == 0
    for target, name in ((shop.target, "api.test"), (other, "shop.test")):
        with pytest.raises(OSError):
            await rig.secure(target, name)
    assert [rule for verdict, rule in rig.verdicts if verdict == "deny"] == [
        *["host-header"] * 3,
        *["sni"] * 2,
    ]
    assert await shop.status("TRACE /", BEARER) == 405
    assert await shop.status("GET /", BEARER) == 200


async def test_clear_text_gets_the_value_only_on_a_named_port_without_tls(rig):
    named, unnamed, secure = [await rig.server("manual") for _ in range(3)]
    ports = (named, unnamed, secure)
    await rig.start(*(s.target for s in ports), grants=injecting(named.target, secure.target))
    greetings = {named: b"HTTP/1.1 400 Bad Request\r\n\r\n", secure: b"\x16\x03\x03"}
    for server, expected in zip(ports, (VALUE, TOKEN, TOKEN), strict=True):
        url = f"http://{server.target}/"
        await rig.request(f"GET {url} HTTP/1.1\r\nHost: {server.target}\r\n{BEARER}\r\n")
        if server in greetings:
            (await server.arrivals.get()).send(greetings[server])
        head = await (await server.arrivals.get()).head()
        assert head.headers["authorization"] == f"Bearer {expected}"
    await rig.tunnel(named.target, f"GET / HTTP/1.1\r\nHost: shop.test\r\n{BEARER}\r\n".encode())
    assert VALUE in (await (await named.arrivals.get()).head()).headers["authorization"]


async def test_server_with_an_untrusted_certificate_gets_nothing(rig, company_ca):
    server = await rig.server("web", tls=company_ca.server)
    await rig.start(server.target, grants=injecting(server.target))
    client = await rig.secure(server.target)
    client.send(f"GET / HTTP/1.1\r\nHost: {server.target}\r\n{BEARER}\r\n")
    answer = await client.message()
    assert answer.status == 502 and b"certificate is not trusted" in answer.body
    assert server.requests == []


def _raw_deflate(data):
    return zlib.compress(data, wbits=-15)


@pytest.mark.parametrize(
    ("coding", "pack", "unpack"),
    [
        ("identity", bytes, bytes),
        ("gzip", lambda data: gzip.compress(data[:9]) + gzip.compress(data[9:]), gzip.decompress),
        ("deflate", zlib.compress, zlib.decompress),
        ("deflate", _raw_deflate, zlib.decompress),
    ],
)
async def test_echo_is_blanked_however_it_is_cut_or_packed(shop, coding, pack, unpack):
    client, server, head = await shop.exchange(headers="Accept-Encoding: br\r\n")
    assert head.headers["accept-encoding"] == "identity"
    body = pack(f"key={VALUE};".encode())
    server.send(f"HTTP/1.1 200 OK\r\nContent-Encoding: {coding}\r\n")
    server.send(f"Content-Length: {len(body)}\r\n\r\n")
    for byte in body:
        server.send(bytes([byte]))
        await asyncio.sleep(0.001)
    assert unpack((await client.message()).body) == b"key=" + BLANK + b";"


async def test_response_that_cannot_be_searched_is_withheld(shop, rig):
    client, server, _ = await shop.exchange()
    server.send("HTTP/1.1 200 OK\r\nContent-Encoding: br\r\nContent-Length: 1\r\n\r\nx")
    assert (await client.message()).status == 502
    assert "could not be searched" in (await rig.ends())[0].reason


async def test_connections_are_kept_and_both_bodies_stream(shop, rig):
    client, server, _ = await shop.exchange("PUT /", "Transfer-Encoding: chunked\r\n")
    client.send("3\r\none\r\n")
    assert await server.chunk() == b"one"
    large = bytes(8 << 20)
    client.send(b"%x\r\n%s\r\n0\r\n\r\n" % (len(large), large))
    received = 0
    while piece := await server.chunk():
        received += len(piece)
    assert received == len(large)
    server.send("HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n5\r\nfirst\r\n")
    await client.head()
    assert await client.chunk() == b"first"
    server.send("0\r\n\r\n")
    assert await client.chunk() == b""

    await shop.send("GET /again", BEARER, client)
    assert VALUE in (await server.head()).headers["authorization"]
    server.send(OK)
    assert (await client.message()).body == b"ok"
    assert shop.server.connections == 1

    server.writer.close()  # As a server does with an idle connection.
    await rig.ends(2)
    await shop.send("GET /anew", client=client)
    assert (await (await shop.arrival()).head()).line == "GET /anew HTTP/1.1"


async def test_websocket_works_and_its_messages_are_blanked(shop, rig):
    upgrade = "Connection: Upgrade\r\nUpgrade: websocket\r\n"
    offer = "Sec-WebSocket-Extensions: permessage-deflate\r\n"
    client, server, head = await shop.exchange(headers=BEARER + upgrade + offer)
    assert VALUE in head.headers["authorization"]
    assert "sec-websocket-extensions" not in head.headers

    def frames(text):
        return b"\x01\x05%s\x89\x00\x80%c%s" % (text[:5], len(text) - 5, text[5:])

    server.send(f"HTTP/1.1 101 OK\r\n{upgrade}\r\n".encode() + frames(VALUE.encode()))
    assert (await client.head()).status == 101
    assert await client.read(len(frames(BLANK))) == frames(BLANK)
    client.send(b"\x81\x80mask")
    assert await server.read(6) == b"\x81\x80mask"

    rig.before_send = lambda: rig.gateway.raise_floor(Verdict.DENY, "a secret was read")
    client.send(b"\x81\x80more")
    assert await server.rest() == b""


async def test_floor_closes_a_connection_that_is_open(shop, rig):
    client, server, _ = await shop.exchange()
    server.send(OK)
    await client.message()
    await rig.ends()
    rig.gateway.raise_floor(Verdict.DENY, "a secret was read")
    assert (await (await shop.send(client=client)).message()).status == 403
    assert await server.rest() == b""
    assert (await rig.connect(shop.target)).status == 403
    assert rig.verdicts[1:] == [("deny", "taint-floor")] * 2


async def test_client_that_cannot_be_served_gets_a_logged_reason(shop, rig, company_ca):
    only_h2 = rig.trusting()
    only_h2.set_alpn_protocols(["h2"])

    async def last_rule(count):
        await until(lambda: len(rig.verdicts) == count)
        return rig.verdicts[-1][1]

    with pytest.raises(ssl.SSLCertVerificationError):
        await rig.secure(shop.target, context=ssl.create_default_context(cafile=company_ca.file))
    assert await last_rule(1) == "certificate-refused"
    (await rig.secure(shop.target)).writer.close()
    assert await last_rule(2) == "certificate-refused"
    with pytest.raises(OSError):
        await rig.secure(shop.target, context=only_h2)
    assert await last_rule(3) == "needs-http2"
    (await rig.secure(shop.target)).send("PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n")
    assert await last_rule(4) == "needs-http2"
    await rig.tunnel(shop.target, b"SSH-2.0-x\r\n")
    assert await last_rule(5) == "not-http"


async def test_authority_vouches_only_for_the_inspected_hosts(shop, rig):
    authority = rig.inspection.authority
    constraints = x509.load_pem_x509_certificate(authority.pem).extensions
    assert constraints.get_extension_for_class(x509.NameConstraints).critical
    for name, is_trusted in (("shop.test", True), ("api.test", False), ("127.0.0.1", False)):
        server = await rig.server(tls=authority.server_context(name))
        opening = asyncio.open_connection(
            "127.0.0.1", server.port, ssl=rig.trusting(), server_hostname=name
        )
        if is_trusted:
            (await opening)[1].close()
        else:
            with pytest.raises(ssl.SSLCertVerificationError, match="permitted subtree"):
                await opening


async def test_policy_reads_the_body_and_refuses_or_adds_a_login(inspected, rig):  # noqa: F811
    class Policy:
        hosts = rules(inspected.target)

        async def judge(self, request):
            if await request.body_start(3) == (b"bad", False):
                return Reply(Decision(Verdict.DENY, "policy", "no"), 200, body=b"refused")
            request.set_header(b"Authorization", TOKEN.encode())
            return None

    grants = [*injecting(inspected.target), Grant("policy", policies=(Policy(),))]
    await inspected.start("{}", grants=grants)
    headers = "Authorization: mine\r\nContent-Length: 5\r\nExpect: 100-continue\r\n"
    client = None
    for body in ("bad..", "good."):
        client = await inspected.send("POST /", headers, client)
        assert (await client.head()).status == 100
        client.send(body)
        if body == "bad..":
            assert (await client.message()).body == b"refused"
    seen = await (await inspected.arrival()).message()
    assert (seen.headers["authorization"], seen.body) == (VALUE, b"good.")
    assert rig.verdicts == [("deny", "policy"), ("allow", "allowlist")]
