"""Time and memory at ten times the size, against the same at the usual size."""

import contextlib
import json
from functools import partial

from tests.bench.figures import Figure, interleaved
from tests.bench.logs import open_monitor, stage_sessions
from tests.bench.processes import cost
from tests.bench.projects import large_project, small_project
from tests.support.machine import Machine


def _files(machine, count):
    project = large_project(machine, count)
    return partial(cost, machine, [*machine.program, "--exec", "true"], project)


def _rules(machine, count):
    """Half are for hosts and half for paths, and one path rule in ten matches a file."""
    numbers = range(count // 2)
    files = {f"data/table_{number}.csv": "id\n" for number in numbers[::10]}
    project = machine.folder(small_project(machine), files)
    profile = {
        "paths": [{"path": f"table_{number}.csv", "access": "read"} for number in numbers],
        "network": {"allow": [f"*.host{number}.example.org" for number in numbers]},
    }
    file = machine.write("rules.yaml", json.dumps(profile))
    return partial(cost, machine, [*machine.program, "--profile", file, "--exec", "true"], project)


def _events(machine, count):
    loaded = stage_sessions(machine, sessions=1, events=count)
    return partial(open_monitor, machine, small_project(machine), loaded)


def _sessions(machine, count):
    loaded = stage_sessions(machine, sessions=count, events=100)
    return partial(open_monitor, machine, small_project(machine), loaded)


_WORK = (
    ("launch", 20_000, "files", _files),
    ("launch", 200, "rules", _rules),
    ("monitor", 20_000, "events", _events),
    ("monitor", 200, "sessions", _sessions),
)


def ten_times(_, rounds):
    for work, usual, things, prepare in _WORK:
        with contextlib.closing(Machine()) as one, contextlib.closing(Machine()) as other:
            small, large = interleaved(
                min(rounds, 3), prepare(one, usual), prepare(other, 10 * usual)
            )
        for index, (what, unit) in enumerate((("time", "ms"), ("memory", "MB"))):
            measure = f"{work} with {10 * usual:,} {things}, {what}"
            yield Figure(measure, large[index], unit, 10, "a tenth", small[index])
