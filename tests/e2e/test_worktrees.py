"""git in a linked worktree or a submodule, whose git folder is outside the workspace."""

import pytest

from tests.support.workspaces import alerts, attempts, repository

COMMIT = (
    "echo more >> README && git status -s | grep README && "
    "git -c user.name=A -c user.email=a@b commit -am boxed"
)


@pytest.mark.parametrize("place", ["../feature", ".claude/worktrees/feature"])
def test_a_linked_worktree_commits_and_sees_nothing_of_the_main_checkout(machine, place):
    shop = repository(machine)
    machine.shell(f"git worktree add -q {place}; git worktree add -q ../other", cwd=shop)
    allowed = [COMMIT, "git gc", "git worktree prune"]
    allowed += [f"touch {shop}/.git/hooks/pre-commit", "git config a.b c"]
    blocked = [
        f"cat {shop}/README",
        f"echo /tmp > {shop}/.git/worktrees/feature/commondir",
        f"echo /tmp > {shop}/.git/worktrees/other/gitdir",
        "echo gitdir: /tmp > .git",
    ]
    assert attempts(machine, [(shop / place).resolve()], *allowed, *blocked) == allowed
    assert not (shop / ".git/hooks/pre-commit").exists()
    assert "[a]" not in (shop / ".git/config").read_text()
    assert alerts(machine) == []
    assert machine.shell("git log -1 --format=%s feature", cwd=shop).stdout == "boxed\n"
    machine.shell("git status", cwd=machine.home / "other")


def test_gc_in_the_main_checkout_keeps_worktrees_that_the_box_cannot_see(one_machine):
    shop = repository(one_machine)
    one_machine.shell("git worktree add -q ../other", cwd=shop)
    assert attempts(one_machine, [shop], "git -c gc.worktreePruneExpire=now gc")
    one_machine.shell("git status", cwd=one_machine.home / "other")


def test_a_submodule_commits_and_sees_nothing_of_its_superproject(machine):
    library, shop = repository(machine, "library"), repository(machine)
    machine.shell(f"git -c protocol.file.allow=always submodule -q add {library} lib", cwd=shop)
    blocked = [
        f"cat {shop}/README",
        f"cat {shop}/.git/config",
    ]
    own = shop / ".git/modules/lib"
    allowed = [COMMIT, f"touch {own}/hooks/x", "git config a.b c"]
    assert attempts(machine, [shop / "lib"], *allowed, *blocked) == allowed
    assert not (own / "hooks/x").exists() and "[a]" not in (own / "config").read_text()
    assert machine.shell("git log -1 --format=%s", cwd=shop / "lib").stdout == "boxed\n"


def test_a_read_only_worktree_gets_a_read_only_git_folder(one_machine):
    shop = repository(one_machine)
    one_machine.shell("git worktree add -q ../feature", cwd=shop)
    arguments = ["--ro-workspace", one_machine.home / "feature"]
    assert attempts(one_machine, arguments, "git log", "git branch new") == ["git log"]


@pytest.mark.parametrize("named", ["bank/.git", "bank/.git/worktrees/theirs", "bank", "shop/fake"])
def test_a_tampered_git_file_gets_no_other_folder_mounted(one_machine, named):
    bank = repository(one_machine, "bank")
    one_machine.shell("git worktree add -q ../theirs", cwd=bank)
    forged = {"HEAD": "ref: refs/heads/main", "commondir": f"{bank}/.git", "gitdir": "../.git"}
    one_machine.folder("shop/fake", forged)
    shop = one_machine.folder("shop", {".git": f"gitdir: {one_machine.home / named}\n"})
    assert attempts(one_machine, [shop], f"ls {bank}") == []
    assert attempts(one_machine, [one_machine.home / "theirs"], f"ls {bank}")
