"""A hundred sessions of one user at once, within Linux's default limits."""

import contextlib
import os
import resource
import subprocess

from tests.bench.figures import Figure
from tests.bench.processes import family, program
from tests.support.inotify import descriptors, instances
from tests.support.servers import wait_for
from tests.support.workspaces import DOTENV, SECRET, LiveBox, repository

_INSTANCES, _WATCHES, _OPEN_FILES, _TASKS = 128, 8192, 1024, 4096
"""The lowest that Linux and its common distributions give a user."""
_KINDS = (
    (),
    ("--mask", ".env"),
    ("--snapshot",),
    ("--copy",),
    ("--mask", ".env", "--watch", "rows.csv", "--snapshot"),
)
"""One in five has a labelled path. That takes a second instance, so at most 28 of 100 can."""


def at_default_limits(machine, _, count=100):
    with _default_limits(machine):
        sessions = []
        for number in range(count):
            files = {".env": DOTENV, "rows.csv": "1\n"}
            project = repository(machine, f"shop{number}", {"src/main.py": ""}, files)
            kind = _KINDS[number % len(_KINDS)]
            sessions.append((LiveBox(machine, *kind, project), project, kind))
        records = reversed(machine.sessions())  # `started` has whole seconds, so it cannot sort.
        working = sum(
            _is_guarded(machine, record["id"], *session)
            for record, session in zip(records, sessions, strict=True)
        )
        families = [family(box.process.pid) for box, _, _ in sessions]
        held = list(map(instances, families))
        tasks = max(sum(len(os.listdir(f"/proc/{pid}/task")) for pid in f) for f in families)
        files = max(len(descriptors(pid)) for each in families for pid in each)
        for box, _, _ in sessions:
            box.finish()
    yield Figure("sessions that work and are guarded", working, "", count, at_least=True)
    for words, has_label in (("without", False), ("with", True)):
        pairs = zip(held, sessions, strict=True)
        most = max(len(each) for each, (*_, kind) in pairs if ("--watch" in kind) == has_label)
        yield Figure(f"most inotify instances in one {words} a labelled path", most, "", 1)
    yield Figure("most watches in one", max(map(sum, held)), "", _WATCHES // count)
    yield Figure("most processes and threads in one", tasks, "", _TASKS // count)
    yield Figure("most descriptors in one process", files, "", _OPEN_FILES)


def _is_guarded(machine, session, box, project, kind):
    """Use each of the things that a session needs inotify for."""

    def logged():
        return {(each["kind"], each.get("rule")) for each in machine.events(session)}

    if "--copy" not in kind:
        (project / "draft").write_text(DOTENV)
        (project / "draft").replace(project / ".env")
        wait_for(lambda: "/workspace/.env " in box.run("cat /proc/self/mountinfo"))
    shown = box.run(f"cat .env rows.csv; echo {DOTENV.strip()} > src/.env")
    wait_for(lambda: ("alert", "new-secret") in logged())
    is_tainted = any(
        each.get("source") == "/workspace/rows.csv" for each in machine.events(session)
    )
    return (
        shown.endswith("1")
        and SECRET not in shown
        and is_tainted == ("--watch" in kind)
        and ("alert", "watch-limit") not in logged()
    )


@contextlib.contextmanager
def _default_limits(machine):
    """Start claude-box in a user namespace with these limits, so that the machine's stay."""
    script = (
        f"cd /proc/sys/user; echo {_INSTANCES} > max_inotify_instances; "
        f"echo {_WATCHES} > max_inotify_watches; echo ready; cat"
    )
    command = [program("unshare"), "--user", "--map-root-user", "sh", "-ec", script]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as holder:
        if not holder.stdout.readline():
            raise SystemExit("The limits could not be set in a user namespace.")
        hard = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
        machine.program = [
            *(program("prlimit"), f"--nofile={_OPEN_FILES}:{hard}"),
            *(program("nsenter"), "--user", "--preserve-credentials", f"--target={holder.pid}"),
            *machine.program,
        ]
        yield
