"""Everyday git commands do in a box what they do on the host."""

import subprocess

import pytest

from tests.support.remotes import Site

FIXED_TIME = "2026-01-02T03:04:05Z"
OPTIONS = ("--layout", "host", "--env=GIT_AUTHOR_DATE", "--env=GIT_COMMITTER_DATE")

LOCAL = {
    "status": "echo new >new; git status",
    "add": "git add new; git status -s",
    "commit": "git commit -m 'Add new'",
    "amend": "git commit --amend -m 'Add a file'",
    "editor": "git commit --allow-empty",
    "log": "git log --stat --decorate",
    "diff": "echo more >>README; git diff",
    "stash": "git stash -u; git stash list; git stash pop",
    "restore": "git restore README; git status -s",
    "mv": "git mv new docs/; git commit -m Move",
    "rm": "git rm docs/new; git commit -m Remove",
    "revert": "git revert --no-edit HEAD",
    "reset": "git reset --hard HEAD~",
    "switch": "git switch -c topic; echo topic >topic; git add topic; git commit -m Topic",
    "checkout": "git checkout main; echo main >>README; git commit -am Main",
    "rebase": "git rebase -q main topic; git log --oneline",
    "interactive_rebase": "GIT_SEQUENCE_EDITOR='sed -i 2s/pick/fixup/' git rebase -qi HEAD~2",
    "cherry_pick": "git checkout -b pick main~; git cherry-pick topic",
    "merge": "git switch main; git merge --no-edit topic",
    "tag": "git tag -am One v1; git describe",
    "show": "git show v1",
    "blame": "git blame README",
    "grep": "git grep -n shop",
    "bisect": "git bisect start HEAD HEAD~3; git bisect run test ! -e topic; git bisect reset",
    "patches": "git format-patch -1 --stdout pick >.git/p; git checkout -b am pick~; git am .git/p",
    "clean": "git switch main; touch junk; git clean -fd",
    "worktree": "git worktree add trees/fix; git worktree list",
    "config": "git config pull.rebase true; git config --get pull.rebase",
    "hook": "printf '#!/bin/sh\\necho no; exit 1' >.git/hooks/pre-commit; chmod +x .git/hooks/*t\n"
    "! git commit --allow-empty -m Refused 2>&1; rm .git/hooks/pre-commit",
    "reflog": "git reflog -5",
    "gc": "git gc -q; git fsck --no-dangling",
}
REMOTE = {
    "remote_add": "git remote add origin $SITE/shop.git; git remote -v",
    "push_without_upstream": "git push 2>&1",
    "push": "git push -u origin main topic; git status -sb",
    "clone": "git clone -q $SITE/shop.git trees/b; cd trees/b; git commit --allow-empty -m Theirs\n"
    "git push -q origin HEAD HEAD:theirs",
    "fetch": "git fetch; git status -sb",
    "pull": "git pull",
    "track": "git switch theirs; git switch main",
    "rename": "git branch -m topic feature; git branch -vv",
    "delete": "git branch -D pick am 2>&1",
    "submodule": "git submodule add $SITE/shop.git lib; git commit -m Lib; git submodule status",
}


@pytest.fixture
def site(twins):
    """One URL for both accounts, each of which has an empty repository to be served at it."""
    for machine in twins.both:
        # The server runs as whoever runs the tests, and git trusts only its own user's folders.
        subprocess.run(
            ["git", "init", "-q", "--bare", "-bmain", machine.home / "shop.git"], check=True
        )
    with Site(twins.host, tls=False) as site:
        yield site


def test_everyday_commands(twins, site, monkeypatch):
    twins.export(GIT_AUTHOR_DATE=FIXED_TIME, GIT_COMMITTER_DATE=FIXED_TIME)
    twins.export(SITE=site.url("localhost"), EDITOR="sed -i 1iEdited")
    twins.write("shop/docs/guide", "shop\n")
    twins.prepare("git init -qb main; git add -A; git commit -qm First")
    site.repositories, run_boxed = twins.host.home, twins.boxed.run

    def with_its_own_server(*arguments, **options):
        site.repositories = twins.boxed.home
        return run_boxed(*arguments, **options)

    monkeypatch.setattr(twins.boxed, "run", with_its_own_server)
    said = twins.compare(
        *(*OPTIONS, "--env=SITE", f"--host-port={site.port}"),
        failing=["push_without_upstream"],
        **LOCAL,
        **REMOTE,
    )
    assert "Edited" in said["editor"] and "[origin/topic]" in said["rename"]
    twins.afterwards(
        branches="git branch -vv",
        remotes="git config --get-regexp '^(remote|branch)' | sort",
        status="git status -s; git -C trees/fix status -sb; git -C lib log -1",
    )
