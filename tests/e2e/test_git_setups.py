"""Subfolders, repositories with a part elsewhere, signing and editors: each works, or is told."""

import re
import shlex
import subprocess

import pytest

from tests.support.remotes import need
from tests.support.servers import wait_for
from tests.support.workspaces import repository

COMMIT = "git commit -q --allow-empty -m boxed && git log -1 --format=%s"

# name: what is run in the repository ~/shop, and the folder to launch in
ELSEWHERE = {
    "subfolder": ("mkdir api", "shop/api"),
    "alternates": ("git clone -q --shared . ../thin", "thin"),
    "separate": ("git init -q --separate-git-dir ../store.git", "shop"),
    "symlink": ("mv .git ../store.git; ln -s ../store.git .git", "shop"),
    "objects": ("mv .git/objects ../objects; ln -s ../../objects .git/objects", "shop"),
}


@pytest.mark.parametrize("name", ELSEWHERE)
def test_launch_says_what_to_add_for_a_part_that_is_elsewhere_and_that_works(one_machine, name):
    script, folder = ELSEWHERE[name]
    one_machine.write(".gitconfig", "[user]\nname = Ada\nemail = ada@example.org\n")
    one_machine.shell(script, cwd=repository(one_machine))
    done = one_machine.run(one_machine.home / folder, "--exec", COMMIT)
    assert done.returncode != 0
    advice = re.search(r"add `([^`]*)`", done.stderr)[1].replace("~", str(one_machine.home))
    done = one_machine.run(one_machine.home / folder, *shlex.split(advice), "--exec", COMMIT)
    assert done.stdout == "boxed\n", done.stderr
    assert "git" not in done.stderr


def test_a_dotfiles_repository_in_the_home_is_no_cause_for_a_note(one_machine):
    one_machine.shell("git init -q")
    assert "git" not in one_machine.run(one_machine.folder("shop"), "--exec", "true").stderr


@pytest.mark.parametrize("engine_machine", ["bubblewrap-user", "podman-rootless"], indirect=True)
def test_commits_are_signed_with_a_lent_agent_and_otherwise_launch_says_not(engine_machine):
    machine = engine_machine
    need("ssh-keygen", "ssh-agent")
    shop = repository(machine)
    machine.shell(
        "ssh-keygen -qt ed25519 -N '' -f ~/key; echo ada@example.org $(cat ~/key.pub) >~/signers\n"
        "git config --global gpg.format ssh\n"
        "git config --global gpg.ssh.allowedSignersFile ~/signers\n"
        "git config user.signingKey ~/key; git config commit.gpgSign true",
        cwd=shop,
    )
    done = machine.run(shop, "--exec", COMMIT)
    assert done.stdout == "boxed\n" and "will not be signed: add --ssh-agent" in done.stderr
    socket = machine.env["SSH_AUTH_SOCK"] = machine.root / "agent"
    options = machine.options(stdout=subprocess.DEVNULL)
    with subprocess.Popen(["ssh-agent", "-Da", socket], **options) as agent:
        try:
            wait_for(socket.exists)
            machine.shell("ssh-add -q key")
            done = machine.run(shop, "--ssh-agent", "--exec", f"{COMMIT}; ! cat ~/key")
        finally:
            agent.kill()
    assert done.returncode == 0 and "signed" not in done.stderr, done.stderr
    assert machine.shell("git log -2 --format=%G?", cwd=shop).stdout == "G\nN\n"


def test_an_editor_that_cannot_run_gives_way_to_one_that_can_and_says_so(one_machine):
    shop = repository(one_machine)
    for name in ("nano", "mine"):
        one_machine.write(f"bin/{name}", f'#!/bin/sh\necho {name} >"$1"\n').chmod(0o755)
    path = f"{one_machine.home}/bin:{one_machine.env['PATH']}"
    script = "git commit -q --allow-empty && git log -1 --format=%s"
    done = one_machine.run(shop, "--exec", script, env={"EDITOR": "mine", "PATH": path})
    assert done.stdout == "mine\n"
    one_machine.shell("git config --global core.editor 'code --wait'")
    done = one_machine.run(shop, "--exec", script, env={"PATH": path})
    assert done.stdout == "nano\n" and "code needs your desktop, so nano opens" in done.stderr
