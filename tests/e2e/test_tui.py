"""The TUI and the demo on a real terminal."""

import re
import signal
import subprocess
import time

import pytest

from claude_box.ui.monitor.held import SETTLE_SECONDS
from tests.support.launcher import DOTENV
from tests.support.processes import command_line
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
    terminal.wait_for("1 idle")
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


@pytest.mark.parametrize(("ending", "size"), [("q", (120, 36)), (signal.SIGHUP, (80, 24))])
def test_the_demo_shows_a_real_box_and_leaves_nothing(one_machine, terminals, ending, size):
    scratch = one_machine.root / "tmp"
    scratch.mkdir()
    terminal = terminals(one_machine, "demo", env={"TMPDIR": scratch}, size=size)
    terminal.wait_for("HELD api-guide → cdn.shop.test")
    terminal.wait_for("Press y to allow it once")
    supervisors = [
        re.search(r'"pid": (\d+)', each.read_text())[1] for each in scratch.rglob("session.json")
    ]
    assert len(supervisors) == 3

    if ending == "q":
        follow_the_captions(terminal, next(scratch.glob("*/shop")))
        terminal.type("q")
    else:
        terminal.process.send_signal(ending)
    assert terminal.wait() == (0 if ending == "q" else 128 + ending)
    assert b"claude-box attach" not in terminal.output
    assert not [*scratch.iterdir(), *one_machine.home.iterdir()]
    wait_for(lambda: not any(map(command_line, supervisors)))


def follow_the_captions(terminal, shop):
    for row in (r"allow +docs\.shop\.test", r"DENY ×3 +tracker\.shop\.test", r"ASK +cdn\.shop"):
        terminal.wait_for(lambda row=row: re.search(row, terminal.text))
    terminal.wait_for(lambda: re.search(r"working +Bash tail -f deploy", terminal.text))
    terminal.type("\r")
    terminal.wait_for("is waiting")
    terminal.type(DETACH)
    terminal.wait_for("1 Sessions")
    time.sleep(2 * SETTLE_SECONDS)
    terminal.type("y")
    terminal.wait_for("Press j until")
    terminal.type("j")
    for shown in ("idempotency key", "Read-only file system", "hidden by claude-box", "403 Forb"):
        terminal.wait_for(shown)
    assert "pk4J" not in terminal.text
    terminal.type("j")
    terminal.wait_for("Press c to review")
    terminal.type("c")
    terminal.wait_for("D  NOTES.md")
    assert not (shop / "NOTES.md").exists()
    terminal.type("U")
    terminal.wait_for("Cancel")
    terminal.type("y")
    terminal.wait_for("Press q to end the demo")
    assert (shop / "NOTES.md").exists()


def test_a_light_terminal_gets_the_light_theme_and_it_is_not_remembered(one_machine, terminals):
    terminal = terminals(
        one_machine, "ui", cwd=one_machine.folder("shop"), env={"COLORTERM": "truecolor"}
    )
    terminal.board.feed_host_data(b"\x1b]11;rgb:ff/ff/ff\a")
    terminal.wait_for("1 Mounts")
    assert b"48;2;251;250;247" in terminal.output
    terminal.type("q")
    assert terminal.wait() == 0 and terminal.is_restored
    assert not list(one_machine.home.rglob("theme"))


def test_a_session_is_resumed_prompted_and_entered_from_its_row(one_machine, terminals, model):
    model.script("The first reply.")
    shop = one_machine.folder("shop")
    done = one_machine.run("--label", "talk", "-p", "hello", cwd=shop, env=model.env)
    assert done.returncode == 0, done.stderr
    terminal = terminals(one_machine, "ui", cwd=shop, env=model.env, size=(160, 40))
    terminal.wait_for("1 Mounts")
    terminal.type("\x1b")
    terminal.wait_for("enter resume")
    terminal.type("\r")
    terminal.wait_for(lambda: "The first reply." in terminal.text and "Egress" not in terminal.text)
    terminal.type(DETACH)
    terminal.wait_for("p prompt")
    terminal.type("p")
    terminal.wait_for("Send a prompt to talk")
    terminal.type("once more\r")
    terminal.wait_for(lambda: "once more" in terminal.text and "● Done." in terminal.text)
    terminal.wait_for(lambda: b"]9;claude-box: talk has finished its turn" in terminal.output)
    terminal.type("o")
    terminal.wait_for(lambda: "@claude-box:" in terminal.text and "Egress" not in terminal.text)
    terminal.type("touch from-the-shell; exit\r")
    terminal.wait_for("1 Sessions")
    assert (shop / "from-the-shell").exists()

    terminal.type("c")
    terminal.wait_for("A  from-the-shell")
    terminal.type("U")
    terminal.wait_for("Stop talk first?")
    terminal.type("y")
    terminal.wait_for("Undo talk?")
    assert (shop / "from-the-shell").exists()
    terminal.type("y")
    terminal.wait_for("Restored 1 file")
    assert not (shop / "from-the-shell").exists()
    terminal.type("[[")
    terminal.wait_for("To go on in a box: claude-box resume")
