import pytest
from hypothesis import given
from hypothesis import strategies as st

from claude_box.gateway.broker import initial_egress
from claude_box.policy.egress import Egress
from claude_box.policy.hosts import parse_rule
from claude_box.policy.plan import Network
from claude_box.policy.profile import NetworkMode
from claude_box.policy.verdict import Verdict
from tests.support.gateway import rules

HOSTS = ["shop.test", "a.shop.test", "b.a.shop.test", "other.test", "1.1.1.1", "10.0.0.1"]
any_rules = st.lists(
    st.tuples(
        st.sampled_from([*HOSTS, "*.shop.test", "*.test"]), st.sampled_from(["", ":443", ":22"])
    ).map(lambda parts: parse_rule("".join(parts))),
    max_size=4,
).map(tuple)
MODES = [NetworkMode.ALLOWLIST, NetworkMode.ASK, NetworkMode.UNRESTRICTED]
networks = st.tuples(st.sampled_from(MODES), any_rules, any_rules).map(lambda f: Network(*f))
targets = st.tuples(st.sampled_from(HOSTS), st.sampled_from([80, 443, 22]))


def egress(*allow, deny=(), mode=NetworkMode.ALLOWLIST, **more):
    return Egress(Network(mode, rules(*allow), rules(*deny), **more))


def test_mode_decides_on_an_unlisted_host():
    verdicts = [Egress(Network(mode)).decide("shop.test", 443).verdict for mode in MODES]
    assert verdicts == ["deny", "ask", "allow"]


def test_allow_names_the_group_behind_it():
    network = Network(allow=(parse_rule("github.com", "group github"),))
    decision = Egress(network).decide("github.com", 443)
    assert (decision.rule, decision.reason) == ("allowlist", "group github")


@pytest.mark.parametrize("host", ["127.0.0.1", "::1", "localhost", "a.localhost", "169.254.0.9"])
@pytest.mark.parametrize("mode", MODES)
def test_local_address_needs_add_host_whatever_the_rule(host, mode):
    assert egress(host, mode=mode).decide(host, 80).rule == "local-address"
    pinned = egress(host, mode=mode, hosts={host: "127.0.0.1"})
    assert pinned.decide(host, 80).verdict is Verdict.ALLOW


def test_add_host_alone_allows_nothing():
    assert egress(hosts={"shop.test": "127.0.0.1"}).decide("shop.test", 80).verdict is Verdict.DENY


def test_private_address_needs_an_exact_rule():
    def refusal(rules):
        return rules.refuse_address("a.shop.test", 443, "10.0.0.1", own=False)

    assert refusal(egress("*.shop.test")).rule == "private-address"
    assert refusal(egress(mode=NetworkMode.UNRESTRICTED)).rule == "private-address"
    assert refusal(egress("a.shop.test")) is None
    assert egress(mode=NetworkMode.UNRESTRICTED).decide("10.0.0.1", 80).rule == "private-address"
    assert egress(mode=NetworkMode.ASK).decide("10.0.0.1", 80).verdict is Verdict.ASK
    assert egress("10.0.0.1").decide("10.0.0.1", 80).verdict is Verdict.ALLOW


def test_machines_own_public_address_is_local():
    assert egress("shop.test").refuse_address("shop.test", 80, "1.1.1.1", own=False) is None
    refusal = egress("shop.test").refuse_address("shop.test", 80, "1.1.1.1", own=True)
    assert refusal.rule == "local-address"


@pytest.mark.parametrize("address", ["1.1.1.1", "64:ff9b::101:101"])
def test_denied_address_is_denied_by_every_name(address):
    denying = egress("shop.test", deny=["1.1.1.1"])
    assert denying.refuse_address("shop.test", 443, address, own=False).rule == "denylist"
    assert denying.refuse_address("shop.test", 443, "1.0.0.1", own=False) is None


@pytest.mark.parametrize("mode", MODES)
def test_api_host_has_no_tunnel_but_under_auth_inside(mode):
    api = ("api.anthropic.com", 443)
    for rule in ("*.anthropic.com", "api.anthropic.com"):
        allowing = initial_egress(Network(mode, rules(rule)), None, ())
        assert allowing.decide(*api).rule == "api-tunnel"
    assert initial_egress(Network(mode), None, rules(api[0])).decide(*api).rule == "model-api"


def test_users_deny_yields_only_to_a_later_allow_that_is_as_precise():
    exact, wildcard = rules("a.shop.test", "*.shop.test")
    denied = egress("*.shop.test").denying(exact)
    assert denied.allowing(wildcard).decide("a.shop.test", 443).rule == "user-deny"
    assert denied.allowing(exact).decide("a.shop.test", 443).verdict is Verdict.ALLOW
    assert denied.allowing(exact).denying(wildcard).decide("a.shop.test", 443).rule == "user-deny"


@given(networks, any_rules, targets)
def test_deny_rule_of_the_plan_always_wins(network, later, target):
    rules = Egress(network, direct=later)
    for rule in later:
        rules = rules.allowing(rule)
    denied = any(rule.denies(*target) for rule in network.deny)
    assert (rules.decide(*target).rule == "denylist") == denied


@given(any_rules, targets)
def test_nothing_is_allowed_without_a_rule(allow, target):
    allowed = Egress(Network(allow=allow)).decide(*target).verdict is Verdict.ALLOW
    assert allowed == any(rule.allows(*target) for rule in allow)


@given(networks, any_rules, st.lists(st.sampled_from(["ask", "deny"]), min_size=1), targets)
def test_floor_never_falls_and_no_earlier_allow_passes_it(network, earlier, floors, target):
    before = Egress(network)
    for rule in earlier:
        before = before.allowing(rule)
    after = before
    for floor in map(Verdict, floors):
        after = after.floored(floor, "a secret was read")
    least = max(v.strictness for v in (before.decide(*target).verdict, *map(Verdict, floors)))
    assert after.decide(*target).verdict.strictness == least
