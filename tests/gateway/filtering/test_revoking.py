from claude_box.policy.revocation import named
from claude_box.policy.verdict import Verdict
from tests.support.gateway import rules


async def test_revoking_a_rule_cuts_its_tunnels(rig):
    one, other = await rig.server(), await rig.server()
    gone, kept = f"shop.test:{one.port}", f"shop.test:{other.port}"
    await rig.start(gone, kept)
    cut, still_open = await rig.tunnel(gone), await rig.tunnel(kept)
    rig.gateway.revoke([(Verdict.ALLOW, *rules(gone))])
    assert not await cut.echoes() and await still_open.echoes()
    assert (await rig.connect(gone)).status == 403


def test_a_bare_host_never_lifts_a_deny_that_is_spelled_otherwise():
    allowed, denied = rules("a.test:443", "a.test:22")
    in_force = [(Verdict.ALLOW, allowed), (Verdict.DENY, denied)]
    assert named(in_force, "a.test") == in_force[:1]
    assert named(in_force, "a.test:22") == in_force[1:]
