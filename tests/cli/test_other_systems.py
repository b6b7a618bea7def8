"""On a system that is not Linux, every way in says so. The systems are imitated, not real."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from claude_box import __version__

ROOT = Path(__file__).parents[2]
BIN = Path(sys.executable).parent
WAYS_IN = [str(BIN / "claude-box"), str(BIN / "claude-boxed"), "-m"]

IMITATE = """
import os, pkgutil, runpy, sys
sys.platform, release, way_in = sys.argv[1:4]
del sys.argv[1:4]
os.uname = lambda: os.uname_result(("", "", release, "", ""))
if sys.platform == "win32":
    del os.uname, os.getuid, os.fork
if "WSL2" not in release:
    sys.modules.update(dict.fromkeys(["fcntl", "pwd", "grp", "termios", "resource", "ctypes"]))
if way_in == "-m":
    runpy.run_module("claude_box", run_name="__main__")
else:
    runpy.run_path(way_in, run_name="__main__")
"""


def run(platform, release, way_in, *arguments):
    command = [sys.executable, "-Ic", IMITATE, platform, release, way_in, *arguments]
    return subprocess.run(command, capture_output=True, text=True)


@pytest.mark.parametrize(
    ("platform", "uname", "name", "advice"),
    [
        ("darwin", "Darwin 24.1.0", "macOS", "Linux virtual machine"),
        ("win32", "MINGW64_NT-10.0 3.5.4", "Windows", "WSL2"),
        ("linux", "Linux 4.4.0-19041-Microsoft", "WSL1", "wsl --set-version"),
        ("haiku", "haiku 1", "haiku", "Linux virtual machine"),
    ],
)
def test_every_way_in_names_the_system_and_what_to_do(platform, uname, name, advice, tmp_path):
    system, release = uname.split()
    shutil.copytree(ROOT / "scripts", tmp_path / "scripts")
    for file in ("pyproject.toml", "constraints.txt"):
        shutil.copy(ROOT / file, tmp_path)
    (tmp_path / "uname").write_text(f'#!/bin/sh\n[ "$1" = -s ] && echo {system} || echo {uname}\n')
    (tmp_path / "uname").chmod(0o755)
    path = {"PATH": f"{tmp_path}:{os.environ['PATH']}"}
    answers = [run(platform, release, way_in, ".") for way_in in WAYS_IN]
    answers += [subprocess.run(tmp_path / "scripts/run", env=path, capture_output=True, text=True)]

    ((status, output, message),) = {(e.returncode, e.stdout, e.stderr) for e in answers}
    assert (status, output) == (125, "")
    assert message.startswith(f"claude-box: a box needs a Linux kernel, and this is {name}\n")
    assert advice in message
    assert not (tmp_path / ".venv").exists()


def test_version_and_help_still_answer():
    version, usage = (run("win32", "", WAYS_IN[0], each) for each in ("--version", "--help"))
    assert (version.returncode, version.stdout) == (0, f"claude-box {__version__}\n")
    assert (usage.returncode, usage.stderr) == (0, "")
    assert "WSL2" in usage.stdout


def test_wsl2_counts_as_linux():
    listed = run("linux", "5.15.167.4-microsoft-standard-WSL2", WAYS_IN[0], "ls", "--json")
    assert (listed.returncode, listed.stdout.strip()) == (0, "[]")
