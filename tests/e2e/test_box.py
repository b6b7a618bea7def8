"""The bubblewrap box, as root and as an ordinary user."""

import os
import shutil
import signal
import sys
from pathlib import Path

import pytest

from tests.support.engines import answers
from tests.support.processes import running_with, token
from tests.support.servers import wait_for


def test_write_to_read_only_mount_fails_with_erofs(machine):
    notes, reference = machine.folder("notes"), machine.folder("reference", {"a": "kept"})
    said = answers(
        machine,
        *("--ro", reference, notes),
        read="cat /mnt/reference/a",
        change="echo x > /mnt/reference/a",
        by_host_path=f"touch {reference}/b",
        remount="mount -o remount,rw /mnt/reference; echo $?",
        write="echo mine > out",
    )
    assert said["read"] == "kept"
    assert "Read-only file system" in said["change"]
    assert "Read-only file system" in said["by_host_path"]
    assert not said["remount"].endswith("\n0")
    assert (notes / "out").read_text() == "mine\n"
    assert (notes / "out").stat().st_uid == machine.uid


def test_box_has_no_privileges_and_namespaces_of_its_own(machine):
    said = answers(
        machine,
        machine.folder("shop"),
        uid="id -u",
        capabilities="grep Cap /proc/self/status | cut -f2 | sort -u",
        privileges="grep NoNewPrivs /proc/self/status | cut -f2",
        namespaces="cd /proc/self/ns; readlink pid ipc net mnt user uts",
        nested="unshare --user true; echo $?",
        system="touch /usr/x /etc/x /x 2>&1 | grep -c Read-only",
        kernel="test -w /proc/sys/kernel/core_pattern; echo $?",
        device="touch /dev/null; echo x > /dev/null && echo usable",
    )
    assert said["uid"] != "0"
    assert (said["capabilities"], said["privileges"]) == ("0" * 16, "1")
    ours = {os.readlink(path) for path in Path("/proc/self/ns").iterdir()}
    assert len(set(said["namespaces"].split()) - ours) == 6
    assert said["nested"].endswith("\n1")
    assert (said["system"], said["kernel"]) == ("3", "1")
    assert said["device"].endswith("usable")
    assert machine.uid != 0 or "Read-only" in said["device"]


def test_home_run_shadow_and_environment_of_the_host_are_absent(machine):
    machine.write(".ssh/id_ed25519", "made-up key")
    machine.env["DEPLOY_TOKEN"] = "made-up-token"
    machine.env["WANTED"] = "passed on"
    said = answers(
        machine,
        *(machine.folder("shop"), "--env", "WANTED", "--env", "GIVEN=a b"),
        files="ls -d ~/.ssh /etc/shadow /run/* ~/.local/state 2>/dev/null; true",
        environment="cat /proc/[0-9]*/environ /proc/[0-9]*/cmdline | grep -ac 'made-up-toke[n]'",
        chosen='echo "$WANTED, $GIVEN"',
    )
    assert dict(said) == {"files": "", "environment": "0", "chosen": "passed on, a b"}


def test_keyrings_and_vsock_are_refused(one_machine):
    keyctl = {"x86_64": 250, "aarch64": 219}[os.uname().machine]
    probe = (
        f"import ctypes, socket; print(ctypes.CDLL(None).syscall({keyctl}, 0, -2, 1) > 0);"
        "socket.socket(socket.AF_INET); print('inet'); socket.socket(socket.AF_VSOCK)"
    )
    said = answers(one_machine, one_machine.folder("shop"), it=f'python3 -uc "{probe}"')["it"]
    assert said.startswith("False\ninet\n")
    assert "Address family not supported" in said


def test_bwrap_too_old_to_forbid_nested_user_namespaces_still_has_none(machine):
    old = (
        f"#!{sys.executable} -I\nimport os, sys\n"
        'if "--version" in sys.argv: print("bubblewrap 0.6.1"); sys.exit()\n'
        f'os.execv("{shutil.which("bwrap")}", sys.argv)\n'
    )
    machine.write(machine.root / "bin/bwrap", old).chmod(0o755)
    shop = machine.folder("shop")
    assert "--disable-userns" not in machine.run("--dry-run", shop).stdout
    machine.shell("unshare --user true")
    said = answers(machine, shop, unshare="unshare --user true", clone="bwrap --bind / / true")
    assert "Operation not permitted" in said["unshare"]
    assert "namespace" in said["clone"]


