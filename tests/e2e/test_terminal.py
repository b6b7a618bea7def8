"""A box's pty, seen from a real terminal: it behaves as if the command ran directly."""

import base64
import os
import signal
import subprocess

import pytest

from tests.support.servers import wait_for
from tests.support.sessions import detached, pid_of, shell, state_of
from tests.support.terminal import PREFIX

FULL_SCREEN = r"printf '\033[?1049h\033[?1000h\033[?1006h\033[?25l\033[>1u\033[3;5Hpainted'"


def test_resize_ctrl_c_ctrl_z_and_exit_status_behave_as_outside(machine, terminals):
    terminal = shell(machine, terminals)
    terminal.type("stty size\r")
    terminal.wait_for("30 100")
    # No fork is under way at Ctrl-Z: dash hangs if its child stops in the middle of one.
    script = 'trap "stty size" WINCH; sleep 600 & echo sleep$?; while :; do wait; done'
    terminal.type(f"sh -c '{script}'\r")
    terminal.wait_for("sleep0")
    terminal.resize(90, 25)
    terminal.wait_for("25 90")
    terminal.type("\x1a")
    terminal.wait_for("Stopped")
    terminal.type("kill -9 %1; sh -c 'echo again$?; exec sleep 600'\r")
    terminal.wait_for("again0")
    terminal.type("\x03")
    terminal.wait_for("^C")
    terminal.type("echo status=$?\r")
    terminal.wait_for("status=130")
    terminal.type("exit 7\r")
    assert terminal.wait() == 7
    assert terminal.is_restored


@pytest.mark.parametrize(("keys", "status"), [("\x03", 130), (PREFIX * 2, 131)])
def test_a_key_that_kills_the_command_gives_the_shells_status(one_machine, terminals, keys, status):
    shop = one_machine.folder("shop")
    terminal = terminals(one_machine, "--exec", "echo ready; exec sleep 600", shop)
    terminal.wait_for("ready")
    terminal.type(keys)
    assert terminal.wait() == status


def test_a_short_command_looks_as_if_it_ran_directly(one_machine, terminals):
    terminal = terminals()
    os.write(terminal.slave, b"earlier\n")
    script = "tty; printf 'no newline'; exit 3"
    terminal.start(one_machine.spawn, "--exec", script, one_machine.folder("shop"))
    assert terminal.wait() == 3
    assert terminal.lines[0] == "earlier"
    after = terminal.lines[terminal.lines.index("no newline") + 1]
    assert after.startswith("claude-box: 0 allowed, 0 denied")
    assert b"\x1b[2J" not in terminal.output


def test_no_output_is_lost_before_the_exit(one_machine, terminals):
    terminal = terminals(one_machine, "--exec", "seq 30000", one_machine.folder("shop"))
    assert terminal.wait() == 0
    assert "".join(f"{n}\r\n" for n in range(1, 30001)).encode() in terminal.output


def test_the_first_attach_after_the_end_gets_all_output_and_the_status(one_machine, terminals):
    session = detached(one_machine, "--shell")
    one_machine.run("exec", session, "sh", "-c", "until pgrep -x bash; do :; done")
    script = "seq 100 > /proc/$(pgrep -x bash)/fd/1; pkill -9 -x bash"
    one_machine.run("exec", session, "sh", "-c", script)
    wait_for(lambda: not list(one_machine.state.glob("run/*/control")))
    terminal = terminals(one_machine, "attach", session)
    assert terminal.wait() == 137
    assert "".join(f"{n}\r\n" for n in range(1, 101)).encode() in terminal.output
    assert "0 allowed" in terminal.text and terminal.is_restored


def test_attach_gives_the_screen_and_its_modes_at_the_new_size(machine, terminals):
    script = f"{FULL_SCREEN}; trap 'stty size' WINCH; while :; do sleep .1; done"
    first = terminals(machine, "--label", "shop", "--exec", script, machine.folder("shop"))
    first.wait_for("painted")
    first.type("\x1b[92;5ud")  # As kitty's keyboard protocol spells ctrl+\.
    assert first.wait() == 0
    assert first.is_restored and "painted" not in first.text
    assert "claude-box attach shop" in first.text

    second = terminals(machine, "attach", "shop", size=(70, 20))
    second.wait_for("20 70")
    assert second.lines[2] == "    painted20 70"
    assert second.board.blitter.in_alt_screen and second.board.keyboard.kitty_flags == 1
    assert second.mode(1000) and second.mode(1006) and not second.mode(25)


