"""No traffic passes unlogged, and no flood shuts out the model."""

import pytest

from tests.support.gateway import rules, upstream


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
