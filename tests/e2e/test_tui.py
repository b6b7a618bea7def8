"""The TUI and the demo on a real terminal."""

import re
import signal
import subprocess
from pathlib import Path

import pytest

from tests.support.launcher import DOTENV
from tests.support.servers import wait_for

DETACH = "\x1cd"


def test_enter_attaches_to_claude_code_and_quitting_ends_nothing(machine, terminals, model):
    model.script("The first reply.")
    shop = machine.folder("shop", {".env": DOTENV})
    terminal = terminals(machine, "ui", "--prompt", "hello", cwd=shop, env=model.env, size=(80, 24))
    terminal.wait_for("unreadable")
    terminal.type("\r")
    terminal.wait_for(lambda: "The first reply." in terminal.text and "╭─ 1" not in terminal.text)
    terminal.type(DETACH)
    terminal.wait_for("1 running")
    terminal.type("q")
    assert terminal.wait() == 0 and terminal.is_restored
    [session] = machine.sessions()
    assert session["state"] == "running"
    assert f"still running: {session['id']}" in terminal.text


def test_a_terminal_that_takes_over_sends_the_tui_back_to_the_monitor(one_machine, terminals):
    shop = one_machine.folder("shop")
    terminal = terminals(one_machine, "ui", "--label", "one", "--shell", cwd=shop)
    terminal.wait_for("1 Mounts")
    terminal.type("\r")
    terminal.wait_for("claude-box:/workspace")
    terminals(one_machine, "attach", "one")
    terminal.wait_for("Detached from one: another terminal")


def test_the_launcher_probes_a_container_and_leaves_none(container_machine, terminals):
    shop = container_machine.folder("shop", {".env": DOTENV})
    terminal = terminals(container_machine, "ui", "--shell", cwd=shop, size=(120, 40))
    terminal.wait_for("unreadable")
    terminal.wait_for(f"BOX     {container_machine.engine}")
    terminal.type(" ")
    terminal.wait_for("not writable")
    terminal.type(" ")
    terminal.wait_for(lambda: re.search("probing a real box|rw +writable", terminal.text))
    terminal.type("q")
    assert terminal.wait() == 0
    wait_for(lambda: not container_machine.containers())


def test_with_stderr_redirected_help_is_printed_and_not_a_blank_screen(one_machine, terminals):
    terminal = terminals(one_machine, stderr=subprocess.DEVNULL)
    assert terminal.wait() == 0
    assert b"--ro" in terminal.output


def test_sigterm_restores_the_terminal(one_machine, terminals):
    terminal = terminals(one_machine, cwd=one_machine.folder("shop"))
    terminal.wait_for("1 Mounts")
    terminal.process.terminate()
    assert terminal.wait() == 128 + signal.SIGTERM and terminal.is_restored


def test_keys_typed_ahead_of_a_dialog_reach_it(one_machine, terminals):
    one_machine.folder("reference")
    terminal = terminals(one_machine, cwd=one_machine.folder("shop"))
    terminal.wait_for("1 Mounts")
    terminal.type("a~/reference\r")
    terminal.wait_for("$ claude-box --ro ~/reference ~/shop")


def test_a_login_starts_with_the_launchers_settings_and_the_launcher_comes_back(
    one_machine, terminals
):
    one_machine.write(".config/claude-box/profiles/mine.yaml", "engine: bubblewrap")
    terminal = terminals(one_machine, "ui", "--profile", "mine", cwd=one_machine.folder("shop"))
    terminal.wait_for("no credential")
    terminal.type("\r")
    terminal.wait_for("Log in now?")
    terminal.type("y")
    terminal.wait_for("oauth")
    assert [each["profile"] for each in one_machine.sessions()] == ["mine"]
    terminal.type("\x03")
    terminal.wait_for("Press enter to go back")
    terminal.type("\r")
    terminal.wait_for("1 Mounts")
    terminal.type("?")
    terminal.wait_for("Pick the workspace")


@pytest.mark.parametrize(
    ("ending", "size"), [("q", (120, 36)), (signal.SIGHUP, (80, 24)), (signal.SIGTERM, (120, 36))]
)
def test_the_demo_shows_a_real_box_and_leaves_nothing(one_machine, terminals, ending, size):
    scratch = one_machine.root / "tmp"
    scratch.mkdir()
    terminal = terminals(one_machine, "demo", env={"TMPDIR": scratch}, size=size)
    for shown in ("hidden by claude-box", "200 OK", "403 Forbidden"):
        terminal.wait_for(shown)
    if size == (120, 36):
        assert "idempotency key" in terminal.text and "Read-only file system" in terminal.text
    for row in (r"allow +docs\.shop\.test", r"DENY ×3 +tracker\.shop\.test", r"ASK +cdn\.shop"):
        terminal.wait_for(lambda row=row: re.search(row, terminal.text))
    assert "pk4J" not in terminal.text
    assert "idempotency" in next(scratch.glob("*/shop/findings.md")).read_text()
    supervisor = re.search(r'"pid": (\d+)', next(scratch.rglob("session.json")).read_text())[1]

    if ending == "q":
        terminal.type("\r")
        terminal.wait_for("is waiting")
        terminal.type(DETACH)
        terminal.wait_for("1 Sessions")
        terminal.type("q")
    else:
        terminal.process.send_signal(ending)
    assert terminal.wait() == (0 if ending == "q" else 128 + ending)
    assert b"claude-box attach" not in terminal.output
    assert not [*scratch.iterdir(), *one_machine.home.iterdir()]
    command_line = Path(f"/proc/{supervisor}/cmdline")
    wait_for(lambda: not command_line.exists() or not command_line.read_bytes())
