"""Limits where systemd owns the cgroups."""

import pytest

from tests.e2e.test_contract_processes import FORK_UP_TO_60

LIMITS = ("--memory", "96m", "--pids", "30")
ALLOCATE = "python3 -c 'b\"x\" * ({} << 20)' 2>/dev/null"
STRAIN = f"{ALLOCATE.format(16)}; echo $?; {ALLOCATE.format(160)}; echo $?; python3 fork.py"


def shop(machine):
    return machine.folder("shop", {"fork.py": FORK_UP_TO_60})


def assert_limited(done):
    assert done.returncode == 0, done.stderr
    small, large, forks = map(int, done.stdout.split())
    assert (small, large) == (0, 137), done.stderr
    assert 10 < forks < 30


def alerts(machine):
    return [event["rule"] for event in machine.events() if event["kind"] == "alert"]


@pytest.mark.parametrize("engine_machine", ["bubblewrap-root"], indirect=True)
def test_limits_hold_for_root(engine_machine):
    assert_limited(engine_machine.run(*LIMITS, "--exec", STRAIN, shop(engine_machine)))


def test_limits_hold_without_the_logins_variables(host):
    unset = ("env", "-u", "XDG_RUNTIME_DIR", "-u", "DBUS_SESSION_BUS_ADDRESS")
    assert_limited(host.log_in().run(*LIMITS, "--exec", STRAIN, shop(host.machine), through=unset))


def test_exec_has_the_limits_of_a_session_that_was_started_over_ssh(host):
    login = host.log_in()
    session = login.run("--detach", *LIMITS, "--exec", "sleep 900", shop(host.machine))
    done = login.run("exec", session.stdout.strip(), "--", "sh", "-c", STRAIN)
    assert_limited(done)
    assert "limit" not in session.stderr + done.stderr


def test_a_dead_user_manager_costs_the_memory_limit_and_not_the_launch(host):
    login = host.log_in()
    host.crash_manager()
    done = login.run(*LIMITS, "--exec", "python3 fork.py", shop(host.machine))

    assert done.returncode == 0, done.stderr
    assert 10 < int(done.stdout) < 30
    assert "no memory limit" in done.stderr
    assert f"systemctl restart user@{host.machine.uid}" in done.stderr


def test_a_kill_for_memory_is_named_and_no_other_kill_is(host):
    login, machine = host.log_in(), host.machine
    done = login.run(*LIMITS, "--exec", f"exec {ALLOCATE.format(160)}", shop(machine))
    assert (done.returncode, alerts(machine)) == (137, ["out-of-memory"]), done.stderr
    done = login.run(*LIMITS, "--exec", "kill -KILL $$", shop(machine))
    assert (done.returncode, alerts(machine)) == (137, []), done.stderr
