"""What the agent is told of connections that failed."""

from claude_box.policy.events import Event, Kind
from claude_box.policy.verdict import Verdict
from claude_box.session.refusals import MOST_TOLD, Refusals


def egress(host, verdict=Verdict.DENY, rule="not-allowed", reason="why", via="connect"):
    return Event(
        Kind.EGRESS, verdict=verdict, host=host, port=443, rule=rule, reason=reason, via=via
    )


def told(*events):
    refusals = Refusals("abc123")
    for event in events:
        refusals.see(event)
    text = refusals.take()
    assert refusals.take() == ""
    return text.splitlines()[1:-1]


def test_each_host_is_told_once_with_the_remedy_for_its_rule():
    listed, denied = told(egress("a.test"), egress("a.test"), egress("b.test", rule="denylist"))
    assert listed.endswith("claude-box allow abc123 a.test:443")
    assert "rule denylist" in denied and "claude-box allow" not in denied


def test_nothing_is_told_of_a_host_allowed_since_or_of_the_broker():
    assert told(egress("a.test"), egress("a.test", Verdict.ALLOW)) == []
    assert told(egress("a.test", via="broker"), egress("a.test", Verdict.ASK)) == []


def test_a_flood_stays_short_and_a_reason_stays_one_line():
    lines = told(*(egress(f"h{n}.test", reason="a\nb\x1b") for n in range(1000)))
    assert len(lines) == MOST_TOLD + 1
    assert all(line.isprintable() for line in lines)
    assert lines[-1].endswith("claude-box logs abc123")
