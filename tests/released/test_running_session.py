"""A session outlives an upgrade, so this release must control one that the first one started."""

from pathlib import Path

import pytest

from tests.released.first_release import install
from tests.support.sessions import detached, listed, pid_of


@pytest.mark.box
def test_a_session_of_the_first_release_is_listed_entered_and_stopped(one_machine):
    machine, current = one_machine, one_machine.program
    machine.program = install(machine)
    session = detached(machine, "--label", "old", "--exec", "sleep 600")
    machine.program = current
    assert b"-m\0claude_box.session.daemon" in Path(f"/proc/{pid_of(machine)}/cmdline").read_bytes()

    assert listed(machine, "old")["state"] == "running"
    assert session in machine.run("ls").stdout
    assert machine.run("exec", "old", "echo", "inside").stdout == "inside\n"
    for request in (("allow", "old", "a.test"), ("deny", "old", "b.test")):
        assert machine.run(*request).returncode == 0
    assert "an earlier claude-box" in machine.run("rename", "old", "new").stderr
    assert machine.run("stop", "old").returncode == 0
    assert listed(machine, "old")["state"] == "exited"
    assert machine.events()[-1]["kind"] == "exit"
