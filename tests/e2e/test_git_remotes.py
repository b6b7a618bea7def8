"""The real git and ssh in a box: who commits, and how they reach a remote."""

import contextlib
import subprocess

import pytest

from tests.support.engines import EVERY_ENGINE
from tests.support.machine import Machine, account
from tests.support.remotes import LOGIN, Site, need, need_port, ssh_server
from tests.support.servers import wait_for

IDENTITY = '[user]\n\tname = Zoë \\"Z\\" Doe\n\temail = zoe@home.test\n'
COMMIT = "git commit -q --allow-empty -m"
ROUND_TRIP = f"""
    git clone -q "$REMOTE" copy && cd copy && head -c 300000 /dev/urandom > data && git add data &&
    {COMMIT} boxed && git push -q && git fetch -q && git log -1 --format=%s origin/HEAD
"""


def make_origin(machine):
    machine.shell(
        f"git init -q seed; git -C seed -c user.name=a -c user.email=a@a.test {COMMIT[4:]} first;"
        "git clone -q --bare seed shop.git"
    )


def pushed(machine):
    return machine.shell("git -C shop.git log -1 --format=%s").stdout == "boxed\n"


def test_commits_carry_the_users_identity_and_nothing_else_of_their_config(engine_machine):
    machine = engine_machine
    others = """
        [credential]\nhelper = "!echo password=made-up-secret"
        [url "https://made-up-secret@git.test/"]\ninsteadOf = https://git.test/
        [commit]\ngpgsign = true
    """
    machine.write(".gitconfig", IDENTITY + others)
    machine.write(".config/git/ignore", "*.swp")
    shop = machine.folder("shop", {"a.txt": "", "a.swp": ""})
    machine.shell("git init -q", cwd=shop)

    done = machine.run("--exec", f"git add -A && {COMMIT} a && git config --list", shop)

    assert done.returncode == 0, done.stderr
    assert "made-up-secret" not in done.stdout
    shown = machine.shell("git show --name-only --format='%an <%ae>'", cwd=shop).stdout
    assert shown == 'Zoë "Z" Doe <zoe@home.test>\n\na.txt\n'
    assert "zoe@home.test" in machine.run("--dry-run", "--shell", shop).stdout


@pytest.mark.parametrize(
    "condition",
    ["gitdir:~/work/", "gitdir/i:WORK/*/.git", "hasconfig:remote.*.url:https://work.test/**"],
)
def test_the_identity_follows_conditional_includes_as_on_the_host(one_machine, condition):
    one_machine.write(".gitconfig", f'{IDENTITY}[includeIf "{condition}"]\npath = work.inc')
    one_machine.write("work.inc", "[user]\nemail = zoe@work.test")
    for name in ("work", "home"):
        shop = one_machine.folder(f"{name}/shop")
        one_machine.shell(f"git init -q; git remote add origin https://{name}.test/a/b", cwd=shop)
        inside = one_machine.run("--exec", "git config user.email", shop).stdout
        outside = one_machine.shell("git config user.email", cwd=shop).stdout
        assert inside == outside == f"zoe@{name}.test\n"


def test_a_git_config_that_a_box_can_write_cannot_bring_a_host_file_in(one_machine):
    one_machine.write("private", "made-up-secret")
    dotfiles = one_machine.folder("dotfiles", {"git": f"{IDENTITY}[core]\nexcludesFile=~/private"})
    (one_machine.home / ".gitconfig").symlink_to(dotfiles / "git")
    script = "git config user.email; cat ~/.config/git/ignore"
    assert one_machine.run("--exec", script, dotfiles).stdout == "zoe@home.test\n"
    assert "made-up-secret" in one_machine.run("--exec", script, one_machine.folder("a")).stdout


def test_clone_fetch_and_push_work_over_https_to_an_allowed_host(one_machine):
    one_machine.write(".gitconfig", IDENTITY)
    make_origin(one_machine)
    with Site(one_machine, "git.test") as site:
        site.repositories, site.needs_login = one_machine.home, True
        remote = site.url("git.test", "/shop.git", login=True)
        words = (*site.options, f"--env=REMOTE={remote}", "--exec", ROUND_TRIP)
        assert "403" in one_machine.run(*words, one_machine.folder("a")).stderr
        assert site.seen == []
        done = one_machine.run(*words, f"--allow=git.test:{site.port}", one_machine.folder("a"))
    assert done.stdout == "boxed\n", done.stderr
    assert pushed(one_machine)


