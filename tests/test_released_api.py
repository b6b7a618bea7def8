"""The entry points, and the names that an engine written against the first release uses."""

import importlib
import inspect
import subprocess
import sys
from importlib.metadata import entry_points

import pytest

from claude_box import __version__
from claude_box.engines import interface
from claude_box.policy.profile import EngineName

# module: {name: its fields, or its parameters, in order}
NAMES = {
    "engines.interface": {
        "BoxSpec": "name folder home workdir placements command env path limits ports",
        "Stdio": "stdin stdout stderr terminal",
        "Shortfall": "name reason",
        **dict.fromkeys(("Engine", "Box", "Process", "Meanwhile", "LASTING_GUARDS")),
        **dict.fromkeys(("Placement", "Limits")),
    },
    "engines.choice": {
        "choose": "plan",
        "survey_engines": "untrusted",
        "builder": "wanted",
        **dict.fromkeys(("ENGINES", "CONTAINER_ENGINES", "ImageMissing", "EngineStatus")),
        "EngineName": None,
    },
    "policy.layout": {
        "Bind": "source target writable",
        "File": "target content writable executable",
        "Scratch": "target",
        "Link": "target points_to",
        "Placement": None,
    },
    "policy.plan": {"Limits": "memory pids timeout"},
    "errors": {"BoxError": None},
}

# member: its parameters, or None for a property
ENGINE = {
    **dict.fromkeys(("name", "uses_host_system", "shortfalls")),
    "check": "",
    "command_line": "spec",
    "start": "spec stdio meanwhile",
}
BOX = {
    **dict.fromkeys(("listeners", "shortfalls")),
    **dict.fromkeys(("wait", "release", "kill", "close"), ""),
    "signal": "number",
    "spawn": "command stdio",
    "new_socket": "family",
    "read_link": "path",
    "cover": "source target",
}


def members(protocol):
    return {
        name: None if isinstance(member, property) else " ".join(parameters(member)[1:])
        for name, member in inspect.getmembers(protocol)
        if not name.startswith("_")
    }


def parameters(function):
    return list(inspect.signature(function).parameters)


@pytest.mark.parametrize("module", NAMES)
def test_released_names_stay_where_they_were_and_take_what_they_took(module):
    for name, spelled in NAMES[module].items():
        found = getattr(importlib.import_module(f"claude_box.{module}"), name)
        if spelled:
            released = spelled.split()
            assert parameters(found)[: len(released)] == released
            inspect.signature(found).bind(*released)


def test_an_engine_needs_no_member_that_it_did_not_need_then():
    assert members(interface.Engine) == ENGINE
    assert members(interface.BasicBox) == BOX
    assert members(interface.Box).items() >= BOX.items()


def test_a_box_with_only_the_released_members_gets_the_newer_ones():
    box = interface.with_defaults(type("OldBox", (), dict.fromkeys(BOX, "its own"))())
    assert {getattr(box, name) for name in BOX} == {"its own"}
    assert all(hasattr(box, name) for name in members(interface.Box))


def test_the_released_engine_names_stay():
    assert set(EngineName) >= {"auto", "bubblewrap", "podman", "docker"}


def test_the_installed_program_is_run_program():
    (script,) = entry_points(group="console_scripts", name="claude-box")
    assert script.value == "claude_box.cli.main:run_program"


@pytest.mark.parametrize(
    "start",
    [
        ["-m", "claude_box"],
        ["-c", "from claude_box.cli.main import run_program; raise SystemExit(run_program())"],
    ],
)
def test_each_entry_point_runs_a_command_and_exits_with_its_status(start):
    def run(word):
        return subprocess.run([sys.executable, *start, word], capture_output=True, text=True)

    assert run("--version").stdout == f"claude-box {__version__}\n"
    assert run("--no-such-option").returncode == 2


RELEASED_ENGINE = f"""
from claude_box.cli.main import run_program
from claude_box.engines.bubblewrap import Bubblewrap

class ReleasedBox:
    def __init__(self, box):
        vars(self).update({{name: getattr(box, name) for name in {list(BOX)}}})

start = Bubblewrap.start
Bubblewrap.start = lambda *args, **options: ReleasedBox(start(*args, **options))
raise SystemExit(run_program())
"""


@pytest.mark.box
def test_a_box_with_only_the_released_members_runs_a_session(one_machine, http_server):
    one_machine.program = [sys.executable, "-c", RELEASED_ENGINE]
    command = f"curl -sS {http_server.url}"
    done = one_machine.run(one_machine.folder("shop"), *http_server.allowed, "--exec", command)
    assert (done.returncode, done.stdout) == (0, "hello\n"), done.stderr
    assert "this engine does not redirect their connections" in done.stderr
