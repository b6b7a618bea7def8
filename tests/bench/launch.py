"""What it costs to start a box and to keep one, against Anthropic's sandbox-runtime."""

import json
import os
import time
from functools import partial

from tests.bench import projects
from tests.bench.figures import Figure, interleaved
from tests.bench.processes import cost, program, proportional_memory, waiting

_SETTLE_SECONDS = 1


def small_project(machine, rounds):
    project = projects.small_project(machine)
    yield _start("--exec true, small project", machine, project, rounds, _srt(machine), 0.5)


def large_project(machine, rounds):
    project = projects.large_project(machine, 100_000)
    settings = {
        "network": {"allowedDomains": [], "deniedDomains": []},
        "filesystem": {"denyRead": ["./**/.env"], "allowWrite": ["."], "denyWrite": []},
    }
    srt = [*_srt(machine), "--settings", machine.write("srt.json", json.dumps(settings))]
    sees_no_secret = "test -d api && ! grep -qs 8f3a91c0 .env api/.env web/.env"
    cost(machine, [*machine.program, "--exec", sees_no_secret], project)
    cost(machine, [*srt, "-c", sees_no_secret], project)
    yield _start("--exec true, 100,000 files", machine, project, rounds, srt, 0.25)


def idle_memory(machine, rounds):
    project = projects.small_project(machine)

    def memory(*command):
        with waiting(machine, command, project) as process:
            time.sleep(_SETTLE_SECONDS)
            return proportional_memory(process.pid)

    ours, theirs = interleaved(
        min(rounds, 3),
        partial(memory, *machine.program, "--exec"),
        partial(memory, *_srt(machine), "-c"),
    )
    yield Figure("idle headless session, PSS", ours, "MB", 0.5, "srt", theirs)


def _start(measure, machine, project, rounds, srt, target):
    (ours, _), (theirs, _) = interleaved(
        rounds,
        partial(cost, machine, [*machine.program, "--exec", "true"], project),
        partial(cost, machine, [*srt, "true"], project),
    )
    return Figure(measure, ours, "ms", target, "srt", theirs)


def _srt(machine):
    """The scratch account's PATH has the system's folders only, and Node may be elsewhere."""
    return [program("node"), os.path.realpath(program("srt"))]
