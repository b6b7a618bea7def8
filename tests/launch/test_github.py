"""Which repository `--github` is held to, and whose token it takes."""

import json
import os
import subprocess
from pathlib import Path

import pytest

from claude_box.cli.main import main
from claude_box.errors import UsageError
from claude_box.folders import Folders
from claude_box.launch import github
from claude_box.launch.planning import make_plan
from claude_box.policy.github import parse_remote
from tests.support.arguments import parse_request
from tests.support.remotes import need

CORP = "git.corp.test"


@pytest.fixture(autouse=True)
def home(cleared_environment, monkeypatch):
    subprocess.run(["git", "init", "-q", Path.home() / "shop"], check=True)
    monkeypatch.chdir(Path.home() / "shop")
    return Path.home()


def remote(url):
    subprocess.run(["git", "config", "remote.origin.url", url], check=True)


def write(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    return path


def plan(*words, **environ):
    request = parse_request(["--github", *words])
    return make_plan(request, Folders.of_user(), os.environ | environ, terminal=False)


def log_in(**environ):
    """Do what a launch does, and return the token."""
    made = plan(**environ)
    grant = github.grant(made, made.repository, Folders.of_user(), os.environ | environ)
    return grant.credentials[0].read()


def test_every_spelling_of_a_remote_names_the_repository(home):
    write(home / ".ssh/config", "Host w* !web\r\n  HostName = ssh.github.com\r\n")
    write(home / ".gitconfig", '[url "git@github.com:"]\n\tinsteadOf = gh:\n')
    for start in (
        *("https://github.com/", "https://ann:pw@GitHub.com/", "git@github.com:", "work:", "gh:"),
        *("ssh://git@ssh.github.com:443/", "git://github.com/", "ssh://git@work/"),
    ):
        remote(f"{start}acme/shop.js.git")
        assert str(plan().repository) == "github.com/acme/shop.js", start
    assert str(parse_remote(f"https://{CORP}:8443/a/b/").repository) == f"{CORP}:8443/a/b"
    assert str(parse_remote(f"ssh://git@{CORP}:2222/a/b").repository) == f"{CORP}/a/b"
    for url in ("/srv/acme/shop", "https://a.test/a/b/c", "git@github.com:acme/.."):
        remote(url)
        with pytest.raises(UsageError, match="needs a repository"):
            plan()


def test_a_changed_remote_is_not_followed_until_the_user_agrees(home):
    remote("https://github.com/acme/vault")
    assert plan().repository.name == "vault"  # A preview agrees to nothing.
    remote("https://github.com/acme/shop")
    assert "held to github.com/acme/shop in this workspace from now on" in plan().notes[-1]
    log_in(GH_TOKEN="a")

    remote("https://github.com/acme/vault")
    assert "now github.com/acme/vault, but --github stays with" in plan().notes[-1]
    assert main(["project", "github"]) == 2 and plan().repository.name == "shop"
    assert main(["project", "github", "--yes"]) == 0 and plan().repository.name == "vault"
    assert main(["project", "github", "--yes", "--repository", "open/lib"]) == 0
    assert plan().repository.name == "lib" and "--github" not in str(plan().notes)

    [record] = home.glob(".local/state/claude-box/workspaces/*/github.json")
    for text in ("{", json.dumps(json.loads(record.read_text()) | {"version": 2})):
        record.write_text(text)
        with pytest.raises(UsageError, match="damaged or from a newer"):
            plan()


def test_the_token_comes_from_the_variables_and_then_from_gh(home, monkeypatch):
    need("gh")
    remote("git@github.com:acme/shop.git")
    write(home / "shop/bin/gh", "#!/bin/sh\necho planted\n").chmod(0o755)
    monkeypatch.setenv("PATH", f"{home}/shop/bin:{os.environ['PATH']}")
    with pytest.raises(UsageError, match=r"no login for github\.com"):
        log_in(GH_ENTERPRISE_TOKEN="c")
    write(home / ".config/gh/hosts.yml", "github.com:\n  user: ann\n  oauth_token: stored\n")
    assert log_in(GH_TOKEN="a", GITHUB_TOKEN="b") == "a"
    assert log_in(GH_TOKEN=" ", GITHUB_TOKEN="b") == "b"
    assert log_in() == "stored"
    with pytest.raises(UsageError, match="get round --github"):
        plan("--env", "GITHUB_TOKEN=b")


def test_a_remote_alone_gets_no_token_sent_to_its_host(home):
    need("gh")
    remote(f"git@{CORP}:acme/shop.git")
    both = {"GH_TOKEN": "a", "GH_ENTERPRISE_TOKEN": "c"}
    with pytest.raises(UsageError, match=f"no login for {CORP}"):
        log_in(**both)
    assert log_in(**both, GH_HOST=CORP) == "c"
    assert log_in(GH_TOKEN="a", GH_HOST=CORP) == "a"
    write(home / ".config/gh/hosts.yml", f"{CORP}:\n  user: ann\n  oauth_token: stored\n")
    assert log_in(**both) == log_in(GH_TOKEN="a", GH_HOST=CORP) == "stored"