def test_a_second_terminal_takes_over(one_machine, terminals):
    first = shell(one_machine, terminals)
    second = terminals(one_machine, "attach", "shop")
    assert first.wait() == 0
    assert "another terminal has attached" in first.text and first.is_restored
    second.type("exit 4\r")
    assert second.wait() == 4


def test_a_query_gets_one_answer_with_or_without_a_terminal(one_machine, terminals):
    ask = r"printf '\033[5n\033[c'; read -rsd c; printf '\033[6n'; read -rsd R more"
    count = 'echo "answered $1: ${REPLY//[^n]} ${more//[^nc]}."'
    shop = one_machine.folder("shop", {"ask": f"stty -echo -icanon; {ask}; {count}"})
    script = "bash ask attached; until [ -e go ]; do sleep .05; done; bash ask detached; cat"
    terminal = terminals(one_machine, "--label", "shop", "--exec", script, shop)
    terminal.wait_for("answered attached: n .")
    terminal.detach()
    one_machine.write(shop / "go", "")
    wait_for(lambda: "detached: n ." in one_machine.run("logs", "shop", "--output").stdout)
    again = terminals(one_machine, "attach", "shop")
    again.wait_for("detached: n .")
    assert b"\x1b[5n" not in again.output


def test_the_box_cannot_read_the_clipboard_or_name_a_host_file(one_machine, terminals):
    copy = f"\x1b]52;c;{base64.b64encode(b'hello').decode()}\x07"
    hostile = "\x1b]52;c;?\x07\x1b_Ga=T,t=f;L2V0Yy9ob3N0cw==\x1b\\\x1b[21t\x05"
    shop = one_machine.folder("shop", {"page": f"{copy}one{hostile}two\n"})
    terminal = terminals(one_machine, "--exec", "echo ready; read go; cat page", shop)
    terminal.wait_for("ready")  # A replay of earlier output would leave the copy out.
    terminal.type("\r")
    assert terminal.wait() == 0
    assert b"onetwo" in terminal.output
    assert copy.encode() in terminal.output


def test_a_paste_is_bracketed_only_for_a_program_that_asked(one_machine, terminals):
    script = (
        r"stty -echo; printf '\033[?2004lone'; head -1 | cat -v; printf '\033[?2004htwo'; cat -v"
    )
    terminal = terminals(one_machine, "--exec", script, one_machine.folder("shop"))
    terminal.wait_for("one")
    assert terminal.mode(2004)
    terminal.paste("plain\n")
    terminal.wait_for("oneplain\ntwo")
    terminal.paste("marked\n")
    terminal.wait_for("two^[[200~marked")


def test_closing_the_terminal_leaves_the_session_running(machine, terminals):
    first = shell(machine, terminals)
    first.type("kept=yes; echo set$?\r")
    first.wait_for("set0")
    first.hang_up()
    first.wait()
    assert state_of(machine, "shop") == "running"
    second = terminals(machine, "attach", "shop")
    second.wait_for("set0")
    second.type("echo kept=$kept\r")
    second.wait_for("kept=yes")


@pytest.mark.parametrize("victim", ["client", "supervisor"])
def test_the_terminal_is_restored_when_either_side_is_killed(one_machine, terminals, victim):
    shop = one_machine.folder("shop")
    terminal = terminals(one_machine, "--label", "shop", "--exec", f"{FULL_SCREEN}; cat", shop)
    terminal.wait_for("painted")
    assert not terminal.is_restored
    if victim == "client":
        terminal.process.terminate()
        assert (terminal.wait(), state_of(one_machine, "shop")) == (143, "running")
    else:
        os.kill(pid_of(one_machine), signal.SIGKILL)
        assert terminal.wait() == 125
        assert "claude-box logs shop" in terminal.text
        wait_for(lambda: state_of(one_machine, "shop") == "lost")
    assert terminal.is_restored


def test_the_detach_key_is_heard_when_the_box_reads_nothing(one_machine, terminals):
    script = "stty raw -echo; echo ready; sleep 600"
    terminal = terminals(one_machine, "--exec", script, one_machine.folder("shop"))
    terminal.wait_for("ready")
    for _ in range(300):
        terminal.type("x" * 1000)
    assert terminal.detach() == 0


def test_attach_without_a_terminal_says_what_to_do(one_machine):
    session = detached(one_machine, "--shell")
    refused = one_machine.run("attach", session, stdin=subprocess.DEVNULL)
    assert refused.returncode == 2
    assert f"claude-box logs {session} --output" in refused.stderr
