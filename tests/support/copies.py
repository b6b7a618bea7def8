"""A project with `--copy` sessions on it, driven through the command line."""

import json

from tests.support.machine import Machine
from tests.support.trees import account

_USER = "[user]\nname=Ada\nemail=ada@example.org\n[init]\ndefaultBranch=main\n"
_SUBMODULES = '[protocol "file"]\nallow=always\n'


class Project:
    def __init__(
        self, machine, script="", start="git init -q; seq 9 >a; git add .; git commit -qm one"
    ):
        self.machine, self.top = machine, machine.folder("shop")
        machine.write(".gitconfig", _USER + _SUBMODULES)
        self.host(f"{start}\n{script}")

    def host(self, script):
        return self.machine.shell(script, cwd=self.top).stdout

    def agent(self, script, *options, label="work"):
        """Runs a session that works in a copy."""
        arguments = ("--copy", "--label", label, *options, "--exec", f"set -e\n{script}")
        done = self.machine.run(*arguments, self.top)
        assert done.returncode == 0, done.stdout + done.stderr

    def start_agent(self):
        """Starts a session that goes on until it is stopped. `more` gives it work."""
        done = self.machine.run(
            "--copy", "--detach", "--label", "work", "--exec", "sleep 600", self.top
        )
        assert done.returncode == 0, done.stderr

    def more(self, script):
        return self.box("exec", "work", "sh", "-ec", script).stdout

    def box(self, *arguments, status=0):
        done = Machine.run(self.machine, *arguments, cwd=self.top)  # It adds no --engine.
        assert status in (None, done.returncode), done.stdout + done.stderr
        assert "Traceback" not in done.stderr
        return done

    def apply(self, *arguments, status=0):
        return self.box("apply", "work", "--yes", *arguments, status=status).stderr

    def files(self):
        return account(self.top, [".git"])

    def states(self):
        return {each["label"]: each["copy"] for each in self.machine.sessions()}

    @property
    def copy(self):
        (settings,) = self.machine.state.glob("sessions/*/copy.json")
        return type(self.top)(json.loads(settings.read_text())["tree"])
