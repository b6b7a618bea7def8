"""The secret scan's walk against `fd`, and the deep scan against detect-secrets."""

import shutil
from functools import partial
from pathlib import Path

import textual

from tests.bench.figures import Figure, interleaved
from tests.bench.processes import cost, program
from tests.bench.projects import DOTENV, large_project

_FOUND_SOME = 1


def against_fd(machine, rounds):
    """fd looks for one name and reads no file, so its time is that of a bare walk.

    On some machines it is faster with one thread, so the better of the two counts.
    """
    project = large_project(machine, 200_000)
    fd = [program("fdfind"), "--hidden", "--no-ignore", "--case-sensitive", r"^\.env$"]
    (ours, _), *fds = interleaved(
        rounds,
        partial(cost, machine, [*machine.program, "scan", "--all"], project, _FOUND_SOME),
        partial(cost, machine, fd, project),
        partial(cost, machine, [*fd, "--threads=1"], project),
    )
    theirs = min(time for time, _ in fds)
    yield Figure("scan --all, 200,000 files", ours, "ms", 1.5, "fd", theirs)


def against_detect_secrets(machine, rounds):
    project = machine.folder("textual", {".env": DOTENV})
    source = Path(textual.__file__).parent
    shutil.copytree(source, project / "src", ignore=shutil.ignore_patterns("__pycache__"))
    peer = [program("detect-secrets"), "scan", "--all-files", "--no-verify"]
    (ours, _), (theirs, _) = interleaved(
        min(rounds, 3),
        partial(cost, machine, [*machine.program, "scan", "--deep"], project, _FOUND_SOME),
        partial(cost, machine, peer, project),
    )
    yield Figure("scan --deep, Textual's source", ours, "ms", 0.2, "detect-secrets", theirs)
