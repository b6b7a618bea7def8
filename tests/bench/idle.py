"""The processor time that a session and the TUI use while nothing happens."""

import json
from pathlib import Path

from tests.bench.figures import Figure
from tests.bench.processes import processor_shares, waiting
from tests.bench.projects import small_project
from tests.bench.screen import Screen

_SECONDS = 10
_SESSIONS = 20


def processor_use(machine, rounds):
    project = small_project(machine)
    for _ in range(_SESSIONS - 2):
        machine.run("--detach", "--exec", "sleep 600", cwd=project).check_returncode()
    with (
        waiting(machine, [*machine.program, "--exec"], project) as headless,
        Screen(machine, [*machine.program, "--shell"], project) as attached,
        Screen(machine, [*machine.program, "ui", project], project) as launcher,
    ):
        launcher.until("writable")  # First, since it would read a late answer to its query as keys.
        attached.until("/workspace")
        with Screen(machine, machine.program, project) as monitor:
            monitor.until(f"{_SESSIONS} running")
            monitor.until("0 allowed")
            launcher.settle(2)
            monitor.settle(0.5)
            idlers = {
                "a headless session": headless.pid,
                "a shell session that the monitor previews": _newest_supervisor(machine),
                "the terminal attached to it": attached.process.pid,
                "the launcher": launcher.process.pid,
                f"the monitor, with {_SESSIONS} sessions": monitor.process.pid,
            }
            shares = processor_shares(list(idlers.values()), _SECONDS)
    machine.run("stop", "--all")
    for measure, share in zip(idlers, shares, strict=True):
        yield Figure(measure, share, "% CPU", 1)


def _newest_supervisor(machine):
    record = Path(machine.sessions()[0]["log"]).with_name("session.json")
    return json.loads(record.read_text())["pid"]
