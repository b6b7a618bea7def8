"""Which of the user's tokens are injected, and for which host. No box is started."""

from claude_box.policy.injection import Injection, placeholder
from tests.agents.claude.test_setup import (  # noqa: F401
    SECRET,
    answer,
    only_the_wheels_claude_code,
    readable,
    workload,
    write,
)


def remote(url, value):
    return {"type": "http", "url": url, "headers": {"Authorization": value}}


def injected(agent):
    credentials = (each for grant in agent.grants() for each in grant.credentials)
    return {(*map(str, each.hosts), each.read()) for each in credentials}


def environment(agent):
    return {name: value for grant in agent.grants() for name, value in grant.env.items()}


def test_token_is_for_the_host_that_was_agreed_to():
    write(".claude.json", {"mcpServers": {"a": remote("https://a.test/", f"Bearer {SECRET}")}})
    answer(lambda offer: True)
    assert injected(workload()) == {("a.test:443", SECRET)}
    assert SECRET not in readable(workload()) + repr(workload().grants())
    write(".claude.json", {"mcpServers": {"a": remote("https://b.test/", f"Bearer {SECRET}")}})
    assert injected(workload()) == set()
    assert "the token in Authorization (unseen, for b.test:443)" in workload().notes()[0]


def test_token_for_this_machine_is_not_called_unseen():
    write(".claude.json", {"mcpServers": {"a": remote("http://localhost:9000/", SECRET)}})
    assert "unseen" not in repr(answer(lambda offer: True))
    assert SECRET in readable(workload())


def test_variable_has_its_real_value_only_for_a_program_that_was_given_it(monkeypatch):
    monkeypatch.setenv("KEY", SECRET)
    local = {"command": "till", "env": {"KEY": "${KEY}"}}
    write(".claude.json", {"mcpServers": {"a": local, "b": remote("https://b.test/", "${KEY}")}})
    answer(lambda offer: offer.choice.title != "MCP server a: the token in $KEY")
    assert environment(workload())["KEY"] == placeholder("KEY")
    answer(lambda offer: True)
    assert environment(workload())["KEY"] == SECRET
    assert SECRET not in readable(workload(inject=(Injection("KEY", ("b.test",)),)))
