"""What becomes of a detached session when its user logs out."""

import pytest

from tests.support.sessions import state_of

# A desktop runs each terminal as a unit of the user's manager.
IN_A_TERMINAL = ("systemd-run", "--user", "--scope", "--quiet")
ADVICE = "loginctl enable-linger"
DOTENV = "DATABASE_PASSWORD=k9Qz7wXv2LmB4tRe\n"


def detach(host, login, **options):
    """What the launch of a session labelled `shop` said."""
    shop = host.machine.folder("shop", {".env": DOTENV, "a.txt": "open\n"})
    done = login.run("--detach", "--label", "shop", "--exec", "sleep 900", shop, **options)
    assert done.returncode == 0, done.stderr
    return done.stderr


def assert_guarded_and_controllable(host):
    login = host.log_in()
    host.machine.write("shop/draft", DOTENV).replace(host.machine.home / "shop/.env")
    script = "while grep -qs k9Qz .env; do sleep 0.2; done; cat a.txt"
    done = login.run("exec", "shop", "--", "sh", "-c", script)
    assert (done.returncode, done.stdout, done.stderr) == (0, "open\n", "")
    assert login.run("stop", "shop").returncode == 0


def test_a_session_outlives_its_ssh_login(host):
    login = host.log_in()
    assert ADVICE not in detach(host, login)
    login.log_out()
    host.wait_until_abandoned(login)
    assert_guarded_and_controllable(host)


def test_with_lingering_a_session_outlives_a_login_that_logind_kills(host):
    host.configure(linger=True, kill=True)
    login = host.log_in()
    assert ADVICE not in detach(host, login)
    login.log_out()
    host.wait_until_ended(login)
    assert_guarded_and_controllable(host)


@pytest.mark.parametrize("host", ["bubblewrap-user"], indirect=True)
@pytest.mark.parametrize(
    ("kill", "through"), [(False, IN_A_TERMINAL), (True, ())], ids=["desktop", "killed-ssh"]
)
def test_launch_names_lingering_where_a_logout_ends_the_session(host, kill, through):
    host.configure(kill=kill)
    login = host.log_in()
    assert ADVICE in detach(host, login, through=through)
    login.log_out()
    host.wait_until_manager_stops()
    host.wait_until_ended(login)
    assert state_of(host.machine, "shop") != "running"
