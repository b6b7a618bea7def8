"""The launcher's look. What a probe finds depends on the machine, so here the report is given."""

import os
from dataclasses import replace

import pytest

from claude_box.folders import Folders
from claude_box.launch.planning import make_plan
from claude_box.ui.app import ClaudeBoxApp
from claude_box.ui.launcher.preflight import client
from claude_box.ui.launcher.preflight.report import MountResult, Report, Secret, Stage
from tests.support.arguments import parse_request
from tests.support.launcher import User

ARGUMENTS = "--allow docs.example.org --model opus --ro ~/reference ~/shop ~/notes"
PROBED = Report(
    Stage.DONE,
    engine="bubblewrap",
    notes=("no memory limit: this host has no cgroup for it",),
    grants=("Claude Code from ~/.local/bin/claude, read-only",),
    files=18_204,
    scanned=True,
    unreadable=1,
    secrets=(
        Secret("/workspace/.env", "dotenv", "hidden", readable=False),
        Secret("/workspace/app/[id]/deploy/id_ed25519", "private-key", "in git", readable=True),
        Secret("/mnt/reference/.npmrc", "token", "watched", readable=True),
    ),
    protected=("/workspace/.git/config", "/workspace/.git/hooks"),
    watches=True,
    probes=(
        MountResult("/workspace", writable=True, as_planned=True),
        MountResult("/mnt/reference", writable=False, as_planned=True),
        MountResult("/mnt/notes", writable=True, as_planned=True),
    ),
    passed=17,
)
DIFFERING = replace(
    PROBED,
    probes=(MountResult("/mnt/reference", writable=True, as_planned=False), *PROBED.probes[::2]),
    failures=("/mnt/reference is writable",),
)
# Each view: the report, the keys, and what shows once it is drawn.
VIEWS = {
    "probed": (PROBED, (), "17 probes"),
    "scanning": (Report(files=12_000), (), "12,000 files"),
    "differing": (DIFFERING, ("enter",), "Cancel"),
    "settings": (PROBED, ("3",), "Label"),
    "picker": (PROBED, ("a",), "▸ shop"),
    "help": (PROBED, ("?",), "Pick the workspace"),
}


@pytest.mark.parametrize("size", [(120, 36), (80, 24)], ids=["120x36", "80x24"])
@pytest.mark.parametrize("view", VIEWS)
def test_view(view, size, shop, one_machine, snap_compare, monkeypatch):
    report, keys, text = VIEWS[view]

    async def inspect(request, folders):
        yield replace(report, plan=make_plan(request, folders, os.environ, terminal=True))

    async def show(pilot):
        user = User(pilot)
        await user.see("WRITE")
        await user.press(*keys)
        await user.see(text)

    monkeypatch.setattr(client, "reports", inspect)
    for name in ("reference", "notes"):
        one_machine.folder(name)
    app = ClaudeBoxApp(parse_request(ARGUMENTS.split()), Folders.of_user())
    assert snap_compare(app, terminal_size=size, run_before=show)
