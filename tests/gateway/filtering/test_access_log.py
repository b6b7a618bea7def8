"""No traffic passes unlogged, and no flood fills the log or shuts out the model."""

from collections import Counter

import pytest

from tests.support.gateway import rules, until, upstream
from tests.support.quick import sized


async def test_nothing_is_dialled_or_looked_up_while_the_log_cannot_be_written(rig, lookups):
    server, api = await rig.server(), await rig.server("web")
    model = upstream(f"http://api.test:{api.port}")
    await rig.start(server.target, "docs.test", host_ports=(server.port,), upstream=model)
    rig.log_is_full = True
    assert b"log cannot be written" in (await rig.connect(server.target)).body
    assert (await rig.connect("docs.test:443")).status == 403
    assert b"log cannot be written" in (await rig.model()).body
    assert not await (await rig.open(server.port)).echoes()
    assert (server.connections, api.connections, lookups.asked) == (0, 0, [])
    rig.log_is_full = False
    assert (await rig.connect(server.target)).status == 200
    assert rig.verdicts == [("allow", "allowlist")]


async def test_allow_once_is_not_used_up_while_the_log_cannot_be_written(rig):
    server = await rig.server()
    await rig.start()
    rig.gateway.allow(rules(server.target), once=True)
    rig.log_is_full = True
    await rig.connect("other.test:443")
    assert (await rig.connect(server.target)).status == 403
    rig.log_is_full = False
    assert [(await rig.connect(server.target)).status for _ in range(2)] == [200, 403]


async def test_flood_of_denials_is_counted_in_full_in_few_events(rig):
    server = await rig.server()
    await rig.start(server.target, bounds={"denial_burst": 20, "fold_time": 600})
    flood = sized(600, quick=200)
    for number in range(flood):
        client = await rig.ask("same.test:443" if number % 2 else f"host{number}.test:443")
        assert (await client.head()).status == 403
        client.writer.close()
    assert (await rig.connect(server.target)).status == 200
    await rig.gateway.close()
    denials = [event for event in rig.events if event.verdict == "deny"]
    totals = Counter()
    for event in denials:
        totals[event.host] += event.count or 1
    assert (totals.total(), totals["same.test"]) == (flood, flood // 2)
    assert len(denials) < 100
    assert ("allow", "allowlist") in rig.verdicts


async def test_counted_denials_are_written_while_the_session_runs(rig):
    await rig.start(bounds={"denial_burst": 0, "fold_time": 0.01})
    await rig.connect("shop.test:443")
    [event] = await until(lambda: rig.events)
    assert (event.host, event.count) == ("shop.test", 1)


async def test_full_proxy_turns_more_away_and_leaves_the_broker_working(rig):
    server, api = await rig.server(), await rig.server("web")
    model = upstream(f"http://api.test:{api.port}")
    await rig.start(server.target, upstream=model, bounds={"proxy_connections": 3})
    tunnels = [await rig.tunnel(server.target) for _ in range(3)]
    with pytest.raises(ConnectionResetError):
        await (await rig.open()).read(1)
    assert rig.verdicts[-1] == ("deny", "too-many-connections")
    assert (await rig.model()).status == 200
    tunnels[0].writer.close()
    await rig.ends(2)
    assert await (await rig.tunnel(server.target)).echoes()
