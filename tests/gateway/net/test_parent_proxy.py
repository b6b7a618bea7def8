"""Behind a company's proxy, which is a real Squid that wants a password."""

import base64

import pytest

from claude_box.errors import BoxError
from claude_box.gateway.net.parent_proxy import read_proxy_settings
from tests.support.gateway import REAL_KEY, until, upstream
from tests.support.squid import free_port


def get(target):
    return f"GET http://{target}/ HTTP/1.1\r\nHost: {target}\r\n\r\n"


async def test_allowed_traffic_and_the_broker_go_through_and_denied_traffic_does_not(
    rig, squid, company_ca, lookups
):
    web, api = await rig.server("web"), await rig.server("web", tls=company_ca.server)
    target = f"intranet.test:{web.port}"
    await rig.start(
        target,
        hosts={},
        environ={"HTTPS_PROXY": squid.url},
        upstream=upstream(f"https://api.test:{api.port}"),
        ca_file=company_ca.file,
    )
    assert (await rig.connect(web.target)).status == 403
    assert (await (await rig.request(get(web.target))).message()).status == 403
    tunnel = await rig.tunnel(target, b"GET / HTTP/1.0\r\n\r\n")
    assert (await tunnel.message()).body == b"hello"
    assert (await (await rig.request(get(target))).message()).body == b"hello"
    assert (await rig.model()).body == b"hello"
    assert api.requests[0].headers["x-api-key"] == REAL_KEY
    await until(lambda: len(squid.requests) >= 3)
    assert sorted(squid.requests) == [
        ("CONNECT", f"api.test:{api.port}"),
        ("CONNECT", target),
        ("GET", f"http://{target}/"),
    ]
    assert "proxy-authorization" not in repr(web.requests + api.requests)


async def test_no_proxy_hosts_are_dialled_directly(rig, squid):
    web = await rig.server("web")
    environ = {"https_proxy": squid.url, "no_proxy": "other.test"}
    await rig.start(f"*.test:{web.port}", environ=environ)
    for host in ("other.test", "shop.test"):
        await (await rig.request(get(f"{host}:{web.port}"))).message()
    assert ["via" in seen.headers for seen in web.requests] == [False, True]


async def test_name_that_leads_to_loopback_is_not_handed_to_the_proxy(rig, squid, lookups):
    server = await rig.server()
    target = f"intranet.test:{server.port}"
    await rig.start(target, environ={"HTTPS_PROXY": squid.url})
    assert await (await rig.tunnel(target)).echoes()
    lookups.answers["intranet.test"] = ["127.0.0.1"]
    assert (await rig.connect(target)).status == 403
    assert (rig.verdicts[-1], server.connections) == (("deny", "local-address"), 1)


async def test_wrong_password_is_explained(rig, squid):
    web = await rig.server("web")
    await rig.start(web.target, environ={"HTTPS_PROXY": squid.url.replace("made-up", "wrong")})
    for reply in (
        await rig.connect(web.target),
        await (await rig.request(get(web.target))).message(),
    ):
        assert b"407: check the user and password" in reply.body


async def test_proxys_error_page_does_not_bring_its_password_into_the_box(rig, squid):
    target = f"shop.test:{free_port()}"
    await rig.start(target, environ={"HTTPS_PROXY": squid.url})
    reply = await (await rig.request(get(target))).message()
    assert b"answered 503" in reply.body
    assert base64.b64encode(b"ann:p@ss-").decode() not in repr((reply, rig.events))


@pytest.mark.parametrize(
    ("entry", "host", "direct"),
    [
        ("*", "shop.test", True),
        ("a.test, Shop.Test", "shop.test", True),
        (".shop.test", "a.shop.test", True),
        ("*.shop.test", "a.shop.test", True),
        ("shop.test", "workshop.test", False),
        ("shop.test:443", "shop.test", True),
        ("shop.test:80", "shop.test", False),
        ("10.0.0.0/8", "10.1.2.3", True),
        ("10.0.0.0/8", "shop.test", False),
        ("::1", "::1", True),
        ("<local>,,", "shop.test", False),
    ],
)
def test_no_proxy_is_read_as_other_tools_read_it(entry, host, direct):
    company = read_proxy_settings({"HTTPS_PROXY": "proxy.test:3128", "NO_PROXY": entry})
    assert (company.proxy_for((host,), 443, plain_http=False) is None) == direct


@pytest.mark.parametrize("url", ["socks5://u:hunter2@p.test", "http://u:hunter2@p.test:x"])
def test_unusable_proxy_is_an_error_that_does_not_show_its_password(url):
    with pytest.raises(BoxError, match="HTTPS_PROXY") as error:
        read_proxy_settings({"HTTPS_PROXY": url})
    assert "hunter2" not in str(error.value)
