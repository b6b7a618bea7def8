"""The launcher's look. What a probe finds depends on the machine, so here the report is given."""

import os
from dataclasses import replace

import pytest

from claude_box.config.project import Project
from claude_box.errors import BoxError
from claude_box.folders import Folders
from claude_box.launch.groups import expand
from claude_box.launch.planning import make_plan
from claude_box.session import daemon
from claude_box.session.unrecorded import NoSnapshot
from claude_box.store.record import MountRecord
from claude_box.ui.app import ClaudeBoxApp
from claude_box.ui.launcher.preflight import client
from claude_box.ui.launcher.preflight.report import MountResult, Report, Secret, Stage
from tests.support.arguments import parse_request
from tests.support.launcher import User
from tests.support.servers import wait_for

ARGUMENTS = "--allow docs.example.org --model opus --ro ~/reference ~/shop ~/notes"
PROBED = Report(
    Stage.DONE,
    engine="bubblewrap",
    notes=("no memory limit: this host has no cgroup for it",),
    routine=("no memory limit: this host has no cgroup for it",),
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
    "settings": (PROBED, ("3",), "Resume"),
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
        await user.until(lambda: user.launcher.panes.summary.open_choices)
        await user.press(*keys)
        await user.see(text)

    monkeypatch.setattr(client, "reports", inspect)
    for name in ("reference", "notes"):
        one_machine.folder(name)
    app = ClaudeBoxApp(parse_request(ARGUMENTS.split()), Folders.of_user())
    assert snap_compare(app, terminal_size=size, run_before=show)


LONG = "決済サービス-🚀-payments-gateway-with-a-very-long-name-that-nobody-would-type-twice"
SHARED = f"""extends: dev
mounts: [{{path: ../{LONG}, mode: ro, name: 資料}}]
env: {{DATABASE_URL: null, CI: "1"}}
network: {{allow: [docs.example.org], deny: [tracker.example.net]}}
"""
# Each dialog: the keys, and what shows once it is drawn.
DIALOGS = {
    "trust": (("T",), "DATABASE_URL"),
    "profiles": (("p", "down"), "can reach github"),
    "left-out": (("b", "space"), "Takes from"),
    "finder": (("f",), "repository"),
    "prompt": (("t",), "The first message"),
}


@pytest.fixture
def busy_project(shop, one_machine, monkeypatch):
    """Opens the launcher on a project with a trusted file, and long, CJK and emoji names."""

    async def inspect(request, folders):
        plan = make_plan(request, folders, os.environ, terminal=True)
        secret = Secret(f"/mnt/資料/{LONG}/🔑.pem", "private-key", "hidden", readable=False)
        probes = (PROBED.probes[0], MountResult("/mnt/資料", writable=False, as_planned=True))
        yield replace(PROBED, plan=plan, secrets=(*PROBED.secrets[:2], secret), probes=probes)

    monkeypatch.setattr(client, "reports", inspect)
    monkeypatch.setattr("claude_box.launch.planning.expand", expand_github_only)
    one_machine.folder(f"{LONG}/.git")
    one_machine.write(shop / ".claude-box.yaml", SHARED)
    project = Project(Folders.of_user(), shop)
    project.trust(project.read_shared())
    prompt = (
        "再試行を追加してください 🙏 "
        + "Keep the public interface as it is. " * 3
        + "\nRun the tests."
    )
    request = parse_request(["--label", "支払い🚀", "--prompt", prompt])
    return lambda: ClaudeBoxApp(request, Folders.of_user())


def expand_github_only(rules, *rest):
    """The other groups' hosts depend on the machine."""
    return expand(tuple(rule for rule in rules if rule not in ("pypi", "npm")), *rest)


@pytest.mark.parametrize("theme", ["claude-box", "claude-box-light"])
@pytest.mark.parametrize("size", [(80, 24), (120, 36), (200, 50)], ids="{0[0]}x{0[1]}".format)
def test_long_and_wide_names(size, theme, busy_project, snap_compare):
    async def show(pilot):
        pilot.app.theme = theme
        await User(pilot).see("17 probes")

    assert snap_compare(busy_project(), terminal_size=size, run_before=show)


@pytest.mark.parametrize("dialog", DIALOGS)
def test_dialog(dialog, busy_project, snap_compare):
    keys, text = DIALOGS[dialog]

    async def show(pilot):
        user = User(pilot)
        await user.see("17 probes")
        await user.press(keys[0])
        await user.until(
            lambda: user.app.screen is not user.launcher and "ooking…" not in user.text
        )
        await user.press(*keys[1:])
        await user.see(text)

    assert snap_compare(busy_project(), terminal_size=(80, 24), run_before=show)


@pytest.mark.parametrize("dialog", ["second-agent", "progress", "no-snapshot"])
def test_question_at_launch(dialog, busy_project, shop, stage, snap_compare, monkeypatch):
    def start(plan, folders, progress):
        if dialog == "no-snapshot":
            raise NoSnapshot(f"no snapshot of ~/{LONG}: No space left on device")
        progress("taking a snapshot", 12_000, 48_000)
        wait_for(lambda: not app.is_running)
        raise BoxError("that will do")

    async def show(pilot):
        user = User(pilot)
        await user.see("17 probes")
        await user.see("1 running" if dialog == "second-agent" else "esc sessions")
        await user.press("enter")
        await user.see(shown)

    shown = {"second-agent": "Share the folder", "progress": "12,000", "no-snapshot": "Cancel"}[
        dialog
    ]
    monkeypatch.setattr(daemon, "launch", start)
    if dialog == "second-agent":
        (stage.folders.running / "aaaaaa").mkdir(parents=True, exist_ok=True)
        mounts = (MountRecord(str(shop), "/workspace", writable=True),)
        stage.session(
            "aaaaaa", label=LONG[:40], command="claude", workspace=str(shop), mounts=mounts
        )
    app = busy_project()
    assert snap_compare(app, terminal_size=(80, 24), run_before=show)