def test_odd_names_just_work(machine):
    name = 'caf\u00e9: it\'s "a, b" $(x) [y]'
    odd = machine.folder(name, {"a": "found"})
    done = machine.run("--ro", odd, machine.folder(name + "2"), "--exec", "cat /mnt/*/a; ls /mnt")
    assert done.stdout == f"found{name}\n"


def test_streams_pass_byte_for_byte_through_pipes_and_files(machine):
    shop, content = machine.folder("shop"), bytes(range(256)) * 2000
    piped = machine.run(shop, "--exec", "cat; echo e >&2", input=content, text=False)
    assert piped.stdout == content
    assert b"e\n" in piped.stderr
    source = machine.write("in", content)
    machine.shell(f"{machine.program[0]} shop --exec cat < in > out")
    assert (machine.home / "out").read_bytes() == source.read_bytes()


def test_redirected_file_and_stray_descriptor_give_no_way_to_the_host(machine):
    machine.folder("shop")
    given, other = machine.write("given", "as it was"), machine.write("other", "private")
    script = "echo changed > /proc/self/fd/0; cat <&9; echo ran"
    done = machine.shell(f"{machine.program[0]} shop --exec '{script}' < given 9< {other}")
    assert (given.read_text(), done.stdout) == ("as it was", "ran\n")


@pytest.mark.parametrize(
    ("command", "status"), [("true", 0), ("exit 7", 7), ("kill -9 $$", 137), ("nonesuch", 127)]
)
def test_exit_status_is_the_commands_own(one_machine, command, status):
    assert one_machine.run(one_machine.folder("shop"), "--exec", command).returncode == status
    assert one_machine.events()[-1]["exit_code"] == status


def test_timeout_exits_124(one_machine):
    done = one_machine.run(one_machine.folder("shop"), "--timeout", "1s", "--exec", "sleep 600")
    assert done.returncode == 124
    assert "time limit" in done.stderr


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_signal_reaches_the_command(machine, number):
    script = "trap 'echo caught; exit 9' INT TERM; echo ready; while :; do sleep 0.1; done"
    child = machine.spawn(machine.folder("shop"), "--exec", script)
    assert child.stdout.readline() == "ready\n"
    child.send_signal(number)
    assert (child.communicate()[0], child.returncode) == ("caught\n", 9)


def test_reader_that_leaves_ends_the_command(one_machine):
    one_machine.folder("shop")
    done = one_machine.shell(f"{one_machine.program[0]} shop --exec yes | head -1")
    assert done.stdout == "y\n"


def test_output_that_cannot_be_written_fails_the_run(one_machine):
    one_machine.folder("shop")
    launch = f"{one_machine.program[0]} shop --exec 'echo result'"
    assert one_machine.shell(f"{launch} >/dev/null").returncode == 0
    done = one_machine.shell(f"{launch} >/dev/full", check=False)
    assert done.returncode == 1
    assert "output could not be written: No space left" in done.stderr


def test_closed_stderr_leaves_stdout_to_the_command(one_machine):
    one_machine.folder("shop")
    done = one_machine.shell(f"{one_machine.program[0]} shop --exec 'echo e >&2; echo o' 2>&-")
    assert done.stdout == "o\n"


def test_fault_in_the_supervisor_ends_the_box_and_is_recorded(one_machine):
    faulty = (
        "import sys; from claude_box.cli.main import main;"
        "from claude_box.engines.bubblewrap import BubblewrapBox;"
        "BubblewrapBox.wait = lambda self: 1 / 0; sys.exit(main())"
    )
    program, mark = one_machine.program, token()
    one_machine.program = [sys.executable, "-c", faulty]
    done = one_machine.run(one_machine.folder("shop"), "--exec", f"sleep 600; : {mark}")
    one_machine.program = program
    (session,) = one_machine.sessions()
    assert (done.returncode, session["state"], session["exit_code"]) == (125, "exited", 125)
    assert [event["kind"] for event in one_machine.events()] == ["start", "alert", "exit"]
    assert "Traceback" not in done.stderr
    assert "ZeroDivisionError" in Path(done.stderr.partition(" see ")[2].split()[0]).read_text()
    assert not running_with(mark)


