"""Projects with secrets and history, and a box that takes commands while the host changes them."""

import contextlib
import os
import signal
from pathlib import Path

from tests.support.processes import children_of
from tests.support.servers import wait_for

SECRET = "s3cr3t-made-up"
DOTENV = f"API_TOKEN={SECRET}\n"
PRIVATE_KEY = f"-----BEGIN OPENSSH PRIVATE KEY-----\n{SECRET}\n"
STAND_IN = "hidden by claude-box"


def repository(machine, name="shop", tracked=None, untracked=None):
    root = machine.folder(name, {"README": "shop\n", **(tracked or {})})
    machine.shell(
        "git init -qb main; git config user.name Ada; git config user.email ada@example.org\n"
        "git add -A; git commit -qm first",
        cwd=root,
    )
    return machine.folder(name, untracked)


def attempts(machine, arguments, *commands, **options):
    """The commands that succeed, when each is tried in turn in one box."""
    script = "".join(
        f"({command}) >/dev/null 2>&1 && echo {number}\n" for number, command in enumerate(commands)
    )
    done = machine.run(*arguments, "--exec", script + "true", **options)
    assert done.returncode == 0, done.stderr
    return [commands[int(number)] for number in done.stdout.split()]


def alerts(machine, rule=None):
    """(rule, path) for each, or the paths of one rule."""
    raised = [(e["rule"], e.get("path")) for e in machine.events() if e["kind"] == "alert"]
    return [path for each, path in raised if each == rule] if rule else raised


def taints(machine):
    return [(e["taint"], e["source"]) for e in machine.events() if e["kind"] == "taint"]


def state_of_process(pid):
    return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2][0]


def watchdog_of(supervisor):
    """The child that is a fork of the supervisor, and leads a session of its own."""
    own = Path(f"/proc/{supervisor}/cmdline").read_bytes()
    for pid in children_of(supervisor):
        with contextlib.suppress(OSError):
            if Path(f"/proc/{pid}/cmdline").read_bytes() == own and os.getsid(pid) == pid:
                return pid
    raise AssertionError("the supervisor has no watchdog")


class LiveBox:
    """A running session whose command is a shell."""

    def __init__(self, machine, *arguments):
        self.process = machine.spawn(*arguments, "--exec", "exec sh")
        self.run("true")

    def run(self, command):
        """Its output and errors."""
        self.process.stdin.write(f"({command}) 2>&1 </dev/null; printf '\\n@done\\n'\n")
        self.process.stdin.flush()
        lines = []
        while (line := self.process.stdout.readline()) != "@done\n":
            assert line, self.process.stderr.read()
            lines.append(line)
        return "".join(lines).rstrip("\n")

    def wait_until_watching(self, folder):
        inode = f"ino:{folder.stat().st_ino:x} "
        wait_for(lambda: any(inode in info for info in self._descriptors()))

    def _descriptors(self):
        for info in Path(f"/proc/{self.process.pid}/fdinfo").iterdir():
            with contextlib.suppress(OSError):
                yield info.read_text()

    @contextlib.contextmanager
    def supervisor_paused(self):
        """Holds open the gap between a guard's fall and its return.

        The watchdog is stopped too, or it would pause the box.
        """
        watchdog = watchdog_of(self.process.pid)
        os.kill(watchdog, signal.SIGSTOP)
        wait_for(lambda: state_of_process(watchdog) == "T")
        self.process.send_signal(signal.SIGSTOP)
        os.waitid(os.P_PID, self.process.pid, os.WSTOPPED)
        try:
            yield
        finally:
            self.process.send_signal(signal.SIGCONT)
            os.kill(watchdog, signal.SIGCONT)

    def finish(self):
        """What claude-box said."""
        _, said = self.process.communicate("exit 0\n", timeout=60)
        assert self.process.returncode == 0, said
        return said
