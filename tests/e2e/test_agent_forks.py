"""Taint follows a copy that an agent makes of a conversation, and no other conversation."""

import pytest

from tests.support.agents import agent_on

SECRET = "q8Lm2xVb7Zr4"


def fork_options(machine, name):
    if name == "opencode":
        return "--continue", "--fork"
    (kept,) = machine.root.rglob("conversations-gemini/*.jsonl")
    return "--session-file", machine.root / "home/.gemini/tmp/workspace/chats" / kept.name


@pytest.mark.parametrize("name", ["gemini", "opencode"])
def test_a_fork_inherits_taint_but_the_same_first_prompt_does_not(one_machine, name):
    machine = one_machine
    with agent_on(machine, name) as (driver, mock):
        box = (machine.folder("shop", {"notes": SECRET}), "--agent", name)

        def knows_and_is_tainted(*options):
            done = machine.run(*box, *options)
            assert done.returncode == 0, done.stderr
            return SECRET in mock.turns[-1].text, bool(machine.sessions()[0]["taint"])

        mock.script(driver.shell("cat notes"))
        assert knows_and_is_tainted("--watch", "notes", "-p", "Go") == (True, True)
        fork = fork_options(machine, name)
        assert knows_and_is_tainted("-p", "Go on", "--", *fork) == (True, True)
        assert knows_and_is_tainted("-p", "Go") == (False, False)
