"""The commands that act on a running session."""

import json
import os
import signal
import subprocess

from tests.support.servers import wait_for
from tests.support.sessions import detached, listed, output_has, pid_of, shell, state_of

WAIT = "until [ -e go ]; do sleep .05; done"
TUNNEL = """
import http.client, os, sys, urllib.parse
proxy = urllib.parse.urlsplit(os.environ["https_proxy"])
tunnel = http.client.HTTPConnection(proxy.hostname, proxy.port)
tunnel.set_tunnel("shop.test", int(sys.argv[1]))
tunnel.request("GET", "/")
print(tunnel.getresponse().read(), flush=True)
try:
    tunnel.sock.recv(1)
finally:
    print("cut", flush=True)
"""


def test_a_detached_runs_output_is_kept_and_can_be_followed(machine):
    session = detached(machine, "--exec", f"echo one; {WAIT}; echo two >&2; exit 5")
    follower = machine.spawn("logs", session, "--output", "-f")
    assert follower.stdout.readline() == "one\n"
    assert state_of(machine, session) == "running"
    machine.write("shop/go", "")
    assert follower.stdout.read() == "two\n" and follower.wait() == 0
    assert listed(machine, session)["exit_code"] == 5
    assert machine.run("logs", session, "--output").stdout == "one\ntwo\n"


def test_kept_output_is_exact_in_a_pipe_and_sifted_on_a_terminal(one_machine, terminals):
    session = detached(one_machine, "--exec", r"printf 'one\033]52;c;?\007two'")
    output_has(one_machine, session, "one\x1b]52;c;?\x07two")
    terminal = terminals(one_machine, "logs", session, "--output")
    assert (terminal.wait(), terminal.output) == (0, b"onetwo")


def test_logs_follows_real_traffic_until_the_session_ends(one_machine, http_server):
    script = f"curl -s {http_server.url}; {WAIT}; curl -s https://other.test/"
    session = detached(one_machine, *http_server.allowed, "--exec", script)
    follower = one_machine.spawn("logs", session, "--json", "-f")
    kinds = [json.loads(follower.stdout.readline())["kind"] for _ in range(3)]
    assert kinds == ["start", "egress", "egress_end"]
    one_machine.write("shop/go", "")
    assert [json.loads(line)["kind"] for line in follower.stdout] == ["egress", "exit"]

    text = one_machine.run("logs", session).stdout
    assert f"allow  shop.test:{http_server.port}" in text and "DENY   other.test:443" in text
    squid = one_machine.run("logs", session, "--format", "squid").stdout
    allowed, denied = (line.split() for line in squid.splitlines())
    assert (allowed[3], *allowed[5:7]) == ("TCP_MISS/200", "GET", http_server.url)
    assert (denied[3], *denied[5:7]) == ("TCP_DENIED/403", "CONNECT", "other.test:443")


def test_stop_is_gentle_first_and_rm_forgets_only_what_has_ended(machine):
    session = detached(machine, "--exec", f"trap 'echo tidied; exit 9' TERM; echo ready; {WAIT}")
    output_has(machine, session, "ready")
    assert "still running" in machine.run("rm", session).stderr
    assert machine.run("stop", session).returncode == 0
    assert listed(machine, session)["exit_code"] == 9
    output_has(machine, session, "tidied")
    assert machine.run("rm", session).returncode == 0
    assert machine.sessions() == []


def test_stop_is_firm_with_a_command_that_ignores_it(one_machine):
    session = detached(one_machine, "--exec", f"trap '' TERM HUP; echo ready; {WAIT}")
    output_has(one_machine, session, "ready")
    assert one_machine.run("stop", session).returncode == 0
    assert listed(one_machine, session)["exit_code"] == 137


def test_stop_ends_an_attached_shell_and_its_last_screen_is_kept(one_machine, terminals):
    terminal = shell(one_machine, terminals)
    terminal.type("echo last$?\r")
    terminal.wait_for("last0")
    assert one_machine.run("stop", "shop").returncode == 0
    assert terminal.wait() == 129 and terminal.is_restored
    output_has(one_machine, "shop", "last0")
    assert one_machine.run("rm", "shop").returncode == 0


def test_a_session_whose_supervisor_died_is_lost(machine):
    session = detached(machine, "--exec", WAIT)
    follower = machine.spawn("logs", session, "-f")
    assert "start" in follower.stdout.readline()
    os.kill(pid_of(machine), signal.SIGKILL)
    assert follower.wait() == 0
    assert state_of(machine, session) == "lost"
    assert "not running" in machine.run("allow", session, "a.test").stderr
    assert machine.run("rm", session).returncode == 0


def test_allow_opens_a_host_at_once_and_deny_cuts_its_open_tunnel(one_machine, http_server):
    one_machine.folder("shop", {"tunnel.py": TUNNEL})
    session = detached(one_machine, *http_server.known, "--exec", WAIT)
    rule, tunnel = f"shop.test:{http_server.port}", ("python3", "tunnel.py", http_server.port)
    assert "403" in one_machine.run("exec", session, *tunnel).stderr

    assert one_machine.run("allow", session, rule).returncode == 0
    opened = one_machine.spawn("exec", session, *tunnel, stdin=subprocess.DEVNULL)
    assert "hello" in opened.stdout.readline()
    assert one_machine.run("deny", session, rule).returncode == 0
    assert opened.stdout.readline() == "cut\n"
    assert "403" in one_machine.run("exec", session, *tunnel).stderr


def test_allow_once_lets_one_connection_through(one_machine, http_server):
    session = detached(one_machine, *http_server.known, "--exec", WAIT)
    one_machine.run("allow", session, f"shop.test:{http_server.port}", "--once")
    twice = f"curl -sf {http_server.url}; curl -sf {http_server.url}"
    done = one_machine.run("exec", session, "sh", "-c", twice)
    assert (done.stdout, done.returncode) == ("hello\n", 22)


def test_a_box_cannot_see_the_control_socket(machine):
    session = detached(machine, "--exec", WAIT)
    (control,) = wait_for(lambda: list(machine.state.glob("run/*/control")))
    search = f"find / -path /proc -prune -o -path /usr -prune -o -type s -print; ls {control}"
    done = machine.run("exec", session, "sh", "-c", search)
    assert control.is_socket()
    assert done.stdout == "" and "No such file" in done.stderr


def test_a_headless_run_never_loads_the_terminal_emulator(one_machine):
    shop = one_machine.folder("shop")
    imports = one_machine.run("--exec", "true", shop, env={"PYTHONPROFILEIMPORTTIME": "1"}).stderr
    assert "claude_box.control.address" in imports
    assert "bittty" not in imports
