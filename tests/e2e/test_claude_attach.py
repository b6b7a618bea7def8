"""The real Claude Code, across a detach and a resize."""

import subprocess

import pytest

from tests.support.model import bash
from tests.support.sessions import output_has

RULE = "─"


def launch(machine, terminals, model):
    terminal = terminals(machine, "--label", "shop", machine.folder("shop"), env=model.env)
    terminal.wait_for("bypass permissions")
    return terminal


def ask(terminal, text):
    terminal.type(text)
    terminal.wait_for(text)
    terminal.type("\r")


def test_launch_detach_resize_and_attach_again(machine, terminals, model):
    wait = "until [ -e go ]; do sleep .05; done"
    model.script("The first reply.", bash(wait), "Said to nobody.", "The third reply.")
    first = launch(machine, terminals, model)
    ask(first, "say something")
    first.wait_for("The first reply.")
    assert RULE * 100 in first.text
    modes = [number for number in (1000, 1004, 1006) if first.mode(number)]
    keyboard, alternate = first.board.keyboard.kitty_flags, first.board.blitter.in_alt_screen
    assert modes and keyboard
    ask(first, "now work alone")
    first.wait_for(lambda: len(model.turns) == 2)
    first.type("\x1b[92;5ud")
    assert first.wait() == 0 and first.is_restored

    machine.write("shop/go", "")
    output_has(machine, "shop", "Said to nobody.")

    second = terminals(machine, "attach", "shop", size=(120, 36))
    second.wait_for(RULE * 120)
    second.wait_for("Said to nobody.")
    assert all(map(second.mode, modes))
    assert second.board.keyboard.kitty_flags == keyboard
    assert second.board.blitter.in_alt_screen == alternate
    second.resize(80, 30)
    second.wait_for(lambda: "bypass permissions" in second.lines[-1] and RULE * 80 in second.lines)
    ask(second, "and once more")
    second.wait_for("The third reply.")
    ask(second, "/exit")
    assert second.wait() == 0 and second.is_restored
    assert "0 denied" in second.text
    assert machine.sessions()[0]["state"] == "exited"


@pytest.mark.parametrize("how", ["", "--exec 'cd . && claude --dangerously-skip-permissions'"])
def test_ctrl_z_gives_the_users_shell_and_fg_goes_back(one_machine, terminals, model, how):
    model.script("Still here.")
    options = one_machine.options(env={**model.env, "PS1": "host> "})
    terminal = terminals().start(subprocess.Popen, ["bash", "--norc"], **options)
    terminal.type(f"{one_machine.program[0]} {one_machine.folder('shop')} {how}\r")
    terminal.wait_for("bypass permissions")
    terminal.type("\x1b[122;5u")
    terminal.wait_for("Stopped")
    assert "keeps running" in terminal.text and not terminal.board.keyboard.kitty_flags
    terminal.type("fg\r")
    terminal.wait_for("bypass permissions")
    ask(terminal, "are you there")
    terminal.wait_for("Still here.")
