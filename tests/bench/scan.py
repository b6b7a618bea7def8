"""The secret scan against `find`, which looks for the same names and reads no content."""

from functools import partial

from claude_box.guards.scan.signatures import SIGNATURES
from tests.bench.figures import Figure, interleaved
from tests.bench.processes import cost, program
from tests.bench.projects import large_project

_FOUND_SOME = 1


def against_find(machine, rounds):
    project = large_project(machine, 200_000)
    names = {name.rpartition("/")[2] for each in SIGNATURES for name in each.names.split()} - {"*"}
    tests = [word for name in sorted(names) for word in ("-o", "-name", name)][1:]
    (ours, _), (theirs, _) = interleaved(
        rounds,
        partial(cost, machine, [*machine.program, "scan", "--all"], project, _FOUND_SOME),
        # Matching is fastest in the C locale, and with case.
        partial(cost, machine, [program("find"), ".", *tests], project, env={"LC_ALL": "C"}),
    )
    yield Figure("scan --all, 200,000 files", ours, "ms", 0.8, "find", theirs)
