"""The real Claude Code, across a detach and a resize."""

from tests.support.model import bash
from tests.support.servers import wait_for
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
    assert wait_for(lambda: machine.sessions()[0]["state"] == "exited")
