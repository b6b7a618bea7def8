"""What a launch leaves when it is killed at its worst moment is cleared away by the next."""

import sys

from tests.support.servers import wait_for

# Its copy and its first snapshot are made by then, and nothing lists them.
KILLED_BEFORE_ITS_RECORD = """
import os, signal
from claude_box.cli.main import main
from claude_box.store.sessions import Store
Store.save = lambda *_: os.kill(os.getpid(), signal.SIGKILL)
main()
"""


def test_a_copy_and_a_half_written_snapshot_that_nothing_lists_are_freed(one_machine):
    shop, program = one_machine.folder("shop", {"a": "one"}), one_machine.program
    assert one_machine.run("--snapshot", shop, "--exec", "true").returncode == 0
    one_machine.program = [sys.executable, "-P", "-c", KILLED_BEFORE_ITS_RECORD]
    assert one_machine.run("--copy", shop, "--exec", "true").returncode == -9
    [copy] = one_machine.state.glob("workspaces/*/copies/*/a")
    one_machine.program = program
    assert one_machine.run("--snapshot", shop, "--exec", "true").returncode == 0
    assert not copy.exists()
    assert len(list(one_machine.state.glob("sessions/*"))) == len(one_machine.sessions()) == 2

    [objects] = one_machine.state.glob("workspaces/*/snapshots/objects")
    (draft := objects / "0123.draft").write_text("half")
    one_machine.run("--snapshot", shop, "--exec", "true")
    wait_for(lambda: not draft.exists())