def test_a_github_token_that_is_passed_in_serves_git_for_github_alone(one_machine):
    script = (
        "for host in github.com git.test; do echo url=https://$host | git credential fill; done"
    )
    env = {"GH_TOKEN": LOGIN}
    shop = one_machine.folder("shop")
    assert LOGIN not in one_machine.run("--exec", script, shop, env=env).stdout
    passed = one_machine.run("--env=GH_TOKEN", "--exec", script, shop, env=env).stdout
    assert passed.count(f"password={LOGIN}") == 1
    assert "host=github.com" in passed


@pytest.fixture
def remote(engine_machine):
    """The server's account. The user knows its host key, and has a key for it in an agent."""
    machine = engine_machine
    need("ssh", "sshd")
    need_port(22)
    machine.write(".gitconfig", IDENTITY)
    machine.folder(".ssh")
    machine.shell("ssh-keygen -q -t ed25519 -N '' -f .ssh/id_ed25519")
    public_key = (machine.home / ".ssh/id_ed25519.pub").read_text()
    socket = machine.env["SSH_AUTH_SOCK"] = machine.root / "agent"
    with contextlib.ExitStack() as stack:
        server = stack.enter_context(contextlib.closing(Machine(account("user"))))
        make_origin(server)
        host_key = stack.enter_context(ssh_server(server, public_key))
        machine.write(".ssh/known_hosts", f"git.test {host_key}private.test {host_key}")
        options = machine.options(stdout=subprocess.DEVNULL)
        agent = stack.enter_context(subprocess.Popen(["ssh-agent", "-Da", socket], **options))
        stack.callback(agent.kill)
        wait_for(socket.exists)
        machine.shell("ssh-add -q .ssh/id_ed25519")
        yield server


def over_ssh(machine, remote, script, *options, host=None):
    url = f"{host or remote.user + '@git.test'}:{remote.home}/shop.git"
    words = ("--add-host=git.test:127.0.0.1", f"--env=REMOTE={url}", *options)
    return machine.run(*words, "--exec", script, machine.folder("a"))


def test_git_over_ssh_needs_an_allowed_port_and_the_agent_and_no_key_enters(engine_machine, remote):
    machine = engine_machine
    refused = over_ssh(machine, remote, ROUND_TRIP, "--allow=git.test", "--ssh-agent")
    assert refused.stdout == ""
    assert [e["port"] for e in machine.events() if e.get("verdict") == "deny"] == [22]
    assert "policy" in refused.stderr
    no_agent = over_ssh(machine, remote, ROUND_TRIP, "--allow=git.test:22")
    assert "Permission denied" in no_agent.stderr

    script = (
        f"grep -rs -e 'PRIVATE KEY' -e private.test ~ /etc/ssh /opt/*/known_hosts; {ROUND_TRIP}"
    )
    done = over_ssh(machine, remote, script, "--allow=git.test:22", "--ssh-agent")
    assert done.stdout == "boxed\n", done.stderr
    assert pushed(remote)


@pytest.mark.parametrize("engine_machine", EVERY_ENGINE[:1], indirect=True)
def test_ssh_keeps_the_users_host_aliases_and_refuses_a_changed_host_key(engine_machine, remote):
    machine = engine_machine
    alias = f"Host work\n  HostName git.test\n  User {remote.user}\n  IdentitiesOnly yes\n"
    machine.write(".ssh/config", alias + "Host private\n  HostName private.test\n")
    script = "grep private /etc/ssh/ssh_config; git ls-remote $REMOTE HEAD"
    options = ("--allow=git.test:22", "--ssh-agent")
    done = over_ssh(machine, remote, script, *options, host="work")
    assert done.stdout.split()[1:] == ["HEAD"], done.stderr

    machine.shell("cd .ssh; echo git.test $(cat id_ed25519.pub) > known_hosts")
    machine.shell("ssh-keygen -H -f .ssh/known_hosts")
    done = over_ssh(machine, remote, script, *options, host="work")
    assert "Host key verification failed" in done.stderr


def test_asking_for_an_agent_that_is_not_there_starts_no_box(one_machine):
    done = one_machine.run("--ssh-agent", "--exec", "echo ran", one_machine.folder("shop"))
    assert (done.returncode, done.stdout) == (125, "")
    assert "SSH_AUTH_SOCK" in done.stderr
