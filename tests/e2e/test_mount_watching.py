"""Changes in the mounts raise their alerts while the session runs, whatever the tree's size."""

import shutil
import sys

import pytest

from tests.support.servers import wait_for
from tests.support.workspaces import DOTENV, LiveBox, alerts, repository


def patched(machine, code):
    """Run claude-box with a change to its watcher."""
    imports = "import time; from claude_box.guards.watching import audit, mount_watcher"
    run = "from claude_box.cli.main import run_program; run_program()"
    machine.program = [sys.executable, "-c", f"{imports}\n{code}\n{run}"]


def limit_inotify(machine, setting, value):
    """Set the limit in a user namespace of the test's own, so the machine's stays as it is."""
    script = f'echo {value} > /proc/sys/user/max_inotify_{setting} && exec "$@"'
    unshare = [shutil.which("unshare"), "--user", "--map-root-user"]
    machine.program = [*unshare, "sh", "-c", script, "sh", *machine.program]


@pytest.mark.parametrize("exists", [True, False], ids=["existing", "new"])
def test_a_file_that_is_written_and_kept_open_is_examined(one_machine, exists):
    files = {"api/.env": "A=1\n", "api/.mcp.json": ""} if exists else {"api/main": ""}
    shop = repository(one_machine, tracked=files)
    box = LiveBox(one_machine, shop)
    box.wait_until_watching(shop / "api")
    with (shop / "api/.env").open("a") as dotenv, (shop / "api/.mcp.json").open("a") as servers:
        # Once this is reported, the files above have been examined while they were harmless.
        (shop / "api/.envrc").write_text("use nix\n")
        wait_for(lambda: "/workspace/api/.envrc" in alerts(one_machine, "host-run-file"))
        print(DOTENV, file=dotenv, flush=True)
        wait_for(lambda: alerts(one_machine, "new-secret") == ["/workspace/api/.env"])
        print("{}", file=servers, flush=True)
        wait_for(lambda: "/workspace/api/.mcp.json" in alerts(one_machine, "host-run-file"))


STALLED_SCAN = """
scan = mount_watcher.Walk.scan_folder
mount_watcher.Walk.scan_folder = lambda walk, folder, earlier: (
    [folder]
    if folder.endswith("/endless") and not time.sleep(0.005)
    else scan(walk, folder, earlier)
)
"""
NO_RESCAN = "mount_watcher._SHORTEST_RESCAN_SECONDS = 3600\n"
SMALL_BUDGET = "from claude_box.guards.watching import watches; watches.MOST_WATCHES = 3\n"


@pytest.mark.parametrize("case", ["first-scan", "over-budget", "watches", "instances"])
def test_the_top_and_host_run_files_do_not_wait_for_a_scan_of_the_tree(one_machine, case):
    tracked = {"a/b/c/.claude/skills/x/SKILL.md": "", "endless/x": ""}
    shop = repository(one_machine, tracked=tracked)
    patched(
        one_machine,
        {"first-scan": STALLED_SCAN, "over-budget": NO_RESCAN + SMALL_BUDGET}.get(case, NO_RESCAN),
    )
    if case in ("watches", "instances"):
        limit_inotify(one_machine, case, 0)
    box = LiveBox(one_machine, shop)
    for path in (".mcp.json", ".claude/settings.json", "a/b/c/.claude/skills/x/run.sh", ".env"):
        box.run(f"mkdir -p $(dirname {path}); echo {DOTENV.strip()} > {path}")
        wait_for(lambda: f"/workspace/{path}" in dict(map(reversed, alerts(one_machine))))  # noqa: B023
    assert bool(alerts(one_machine, "watch-limit")) == (case != "first-scan")


def test_a_new_file_at_the_top_of_35000_folders_raises_an_alert_at_once(one_machine):
    shop = one_machine.folder("shop")
    for number in range(35_000):
        (shop / f"{number % 50}/{number}").mkdir(parents=True)
    box = LiveBox(one_machine, shop)
    wait_for(lambda: alerts(one_machine, "watch-limit"))
    for name in (".envrc", ".mcp.json"):  # The first may be met by a scan that is under way.
        box.run(f"echo x > {name}")
        wait_for(lambda: f"/workspace/{name}" in alerts(one_machine, "host-run-file"))  # noqa: B023


@pytest.mark.parametrize(
    "step",
    [
        "audit.Audit.check_mounts",
        "mount_watcher.Walk.scan_folder",
        "mount_watcher.MountWatcher._on_change",
    ],
)
def test_an_error_in_the_watcher_ends_the_session(one_machine, step):
    patched(one_machine, f"{step} = lambda *_: 1 / 0")
    done = one_machine.run(
        one_machine.folder("shop"),
        "--exec",
        "for n in $(seq 300); do touch $n; sleep 0.1; done; echo ran on",
    )
    assert (done.returncode, done.stdout) == (125, ""), done.stderr
    assert "ZeroDivisionError" in done.stderr
