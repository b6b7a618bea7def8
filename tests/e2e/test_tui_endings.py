"""A signal or a closed window ends the TUI in good order, whatever it is doing."""

import signal
import time

import pytest

from claude_box.terminal.signals import ENDINGS


@pytest.mark.parametrize("number", ENDINGS)
def test_a_signal_to_a_busy_tui_leaves_a_clean_terminal(one_machine, terminals, number):
    terminal = terminals(one_machine, cwd=one_machine.folder("shop"), size=(120, 36))
    terminal.wait_for("1 Mounts")
    terminal.type("?" + "\t" * 40)
    terminal.wait_for("Pick the workspace")
    terminal.type("?" * 9)
    terminal.process.send_signal(number)
    assert terminal.wait() == 128 + number
    assert terminal.is_restored and terminal.text == ""


def test_a_signal_while_it_is_attached_ends_the_tui_and_not_the_session(one_machine, terminals):
    terminal = terminals(one_machine, "ui", "--shell", cwd=one_machine.folder("shop"))
    terminal.wait_for("1 Mounts")
    terminal.type("\r")
    terminal.wait_for("claude-box:/workspace")
    terminal.process.terminate()
    assert terminal.wait() == 128 + signal.SIGTERM
    assert terminal.is_restored and b"Traceback" not in terminal.output
    assert [each["state"] for each in one_machine.sessions()] == ["running"]


def test_it_ends_when_a_stalled_terminal_is_closed(one_machine, terminals):
    terminal = terminals(one_machine, cwd=one_machine.folder("shop"), size=(120, 36))
    terminal.wait_for("1 Mounts")
    for _ in range(30):  # Each key draws a frame, and nothing reads them.
        terminal.type("?")
        time.sleep(0.1)
    terminal.hang_up()
    assert terminal.wait() != 0  # A failed read of the keys may come before SIGHUP.


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGHUP, signal.SIGINT])
def test_an_undo_that_has_begun_is_finished_however_often_a_signal_comes(
    one_machine, terminals, number
):
    files = {f"{n}.txt": f"{n}\n" for n in range(1500)}
    shop = one_machine.folder("shop", files)
    one_machine.run("--snapshot", "--exec", "rm *", shop)
    terminal = terminals(one_machine, "ui", cwd=shop, size=(120, 36))
    for shown, key in (("1 ended", "\x1b"), ("1 Sessions", "c"), ("0.txt", "U"), ("Cancel", "y")):
        terminal.wait_for(shown)
        terminal.type(key)
    terminal.wait_for(lambda: any(shop.iterdir()))

    def has_ended():
        terminal.process.send_signal(number)
        return terminal.process.poll() is not None

    terminal.wait_for(has_ended)
    assert {each.name: each.read_text() for each in shop.iterdir()} == files
