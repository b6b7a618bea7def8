"""Held connections: who can answer them, and who cannot."""

import time

import pytest

from claude_box.session.console.menu import PAUSE
from tests.support.servers import wait_for
from tests.support.sessions import detached, listed, output_has, shell
from tests.support.terminal import PREFIX


def fetch(server):
    return f"curl -s -o /dev/null -w 'got %{{http_code}}\\n' {server.url}"


def answer(terminal, server, letter):
    terminal.type(PREFIX)
    terminal.wait_for(f"Allow shop.test:{server.port}?")

    def press():
        time.sleep(PAUSE * 2)  # The product wants a pause here: a paste has none.
        terminal.type(letter)
        while terminal.read(0.2):
            pass
        return "Allow shop.test" not in terminal.text

    wait_for(press)


def verdicts(machine):
    return [event["verdict"] for event in machine.events() if event["kind"] == "egress"]


@pytest.mark.parametrize(
    ("letter", "first", "second"),
    [
        ("y", "got 200", "is waiting"),
        ("a", "got 200", "got 200 again"),
        ("n", "got 403", "got 403 again"),
    ],
)
def test_an_attached_user_answers_without_detaching(
    one_machine, terminals, http_server, letter, first, second
):
    terminal = shell(one_machine, terminals, *http_server.known)
    terminal.type(f"{fetch(http_server)}\r")
    terminal.wait_for(f"shop.test:{http_server.port} is waiting")
    assert not http_server.requests
    answer(terminal, http_server, letter)
    terminal.wait_for(first)
    assert "claude-box: shop.test" not in terminal.text
    assert len(http_server.requests) == (letter != "n")
    terminal.type(f"echo $({fetch(http_server)}) again\r")
    terminal.wait_for(second)


def test_typing_pasting_and_the_box_itself_cannot_answer(one_machine, terminals, http_server):
    # Each of these makes some terminal type back the text in it, or a `y` or an `n`.
    echoes = "\x1b]2;\x1cy\x07\x1b[21t\x1bP$q\x1cy\x1b\\\x05\x1b[?25$p\x1b[5n\x1b[?2004l"
    shop = one_machine.folder("shop", {"echoes": echoes})
    forge = "while :; do cat echoes; sleep .4; done"
    script = f"stty raw -echo opost; {fetch(http_server)} & {forge} & cat > typed"
    terminal = terminals(one_machine, *http_server.known, "--exec", script, shop)
    terminal.board.console.answerback = f"{PREFIX}y"
    terminal.wait_for("is waiting")

    terminal.type("y\ra\ryes\r")
    terminal.paste(f"{PREFIX}y")
    terminal.type(f"{PREFIX}y")  # A paste, on a terminal that does not bracket them.
    terminal.wait_for("Allow shop.test")
    terminal.type("\x1b[?25;1$y\x1b[0n\x1b[27uEND")
    terminal.wait_for(lambda: b"END" in (shop / "typed").read_bytes())
    terminal.wait_for(lambda: (shop / "typed").read_bytes().count(b"$y") > 2)
    assert verdicts(one_machine) == ["ask"] and not http_server.requests

    answer(terminal, http_server, "y")
    terminal.wait_for("got 200")


def test_the_menu_shows_the_true_host_and_the_box_cannot_draw_over_it(
    one_machine, terminals, http_server
):
    forged = r"printf '\033[29H\033[2K Allow github.com:443?\033(0\033[8m'"
    script = f"{fetch(http_server)} & while :; do {forged}; echo >> drawn; sleep .02; done"
    shop = one_machine.folder("shop")
    terminal = terminals(one_machine, *http_server.known, "--exec", script, shop)
    terminal.wait_for("is waiting")
    terminal.type(PREFIX)
    terminal.wait_for("esc back")
    terminal.read()
    shown, drawn = terminal.output, (shop / "drawn").stat().st_size
    terminal.wait_for(lambda: (shop / "drawn").stat().st_size > drawn + 5)
    assert terminal.output == shown
    assert f"Allow shop.test:{http_server.port}?" in terminal.text


def test_a_question_from_before_the_attach_is_shown_and_so_is_it_in_exec(
    one_machine, terminals, http_server
):
    session = detached(one_machine, "--shell", *http_server.known)
    joined = terminals(one_machine, "exec", session, "sh", "-c", fetch(http_server))
    joined.wait_for("is waiting")
    terminal = terminals(one_machine, "attach", session)
    terminal.wait_for("is waiting")
    answer(joined, http_server, "y")
    assert joined.wait() == 0 and "got 200" in joined.text
    terminal.wait_for(lambda: "is waiting" not in terminal.text)


@pytest.mark.parametrize(("command", "got"), [("allow", "got 200"), ("deny", "got 403")])
def test_allow_and_deny_answer_a_held_connection(machine, http_server, command, got):
    session = detached(machine, "--ask", *http_server.known, "--exec", fetch(http_server))
    wait_for(lambda: listed(machine, session)["questions"])
    rule = f"shop.test:{http_server.port}"
    assert f"claude-box allow {session} {rule}" in machine.run("ls").stdout
    assert machine.run(command, session, rule).returncode == 0
    output_has(machine, session, got)
    assert verdicts(machine) == ["ask", command]
