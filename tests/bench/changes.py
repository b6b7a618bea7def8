"""What snapshots and copies add to a launch, against `git status` and `cp -a`."""

import os
import time
from functools import partial

from tests.bench import projects
from tests.bench.figures import Figure, interleaved
from tests.bench.processes import cost, program, waiting

_LARGE = 50_000
_EACH_FILE = "find . -type f -print0 | xargs -0 -P 32 -n 500"


def snapshots(files, machine, rounds):
    project = projects.repository(machine, files)
    plain = partial(_start, machine, project, "--no-snapshot")
    recorded = partial(_start, machine, project, "--snapshot")

    def first():
        _clear(machine)
        return recorded()

    def status():
        return cost(machine, [program("git"), "status"], project)[0]

    anew, cp = _writing(machine, project, files, rounds, first)
    rounds = min(rounds, 3) if files >= _LARGE else rounds
    without, again, git = interleaved(rounds, plain, recorded, status)
    yield Figure(f"first snapshot, {files:,} files", anew - without, "ms", 0.5, "cp -a", cp)
    yield Figure("repeat snapshot", again - without, "ms", 3, "git status", git)

    with waiting(machine, [*machine.program, "--snapshot", "--label", "bench", "--exec"], project):
        machine.shell("git ls-files | head -3 | xargs sed -i '1s/^/# /'", cwd=project)
        assert "3 files" in machine.run("diff", "bench", "--stat").stdout
        (diff, _), (bare, _), git = interleaved(
            rounds,
            partial(cost, machine, [*machine.program, "diff", "bench", "--stat"], project),
            partial(cost, machine, [*machine.program, "ls"], project),
            status,
        )
    yield Figure("diff --stat of a running session", diff - bare, "ms", 3, "git status", git)
    _delete_files(machine)


def copies(files, machine, rounds):
    for measure, own, target in (
        ("a repository", files, 1),
        ("90% dependencies", files // 10, 0.4),
    ):
        project = projects.repository(machine, own, files - own, name=f"own-{own}")

        def copy(project=project):
            _clear(machine)
            return _start(machine, project, "--copy")

        ours, cp = _writing(machine, project, files, rounds, copy)
        yield Figure(f"--copy, {files:,} files, {measure}", ours, "ms", target, "cp -a", cp)
    _delete_files(machine)


def _writing(machine, project, files, rounds, ours):
    """The times of a launch that writes the whole project, and of `cp -a`.

    A large project gets one try each. A small launch and a reading replace the warming round.
    """
    trials = ours, partial(_cp, machine, project)
    if files < _LARGE:
        return interleaved(min(rounds, 3), *trials)
    _start(machine, projects.small_project(machine), "--copy")
    results = []
    for trial in trials:
        os.sync()  # Or the kernel would slow a trial down for what the one before it wrote.
        machine.shell(f"{_EACH_FILE} cat >/dev/null", cwd=project, timeout=None)
        results.append(trial())
    return results


def _start(machine, project, *options):
    """The milliseconds from starting claude-box until its command runs."""
    began = time.time_ns()
    done = machine.run(*options, "--exec", "date +%s%N", cwd=project, timeout=None)
    if done.returncode:
        raise SystemExit(f"claude-box ended with status {done.returncode}:\n{done.stderr}")
    return (int(done.stdout) - began) / 1e6


def _cp(machine, project):
    return cost(machine, [program("cp"), "-a", project, _unused_place(machine)])[0]


def _clear(machine):
    """Makes the next launch a workspace's first."""
    for name in ("workspaces", "sessions"):
        if (machine.state / name).exists():
            (machine.state / name).rename(_unused_place(machine))


def _delete_files(machine):
    """Deletes many at once, since a disk that discards freed blocks makes each deletion wait."""
    machine.shell(f"{_EACH_FILE} rm -f", timeout=None)


def _unused_place(machine):
    """Nothing is deleted until a row ends: ext4 is slow to make files where it just freed some."""
    return machine.folder("done") / os.urandom(4).hex()
