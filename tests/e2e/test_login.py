"""The subscription login, with the real Claude Code and a local TLS mock of the service."""

import fcntl
import threading

from tests.support.model import Failure, bash, search_box
from tests.support.servers import wait_for
from tests.support.service import CODE

NO_RETRIES = "--env=CLAUDE_CODE_MAX_RETRIES=0"


def tokens_used(service):
    return [service.token_of(request) for request in service.model.turns]


def wait_until_unlocked(machine):
    with (machine.state / "login.lock").open() as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)


def test_login_is_private_apart_from_the_hosts_and_serves_every_workspace(machine, service):
    hosts = machine.write(".claude/.credentials.json", "the host's login")
    service.log_in(machine)
    kept = machine.state / "login/.credentials.json"
    assert service.refresh_token in kept.read_text()
    assert (kept.stat().st_mode & 0o777, kept.parent.stat().st_mode & 0o777) == (0o600, 0o700)
    assert hosts.read_text() == "the host's login"
    for name in ("shop", "blog"):
        assert machine.run(machine.folder(name), "-p", "go").stdout == "Done.\n"
    assert tokens_used(service) == [service.access_token] * 2
    assert "oauth" in service.model.turns[0].headers["anthropic-beta"]


def test_wrong_code_leaves_the_earlier_login_as_it_was(one_machine, service):
    service.log_in(one_machine)
    done = one_machine.run("login", input="wrong#state\n")
    assert done.returncode != 0
    assert "the login did not finish" in done.stderr
    assert one_machine.run(one_machine.folder("shop"), "-p", "go").stdout == "Done.\n"


def test_first_launch_offers_the_login_and_goes_on_with_it(one_machine, service, terminals):
    service.serve(one_machine)
    service.model.script("Welcome in.")
    terminal = terminals(one_machine, "--prompt", "hello", one_machine.folder("shop"))
    terminal.wait_for("Log in with a Claude subscription now?")
    terminal.type("y\r")
    terminal.wait_for("Paste code")
    terminal.type(f"{CODE}#state\r")
    terminal.wait_for("Welcome in.")
    assert "deny" not in {event.get("verdict") for event in one_machine.events()}
    assert "ask" not in {event.get("verdict") for event in one_machine.events()}


def test_interrupted_login_ends_its_box_and_frees_the_lock(one_machine, service, terminals):
    service.serve(one_machine)
    terminal = terminals(one_machine, "login")
    terminal.wait_for("Paste code")
    assert "under way" in one_machine.run("login").stderr
    terminal.type("\x03")
    assert terminal.wait() == 130
    assert "Traceback" not in terminal.text
    wait_for(lambda: one_machine.sessions()[0]["state"] == "exited")
    wait_until_unlocked(one_machine)
    service.log_in(one_machine)


def test_declined_offer_says_what_else_would_do(one_machine, terminals):
    terminal = terminals(one_machine, one_machine.folder("shop"))
    terminal.wait_for("Log in with a Claude subscription now?")
    terminal.type("n\r")
    assert terminal.wait() == 125
    assert "claude setup-token" in terminal.text


def test_brokered_login_puts_no_token_in_the_box(machine, service):
    service.log_in(machine)
    secrets = (service.access_token, service.refresh_token)
    service.model.script(search_box(*secrets), search_box("claude-box-placeholder"))
    machine.run(machine.folder("shop"), "-p", "go")
    assert service.model.results[0].text == "searched"
    assert "/environ" in service.model.results[1].text
    assert {event["via"] for event in machine.events() if event["kind"] == "egress"} == {"broker"}


