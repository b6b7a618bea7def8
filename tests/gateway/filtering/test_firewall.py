"""Allow, deny and held connections in a running session."""

import pytest

from claude_box.errors import UsageError
from claude_box.policy.profile import NetworkMode
from claude_box.policy.verdict import Answer
from tests.support.gateway import client_hello, rules, until


@pytest.fixture
async def server(rig):
    return await rig.server()


async def held(rig, target):
    count = len(rig.questions)
    client = await rig.ask(target)
    await until(lambda: len(rig.questions) > count)
    return client


async def test_allow_and_deny_act_at_once_and_the_later_wins(rig, server):
    await rig.start()
    statuses = [(await rig.connect(server.target)).status]
    for change in (rig.gateway.allow, rig.gateway.deny, rig.gateway.allow):
        change(rules(server.target))
        statuses.append((await rig.connect(server.target)).status)
    assert statuses == [403, 200, 403, 200]


async def test_deny_cuts_open_tunnels_to_that_host_and_no_others(rig, server):
    await rig.start(f"*.test:{server.port}")
    cut, kept = await rig.tunnel(server.target), await rig.tunnel(f"other.test:{server.port}")
    assert await cut.echoes()
    rig.gateway.deny(rules("shop.test"))
    assert not await cut.echoes(b"late")
    assert await kept.echoes()
    assert b"late" not in server.received
    assert [(end.host, end.rule) for end in await rig.ends()] == [("shop.test", "user-deny")]


@pytest.mark.parametrize("rule", ["other.test", "127.0.0.1"])
async def test_deny_cuts_a_tunnel_by_its_server_name_or_its_address(rig, server, rule):
    await rig.start(f"*.test:{server.port}")
    tunnel = await rig.tunnel(server.target)
    assert await tunnel.echoes(client_hello("other.test"))
    rig.gateway.deny(rules(rule))
    assert not await tunnel.echoes()


async def test_allow_cannot_undo_a_deny_rule_of_the_plan(rig, server):
    await rig.start(deny=["shop.test"])
    with pytest.raises(UsageError, match="deny wins"):
        rig.gateway.allow(rules(server.target))
    rig.gateway.allow(rules(f"*.test:{server.port}"))
    assert (await rig.connect(server.target)).status == 403
    assert (await rig.connect(f"other.test:{server.port}")).status == 200


async def test_allow_once_is_good_for_one_connection(rig, server):
    await rig.start()
    rig.gateway.allow(rules(server.target), once=True)
    assert [(await rig.connect(server.target)).status for _ in range(2)] == [200, 403]


async def test_deny_takes_back_an_unused_allow_once(rig, server):
    await rig.start()
    rig.gateway.allow(rules(server.target), once=True)
    rig.gateway.deny(rules("*.test"))
    assert (await rig.connect(server.target)).status == 403


async def test_held_connection_is_neither_resolved_nor_dialled(rig, lookups):
    await rig.start(mode=NetworkMode.ASK)
    client = await held(rig, "docs.test:443")
    [question] = rig.questions
    assert (question.host, question.port, lookups.asked) == ("docs.test", 443, [])
    rig.gateway.answer(question.connection, Answer.ONCE)
    await client.head()
    assert lookups.asked == ["docs.test"]
    assert [(e.connection, e.verdict) for e in rig.of_kind("egress")] == [(1, "ask"), (1, "allow")]


async def test_answer_once_releases_that_connection_alone(rig, server):
    await rig.start(mode=NetworkMode.ASK)
    await held(rig, server.target)
    second = await held(rig, server.target)
    waiting, answered = rig.questions
    rig.gateway.answer(answered.connection, Answer.ONCE)
    assert (await second.head()).status == 200
    assert rig.questions == (waiting,)
    with pytest.raises(UsageError, match="not waiting"):
        rig.gateway.answer(answered.connection, Answer.ONCE)


@pytest.mark.parametrize(("answer", "status"), [(Answer.SESSION, 200), (Answer.DENY, 403)])
async def test_other_answers_hold_for_the_host_and_the_session(rig, server, answer, status):
    await rig.start(mode=NetworkMode.ASK)
    clients = [await held(rig, server.target) for _ in range(2)]
    await held(rig, f"other.test:{server.port}")
    rig.gateway.answer(rig.questions[0].connection, answer)
    clients.append(await rig.ask(server.target))
    assert [(await client.head()).status for client in clients] == [status] * 3
    assert [question.host for question in rig.questions] == ["other.test"]


async def test_allow_answers_a_held_connection(rig, server):
    await rig.start(mode=NetworkMode.ASK)
    client = await held(rig, server.target)
    rig.gateway.allow(rules(f"*.test:{server.port}"))
    assert (await client.head()).status == 200
    assert await client.echoes()


async def test_unanswered_connection_is_denied(rig, server):
    await rig.start(mode=NetworkMode.ASK, bounds={"held_time": 0.05})
    assert b"no answer came" in (await rig.connect(server.target)).body
    assert rig.verdicts == [("ask", "not-allowed"), ("deny", "ask-timeout")]
    assert (rig.questions, server.connections) == ((), 0)


async def test_only_so_many_connections_are_held(rig, server):
    await rig.start(server.target, mode=NetworkMode.ASK, bounds={"held": 3})
    for number in range(3):
        await held(rig, f"host{number}.test:443")
    assert (await rig.connect("more.test:443")).status == 403
    assert rig.verdicts[-1] == ("deny", "too-many-held")
    assert (await rig.connect(server.target)).status == 200


async def test_question_is_closed_in_the_log_when_the_session_ends(rig, server):
    await rig.start(mode=NetworkMode.ASK)
    await held(rig, server.target)
    await rig.gateway.close()
    assert (rig.verdicts[-1], rig.questions) == (("deny", "ended"), ())


async def test_only_the_agents_own_first_connection_is_refused_without_a_question(rig, server):
    allowed = f"other.test:{server.port}"
    await rig.start(allowed, mode=NetworkMode.ASK, startup_hosts=("shop.test", "other.test"))
    assert (await rig.connect(server.target)).status == 403
    assert (await rig.connect(allowed)).status == 200
    assert rig.verdicts == [("deny", "agent-startup"), ("allow", "allowlist")]
    await held(rig, server.target)
