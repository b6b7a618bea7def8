"""Runs the same script on the host and in a box, as an ordinary user, and compares the results.

Two scratch accounts are set up alike. One runs each script directly and the other in a box, so
neither finds what the other has downloaded. `.ci/tools` installs the tools that the scripts need.
"""

import contextlib
import os
import shutil
from pathlib import Path

import pytest

from tests.support.engines import machine_for

INSTALLED = Path(os.environ.get("CLAUDE_BOX_TEST_TOOLS") or "/opt/claude-box-tests")
TOOL_FOLDERS = [str(INSTALLED / each / "bin") for each in ("python", "node", "conda")]

PROJECT = "shop"
"""The folder in each home in which scripts run."""


def tarball(name):
    """The npm package of a real tool."""
    found = sorted(INSTALLED.glob(f"tarballs/{name}-*.tgz"))
    return found[0] if found else pytest.skip(f"needs {name}, which .ci/tools installs")


class Twins:
    def __init__(self, host, boxed):
        self.host, self.boxed = self.both = host, boxed
        self.stderr = ""
        """What claude-box itself said in the last `compare`."""
        for machine in self.both:
            machine.env["PATH"] = ":".join((*TOOL_FOLDERS, machine.env["PATH"]))
        self.write(".gitconfig", "[user]\nname = Ada\nemail = ada@shop.test\n")
        self.write(f"{PROJECT}/README", "shop\n")

    def need(self, *programs):
        for program in programs:
            if not shutil.which(program, path=self.host.env["PATH"]):
                pytest.skip(f"needs {program}, which .ci/tools installs")

    def write(self, path, content):
        """Write a file in both homes."""
        for machine in self.both:
            machine.write(path, content)

    def export(self, **variables):
        for machine in self.both:
            machine.env |= variables

    def prepare(self, script):
        """Run a script in both projects, outside any box. It must succeed."""
        for machine in self.both:
            machine.shell(script, cwd=machine.home / PROJECT)

    def compare(self, *options, folder=PROJECT, failing=(), **steps):
        """Run the steps in order, on the host and in one box. Returns each one's output by name.

        Each step's stdout and exit status must be the same on both sides, and it must succeed
        unless `failing` names it. To compare its stderr too, end it with `2>&1`.
        """
        script = _script(steps)
        outside = self.host.shell(f"sh -c '{_quoted(script)}'", cwd=self.host.home / folder)
        inside = self.boxed.run(*options, "--exec", script, self.boxed.home / folder)
        self.stderr = inside.stderr
        return self._same(steps, failing, outside, inside)

    def afterwards(self, failing=(), **steps):
        """Compare what the two runs have left, by running the steps outside any box."""
        script = f"sh -c '{_quoted(_script(steps))}'"
        runs = (machine.shell(script, cwd=machine.home / PROJECT) for machine in self.both)
        return self._same(steps, failing, *runs)

    def offline(self, script, host_cache):
        """Return what a script prints in a box with no network, after `compare` has downloaded.

        It must work from the workspace's own caches. For the account that has downloaded only on
        the host it must fail, until that account chooses to bring `host_cache` along.
        """
        kept = self.boxed.run("--exec", script, self.boxed.home / PROJECT)
        assert kept.returncode == 0, kept.stdout + kept.stderr
        launch = ("--exec", script, self.host.home / PROJECT)
        assert self.host.run(*launch).returncode != 0
        brought = self.host.run("--host-cache", host_cache, *launch)
        assert (brought.returncode, brought.stdout) == (0, kept.stdout), brought.stderr
        return kept.stdout.strip()

    def _same(self, steps, failing, outside, inside):
        assert inside.returncode == 0, inside.stderr
        expected = _results(steps, outside.stdout, self.host)
        for name, (_, status) in expected.items():
            assert (status != "0") == (name in failing), f"on the host, {name}: {outside}"
        assert _results(steps, inside.stdout, self.boxed) == expected, inside.stderr
        return {name: output for name, (output, _) in expected.items()}


def _script(steps):
    return "".join(f"(\nset -e\n{text}\n); printf '\\0%s\\0' $?\n" for text in steps.values())


def _quoted(script):
    return script.replace("'", "'\\''")


def _results(steps, output, machine):
    """The two accounts differ in their folder's name alone."""
    fields = output.replace(str(machine.root), "ROOT").split("\0")
    pairs = zip(map(str.strip, fields[:-1:2]), fields[1::2], strict=True)
    return dict(zip(steps, pairs, strict=True))


@pytest.fixture
def twins():
    with contextlib.ExitStack() as cleanup:
        yield Twins(*(cleanup.enter_context(machine_for("bubblewrap-user")) for _ in range(2)))