def test_two_sessions_survive_one_refresh(machine, service):
    service.log_in(machine)
    old_access, old_refresh = service.access_token, service.refresh_token
    both = threading.Barrier(2, lambda: service.age_login(machine, -1), timeout=60)

    def meet():
        both.wait()
        return bash("true")

    for name in ("shop", "blog"):
        service.model.script(meet, f"Done with {name}.", when=f"work on {name}")
    sessions = [
        machine.spawn(NO_RETRIES, machine.folder(name), "-p", f"work on {name}")
        for name in ("shop", "blog")
    ]
    outputs = [session.communicate("")[0] for session in sessions]
    assert outputs == ["Done with shop.\n", "Done with blog.\n"]
    assert service.refreshes == [old_refresh]
    assert len(machine.sessions()) == 3  # The login and the two. A refresh leaves no record.
    assert tokens_used(service) == [old_access] * 2 + [service.access_token] * 2


def test_refresh_finishes_when_its_session_is_killed(one_machine, service):
    service.log_in(one_machine)
    service.age_login(one_machine, -1)
    shop = one_machine.folder("shop")
    session = one_machine.spawn(shop, "-p", "go")
    session.stdin.close()
    service.before_refresh = lambda: (session.kill(), session.wait())
    wait_for(lambda: service.refreshes)
    wait_until_unlocked(one_machine)
    assert one_machine.run(shop, "-p", "go").stdout == "Done.\n"
    assert len(service.refreshes) == 1


def test_refresh_runs_no_program_from_a_mount(one_machine, service):
    service.log_in(one_machine)
    service.age_login(one_machine, -1)
    planted = f"#!/bin/sh\n: > {one_machine.home}/ran\n"
    shop = one_machine.folder("shop", {"bin/bwrap": planted})
    (shop / "bin/bwrap").chmod(0o755)
    env = {"PATH": f"{shop}/bin:{one_machine.env['PATH']}"}
    assert one_machine.run(NO_RETRIES, shop, "-p", "go", env=env).stdout == "Done.\n"
    assert len(service.refreshes) == 1
    assert not (one_machine.home / "ran").exists()
    one_machine.shell("bwrap; test -e ran", env=env)


def test_auth_inside_has_only_the_access_token_renewed_from_outside(machine, service):
    service.log_in(machine)
    service.age_login(machine, -1)
    service.model.script(
        search_box("made-up-refresh"),
        search_box("made-up-access"),
        bash("echo > ~/.claude/.credentials.json"),
    )
    done = machine.run("--auth", "inside", NO_RETRIES, machine.folder("shop"), "-p", "go")
    assert done.stdout == "Done.\n", done.stderr
    assert "access token" in done.stderr
    assert len(service.refreshes) == 1
    assert service.model.results[0].text == "searched"
    assert ".credentials.json" in service.model.results[1].text
    assert "Read-only file system" in service.model.results[2].text


def test_auth_inside_gets_a_new_token_before_the_old_one_expires(one_machine, service):
    service.log_in(one_machine)
    old, kept = service.access_token, one_machine.state / "login-access/.credentials.json"
    service.age_login(one_machine, 243)
    in_session = threading.Event()
    service.before_refresh = lambda: in_session.wait(60)

    def wait_for_renewal():
        in_session.set()
        wait_for(lambda: old not in kept.read_text())
        return bash("true")

    service.model.script(wait_for_renewal)
    done = one_machine.run("--auth", "inside", NO_RETRIES, one_machine.folder("shop"), "-p", "go")
    assert done.stdout == "Done.\n", done.stderr
    assert tokens_used(service) == [old, service.access_token]


def test_refused_token_names_auth_inside(one_machine, service):
    service.log_in(one_machine)
    service.model.script(*[Failure(401, "authentication_error")] * 5)
    done = one_machine.run(NO_RETRIES, one_machine.folder("shop"), "-p", "go")
    assert done.returncode != 0
    assert "--auth inside" in done.stdout + done.stderr


def test_login_that_cannot_be_renewed_says_to_log_in_again(one_machine, service):
    service.log_in(one_machine)
    service.age_login(one_machine, -1)
    service.issued += 1
    done = one_machine.run(NO_RETRIES, one_machine.folder("shop"), "-p", "go")
    assert done.returncode != 0
    assert "claude-box login" in done.stderr
    assert len(service.refreshes) == 1
