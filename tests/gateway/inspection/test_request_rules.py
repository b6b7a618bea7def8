"""Rules that name methods and paths, at the gateway."""

import asyncio
import shlex

import pytest

from claude_box.errors import UsageError
from claude_box.policy.profile import NetworkMode
from claude_box.policy.verdict import Answer, Verdict
from tests.support.gateway import rules, until
from tests.support.inspection import inspected as shop  # noqa: F401


async def test_requests_are_judged_and_logged_without_their_query(shop, rig):  # noqa: F811
    await shop.start("GET {}/api/*", deny=["{}/api/admin/*"], grants=())
    upgrade = "Connection: Upgrade\r\nUpgrade: websocket\r\n"
    for line, headers, status, rule in (
        ("GET /api/a?key=private", "", 200, "allowlist"),
        ("POST /api/a", "", 403, "not-allowed"),
        ("GET /api/../b", "", 403, "not-allowed"),
        ("GET /api/a", upgrade, 403, "not-allowed"),
        ("GET /api//%41dmin", "", 403, "denylist"),
        ("GET /api/%2e%2e/b", "", 403, "ambiguous-request"),
        ("GET /api/a", "X-HTTP-Method-Override: DELETE\r\n", 403, "ambiguous-request"),
        ("GET /api/a?_method=DELETE", "", 403, "ambiguous-request"),
    ):
        assert await shop.status(line, headers) == status
        event = rig.of_kind("egress")[-1]
        assert (event.rule, event.path) == (rule, line.split()[1].partition("?")[0])
    assert shop.server.connections == 1
    assert "private" not in repr(rig.events)


async def test_plain_http_is_judged_with_a_whole_url_and_in_a_tunnel(rig):
    web = await rig.server("web")
    await rig.start(f"GET {web.target}/a")
    for path, status in (("/a", 200), ("/b", 403)):
        rest = f"{path} HTTP/1.1\r\nHost: {web.target}\r\n\r\n"
        for client in (
            await rig.request(f"GET http://{web.target}{rest}"),
            await rig.tunnel(web.target, f"GET {rest}".encode()),
        ):
            assert (await client.message()).status == status


@pytest.mark.parametrize("by_rule", [False, True])
async def test_held_connection_can_be_allowed_for_reading_only(shop, rig, by_rule):  # noqa: F811
    await shop.start(grants=(), mode=NetworkMode.ASK)
    first = asyncio.ensure_future(shop.status("GET /"))
    [question] = await until(lambda: rig.questions)
    assert question.can_read and question.subject == shop.target
    if by_rule:  # As the monitor and the command line answer.
        rig.gateway.allow(rules(f"GET {shop.target}"))
    else:
        rig.gateway.answer(question.connection, Answer.READ)
    assert await first == 200
    assert await shop.status("POST /") == 403
    assert rig.verdicts[-1] == ("deny", "read-only")
    rig.gateway.allow(rules(shop.target))
    assert await shop.status("POST /") == 200


async def test_answer_to_a_held_request_covers_that_request_alone(shop, rig):  # noqa: F811
    await shop.start("GET {}", grants=(), mode=NetworkMode.ASK)
    for line, answer, status in (
        ("POST /a*", Answer.SESSION, 200),
        ("POST /ab", Answer.DENY, 403),
        ("PUT /c", Answer.ONCE, 200),
        ("PUT /c", Answer.DENY, 403),
    ):
        held = asyncio.ensure_future(shop.status(line))
        [question] = await until(lambda: rig.questions)
        assert question.subject == line.replace(" ", f" {shop.target}") and not question.can_read
        rig.gateway.answer(question.connection, answer)
        assert await held == status
    assert [await shop.status(line) for line in ("POST /a*", "GET /ab")] == [200, 200]


async def test_refusal_proposes_a_rule_for_that_request_alone(shop, rig):  # noqa: F811
    await shop.start("GET {}")
    refusal = await (await shop.send("POST /a';b*?c")).message()
    rule = shlex.split(refusal.body.decode().partition("allow SESSION")[2])
    rig.gateway.allow(rules(*rule))
    assert [await shop.status(line) for line in ("POST /a';b*", "POST /c")] == [200, 403]


async def test_narrow_rules_of_a_running_session(shop, rig):  # noqa: F811
    await shop.start("{}", grants=(), mode=NetworkMode.ASK)
    unread = await rig.tunnel(shop.target)
    rig.gateway.deny(rules(f"DELETE {shop.target}"))
    assert await unread.rest() == b""
    assert [await shop.status(line) for line in ("DELETE /", "GET /")] == [403, 200]

    rig.gateway.raise_floor(Verdict.DENY, "a secret was read")
    rig.gateway.allow(rules(f"GET {shop.target}/a"), once=True)
    assert [await shop.status(line) for line in ("POST /a", "GET /a")] == [403, 200]
    assert (await rig.connect(shop.target)).status == 403


async def test_session_with_no_authority_says_so(rig):
    await rig.start("shop.test")
    assert rig.inspection.authority is None
    for change in (rig.gateway.allow, rig.gateway.deny):
        with pytest.raises(UsageError, match="Start a session with that rule"):
            change(rules("POST shop.test"))
