"""Ended sessions with logs of a given length, and the time that the monitor takes to open them."""

import shutil

from claude_box.folders import Folders
from claude_box.store.record import State
from tests.bench.processes import peak_memory
from tests.bench.screen import ESCAPE, Screen
from tests.support.monitor import Stage, egress, egress_end, tool


def stage_sessions(machine, sessions, events):
    """Replace the account's sessions. Returns what the monitor shows once it has read them."""
    shutil.rmtree(machine.state, ignore_errors=True)
    stage = Stage(Folders(machine.home, machine.state, machine.home, machine.state / "run"))
    for number in range(sessions):
        record = stage.session(f"s{number:05}", started=number, state=State.EXITED, exit_code=0)
    # No two neighbours are alike, so nothing folds and every verdict is a row.
    for number in range(events // 4):
        host, at = f"host{number % 200}.example.org", number / 4
        stage.log(
            record,
            tool("Read", f"/workspace/src/module_{number}.py", at=at, rule="root", reason="a root"),
            egress(2 * number, host, at=at, rule="allowlist"),
            egress(2 * number + 1, f"cdn.{host}", "deny", at=at, rule="not-allowed"),
            egress_end(2 * number, 900, number, at=at, host=host, port=443, duration=0.2),
        )
    return f"{events // 4:,} allowed"


def open_monitor(machine, project, loaded):
    """Milliseconds from the key that leaves the launcher, and the TUI's peak memory in MB."""
    with Screen(machine, machine.program, project) as screen:
        screen.until("new session")
        screen.settle(0.5)
        screen.type(ESCAPE)
        return screen.until(loaded), peak_memory(screen.process.pid)
