"""Runs the first release of claude-box, taken from git's history, with this Python."""

import subprocess
import sys
from pathlib import Path

COMMIT = "c6d069d"
FILES = Path(__file__).with_name("files")
"""A home folder that this release wrote. Its `config` and `state` are the XDG folders."""
_MAIN = "from claude_box.cli.main import run_program; run_program()"


def install(machine):
    """Unpack the release on the machine, and return the command that runs it."""
    checkout, target = Path(__file__).parents[2], machine.root / COMMIT
    git = ["git", "-c", f"safe.directory={checkout}", "-C", checkout]
    archive = subprocess.check_output([*git, "archive", COMMIT])
    target.mkdir()
    subprocess.run(["tar", "-xC", target], input=archive, check=True)
    return ["/usr/bin/env", f"PYTHONPATH={target}/tui", sys.executable, "-Pc", _MAIN]
