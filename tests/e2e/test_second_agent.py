"""A second agent in a folder where the real Claude Code already works."""

from tests.support.model import bash
from tests.support.workspaces import repository

WARNING = "the agent first is already working in ~/shop"


def test_a_second_agent_is_warned_and_on_a_terminal_gets_a_copy(one_machine, terminals, model):
    shop = repository(one_machine)
    first = terminals(one_machine, "--label", "first", shop, env=model.env)
    first.wait_for("bypass permissions")
    assert WARNING not in one_machine.run(shop, "--exec", "true").stderr

    model.script("Hello.", bash("touch made"), "Done.")
    assert WARNING in one_machine.run(shop, "-p", "hello", env=model.env).stderr

    second = terminals(one_machine, shop, env=model.env)
    second.wait_for("its own copy? [Y/n]")
    second.type("\r")
    second.wait_for("bypass permissions")
    second.type("make it")
    second.wait_for("make it")
    second.type("\r")
    second.wait_for("Done.")
    assert len(list(one_machine.state.glob("workspaces/*/copies/*/made"))) == 1
    assert not (shop / "made").exists()


def test_a_copy_continues_the_workspaces_conversation(one_machine, model):
    shop = repository(one_machine)
    model.script("Remember the walrus.", "Done.")
    for options in ([], ["--copy", "-c"]):
        assert one_machine.run(*options, shop, "-p", "hello", env=model.env).returncode == 0
    assert "Remember the walrus." in str(model.turns[-1])


def test_an_agent_on_a_copy_is_in_nobodys_way(one_machine, terminals, model):
    shop = repository(one_machine)
    terminals(one_machine, "--copy", shop, env=model.env).wait_for("bypass permissions")
    model.script("Hello.")
    done = one_machine.run(shop, "-p", "hello", env=model.env)
    assert (done.returncode, "already working" in done.stderr) == (0, False)
