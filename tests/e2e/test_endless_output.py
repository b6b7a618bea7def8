"""A box that prints without end costs a bounded amount, and `stop` still answers."""

from tests.support.servers import wait_for
from tests.support.sessions import detached, listed, peak_memory, pid_of

MEGABYTE = 1 << 20
# Titles are the output that the supervisor gets through fastest.
FLOOD = """
import itertools, os
title = b"\\033]2;" + b"x" * 1019 + b"\\007"
for megabytes in itertools.count():
    print("\\rflood", megabytes, end="", flush=True)
    os.truncate("progress", megabytes)
    if os.path.exists("enough"):
        input(" and calm")
    for _ in range(1024):
        os.write(1, title)
"""


def flood(machine, terminals):
    shop = machine.folder("shop", {"flood.py": FLOOD, "progress": ""})
    terminal = terminals(machine, "--label", "shop", "--exec", "python3 flood.py", shop)
    terminal.wait_for("flood 1")
    return terminal, lambda: (shop / "progress").stat().st_size


def test_a_terminal_that_stops_reading_neither_fills_memory_nor_blocks_the_box(
    one_machine, terminals
):
    terminal, progress = flood(one_machine, terminals)
    before = peak_memory(pid_of(one_machine))
    wait_for(lambda: progress() > 18)
    assert peak_memory(pid_of(one_machine)) < before + 8 * MEGABYTE

    one_machine.write("shop/enough", "")
    terminal.wait_for("and calm")
    assert f"flood {progress()} and calm" in terminal.text
    assert len(terminal.output) < 12 * MEGABYTE


def test_stop_answers_while_a_stalled_terminal_holds_output_up(one_machine, terminals):
    terminal, _ = flood(one_machine, terminals)
    assert one_machine.run("stop", "shop").returncode == 0
    assert listed(one_machine, "shop")["state"] == "exited"
    assert terminal.wait() == 129 and terminal.is_restored


def test_endless_output_with_nobody_attached_is_bounded(one_machine, terminals):
    shop = one_machine.folder("shop", {"flood.py": FLOOD, "progress": ""})
    session = detached(one_machine, "--shell", "--env", "PROMPT_COMMAND=python3 flood.py")
    wait_for(lambda: (shop / "progress").stat().st_size > 2)
    before = peak_memory(pid_of(one_machine))
    wait_for(lambda: (shop / "progress").stat().st_size > 18)
    assert peak_memory(pid_of(one_machine)) < before + 8 * MEGABYTE

    terminal = terminals(one_machine, "attach", session)
    terminal.wait_for("flood")
    assert terminal.detach() == 0
    assert one_machine.run("stop", session).returncode == 0
    kept = (one_machine.state / "sessions").rglob("*")
    assert sum(path.stat().st_size for path in kept) < MEGABYTE


def test_stop_answers_under_output_that_is_costly_to_emulate(one_machine, terminals):
    costly = "\x1b[?2J漢\x1b[65535b漢\x1b[999b\x1bc" * 1000
    shop = one_machine.folder("shop", {"costly": costly})
    script = "echo ready; until [ -e go ]; do sleep .1; done; while cat costly; do : >once; done"
    terminal = terminals(one_machine, "--label", "shop", "--exec", script, shop, size=(300, 80))
    terminal.wait_for("ready")
    terminal.detach()
    one_machine.write("shop/go", "")
    wait_for((shop / "once").exists)
    assert one_machine.run("stop", "shop").returncode == 0
    assert listed(one_machine, "shop")["exit_code"] == 129


def test_an_exec_whose_reader_stalls_is_held_up_and_stop_answers(one_machine):
    session = detached(one_machine, "--exec", "sleep 600")
    joined = one_machine.spawn("exec", session, "yes")
    assert joined.stdout.readline() == "y\n"
    written = ("exec", session, "sh", "-c", "grep wchar /proc/$(pgrep -x yes)/io")
    wait_for(lambda: one_machine.run(*written).stdout == one_machine.run(*written).stdout)
    assert int(one_machine.run(*written).stdout.split()[1]) < 2 * MEGABYTE
    assert one_machine.run("stop", session).returncode == 0