def test_box_ends_when_its_supervisor_is_killed(machine):
    mark = token()
    script = f"setsid sh -c 'sleep 600; : {mark}' & echo ready; wait"
    child = machine.spawn(machine.folder("shop"), "--exec", script)
    assert child.stdout.readline() == "ready\n"
    assert running_with(mark)
    child.kill()
    wait_for(lambda: not running_with(mark))
    assert machine.sessions()[0]["state"] == "lost"


def test_pids_limit_holds(machine):
    shop, script = machine.folder("shop"), "for i in $(seq 40); do sleep 60 & done; echo all"
    assert machine.run(shop, "--pids", "100", "--exec", script).stdout == "all\n"
    limited = machine.run(shop, "--pids", "20", "--exec", script)
    assert limited.stdout == ""
    assert "fork" in limited.stderr


def test_memory_limit_holds_or_is_named_once(machine):
    shop, script = machine.folder("shop"), "python3 -c 'print(len(b\"x\" * (200 << 20)))'"
    assert machine.run(shop, "--memory", "none", "--exec", script).returncode == 0
    limited = machine.run(shop, "--memory", "64m", "--exec", script)
    warnings = limited.stderr.count("no memory limit")
    assert (limited.returncode, warnings) in ((137, 0), (0, 1))


def test_mount_inside_the_system_is_guarded_there_too(one_machine):
    system = Path("/usr/share/zoneinfo/Europe")
    script = f"head -c4 {system}/Rome; head -c4 {system}/Paris; head -c4 /mnt/Europe/Paris"
    rule = ("--hide", "/mnt/Europe/Paris")
    done = one_machine.run(one_machine.folder("shop"), "--ro", system, *rule, "--exec", script)
    assert done.stdout == "TZif# hi# hi"


def test_bwrap_planted_in_the_workspace_is_not_run(one_machine):
    shop = one_machine.folder("shop", {"bin/bwrap": "#!/bin/sh\ntouch $0.ran\n"})
    (shop / "bin/bwrap").chmod(0o755)
    path = {"PATH": f"{shop}/bin:bin:{one_machine.env['PATH']}"}
    assert one_machine.run("--exec", "echo in", cwd=shop, env=path).stdout == "in\n"
    assert not (shop / "bin/bwrap.ran").exists()


def test_no_program_on_the_boxs_path_runs_before_the_command(one_machine, terminals):
    shop = one_machine.folder("shop", {"bin/setsid": "#!/bin/sh\necho planted $((1+1))\n"})
    (shop / "bin/setsid").chmod(0o755)
    path = ("--env", "PATH=/workspace/bin:/usr/bin:/bin")
    terminal = terminals(one_machine, *path, "--exec", "echo first; setsid", shop)
    assert terminal.wait() == 0
    assert "first\nplanted 2" in terminal.text


def test_box_that_cannot_be_made_says_why_and_exits_125(one_machine):
    one_machine.folder("shop")
    inner = f"{one_machine.program[0]} --engine bubblewrap shop --exec 'echo ran'"
    outer = "bwrap --dev-bind / / --unshare-user --disable-userns"
    done = one_machine.shell(f"{outer} {inner}", check=False)
    assert (done.returncode, done.stdout) == (125, "")
    assert "user namespaces" in done.stderr.lower()
    assert one_machine.sessions() == []


def test_dry_run_shows_the_plan_and_runs_nothing(one_machine, model):
    shop = one_machine.folder("shop")
    options = ("--dry-run", "--env", "PIN=made-up-pin", "--allow", "docs.test", "-p", "hello")
    done = one_machine.run(shop, *options, env=model.env)
    assert "~/shop at /workspace, rw" in done.stdout
    assert "docs.test" in done.stdout
    assert f"--bind {shop} /workspace" in done.stdout
    assert "made-up" not in done.stdout
    assert (one_machine.sessions(), model.requests) == ([], [])


def test_exit_line_counts_and_names_denials(one_machine, http_server):
    script = f"curl -s {http_server.url}; curl -s http://other.test/ >/dev/null"
    done = one_machine.run(one_machine.folder("shop"), *http_server.allowed, "--exec", script)
    session = one_machine.sessions()[0]["id"]
    log = f"~/.local/state/claude-box/sessions/{session}/events.jsonl"
    assert (
        done.stderr.splitlines()[-1] == f"claude-box: 1 allowed, 1 denied (other.test); log: {log}"
    )
