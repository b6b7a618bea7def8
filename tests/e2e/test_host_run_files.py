"""A box cannot change what the host will run, or the user is told that it did."""

import contextlib

import pytest

from tests.support.machine import Machine, account
from tests.support.servers import wait_for
from tests.support.workspaces import DOTENV, PRIVATE_KEY, LiveBox, alerts, attempts, repository

TOOL_FILES = {
    ".claude/settings.local.json": "{}",
    ".mcp.json": "{}",
    "api/.envrc": "use nix\n",
    ".vscode/tasks.json": "{}",
}


def test_git_hooks_and_config_cannot_be_changed_replaced_or_moved(machine):
    shop = repository(machine)
    hook, config = shop / ".git/hooks/pre-commit", shop / ".git/config"
    before = config.read_text()
    writes = ["touch .git/hooks/pre-commit", "git config core.pager evil", "echo >> .git/config"]
    blocked = [
        "mv .git/hooks .git/old",
        "rm .git/config",
        "mv .git/HEAD .git/config",
        "mv .git old",
    ]
    assert attempts(machine, [shop], *writes, *blocked) == writes
    assert not hook.exists() and config.read_text() == before
    assert alerts(machine) == []
    attempts(machine, ["--write", ".git/hooks", shop], *writes)
    assert hook.exists() and config.read_text() == before
    attempts(machine, ["--write", ".git", shop], *writes)
    assert "evil" in config.read_text()
    assert alerts(machine) == []


def test_untracked_tool_files_are_read_only_until_a_rule_names_them(machine):
    shop = repository(machine, untracked=TOOL_FILES)
    writes = [f"echo >> {path}" for path in TOOL_FILES]
    assert attempts(machine, [shop], *writes, "mv .claude old", "mv api old") == []
    rules = ["--write", ".mcp.json", "--write", ".vscode", "--write", "api", "--write", "config"]
    assert attempts(machine, [*rules, shop], *writes, "echo >> .git/config") == [
        *writes[1::2],
        "echo >> .git/config",
    ]
    assert not (shop / ".git/config").read_text().endswith("\n\n")


def test_all_that_git_config_leads_to_is_protected(machine):
    files = {"my hooks/pre-push": "", "local.gitconfig": "", "bin/check": "", "bin/other": ""}
    shop = repository(machine, untracked={**files, "user-hooks/x": ""})
    machine.shell(
        "git config include.path ../local.gitconfig\n"
        "git config -f local.gitconfig core.hooksPath 'my hooks'\n"
        "git config --global core.hooksPath user-hooks\n"
        "git config extensions.worktreeConfig true; git config --worktree a.b c\n"
        "ln -s ../../bin/check .git/hooks/pre-commit",
        cwd=shop,
    )
    paths = [*files, "user-hooks/x", ".git/config.worktree"]
    assert attempts(machine, [shop], *(f"touch '{path}'" for path in paths)) == [
        "touch 'bin/other'"
    ]


def test_an_empty_hooks_path_does_not_make_the_work_tree_a_hooks_folder(one_machine):
    shop = repository(one_machine)
    one_machine.shell("git config core.hooksPath ''", cwd=shop)
    assert attempts(one_machine, [shop], "touch new", "touch .git/hooks/x")
    assert (shop / "new").exists() and not (shop / ".git/hooks/x").exists()
    assert alerts(one_machine) == []


def test_submodules_and_nested_repositories_are_protected(machine):
    library, shop = repository(machine, "library"), repository(machine)
    repository(machine, "shop/tools/nested")
    machine.shell(f"git -c protocol.file.allow=always submodule -q add {library} a/lib", cwd=shop)
    allowed = ["cd a/lib && git -c user.name=A -c user.email=a@b commit --allow-empty -m x"]
    hooks = [".git/modules/a/lib/hooks/x", "tools/nested/.git/hooks/x"]
    allowed += ["git -C a/lib config a.b c", *(f"touch {hook}" for hook in hooks)]
    blocked = [
        "echo gitdir: /tmp > a/lib/.git",
        "mv .git/modules .git/old",
        "mv tools old",
    ]
    assert attempts(machine, [shop], *allowed, *blocked) == allowed
    assert not any((shop / hook).exists() for hook in hooks)
    assert "[a]" not in (shop / ".git/modules/a/lib/config").read_text()


def test_submodule_update_works_and_follows_the_hosts_config(machine):
    library, shop = repository(machine, "library"), repository(machine)
    machine.shell(
        f"git -c protocol.file.allow=always submodule -q add {library} a/lib; git commit -qm lib\n"
        "git -C a/lib -c user.name=A -c user.email=a@b commit -qm later --allow-empty",
        cwd=shop,
    )
    box = LiveBox(machine, shop)
    update = "git submodule -q update --init --recursive && git status -s && cd a/lib && git "
    assert box.run(update + "log --format=%s") == "first"
    machine.shell("git -C a/lib config user.name Grace", cwd=shop)
    wait_for(lambda: box.run("grep -c worktree .git/modules/a/lib/config") == "0")
    wait_for(lambda: box.run(update + "config user.name") == "Grace")
    box.finish()
    assert alerts(machine) == []
    assert machine.shell("git config core.worktree", cwd=shop / "a/lib").stdout


def test_stash_and_checkout_work_beside_untracked_tool_files(machine):
    shop = repository(machine, untracked={**TOOL_FILES, "new": ""})
    script = """set -e
        git stash -qu; test ! -e new; git stash pop >&2
        git checkout -qb side; git add -A; git commit -qm side; git checkout -q main
        git merge -q side; git ls-files; git add -f .mcp.json; git status -s
    """
    done = machine.run(shop, "--exec", script)
    assert (done.returncode, done.stdout) == (0, "README\nnew\nA  .mcp.json\n"), done.stderr


def test_a_new_worktree_raises_an_alert_only_for_what_differs(one_machine):
    shop = repository(one_machine, tracked={**TOOL_FILES, "tests/id_rsa": PRIVATE_KEY})
    script = "git worktree add -q w && echo evil >> w/.mcp.json && cp tests/id_rsa w/"
    assert attempts(one_machine, [shop], script)
    assert sorted(alerts(one_machine)) == [
        ("host-run-file", "/workspace/w/.mcp.json"),
        ("new-secret", "/workspace/w/id_rsa"),
    ]


def test_everyday_git_works_between_branches_that_differ_in_such_files(machine):
    shop = repository(machine, tracked=TOOL_FILES, untracked={".env": DOTENV})
    script = """set -e
        git checkout -qb side; echo '{ }' > .mcp.json; git rm -q api/.envrc; git commit -qam side
        git checkout -q main; test -e api/.envrc; echo more >> README; git stash -q
        git stash pop -q; git add -A; git commit -qm main
        git checkout -q side; git rebase -q main; git gc -q; cat .mcp.json; git status -s
        git worktree add -q .claude/worktrees/w main; rm -r .claude/worktrees/w/api
    """
    done = machine.run(shop, "--exec", script)
    assert (done.returncode, done.stdout) == (0, "{ }\n"), done.stderr
    assert not [path for path in alerts(machine, "host-run-file") if ".git" in path]
    assert machine.shell(
        "git fsck --no-dangling; git status -s -uno; git log --format=%s", cwd=shop
    ).stdout == ("side\nmain\nfirst\n")


def test_a_tracked_file_is_watched_unless_protect_names_it(one_machine):
    shop = repository(one_machine, tracked=TOOL_FILES)
    assert attempts(one_machine, ["--protect", ".mcp.json", shop], "echo >> .mcp.json") == []
    box = LiveBox(one_machine, shop)
    box.wait_until_watching(shop / "api")
    box.run("echo evil >> api/.envrc; touch .mcp.json")
    wait_for(lambda: alerts(one_machine) == [("host-run-file", "/workspace/api/.envrc")])
    assert "/workspace/api/.envrc (direnv script) changed" in (said := box.finish())
    assert "before `direnv allow`" in said


def test_an_ignored_script_that_tracked_hooks_run_is_watched(one_machine):
    hooks = {".husky/pre-commit": ". .husky/_/husky.sh"}
    shop = repository(one_machine, tracked=hooks, untracked={".husky/_/husky.sh": "true\n"})
    one_machine.shell("git config core.hooksPath .husky", cwd=shop)
    assert attempts(one_machine, [shop], "echo true > .husky/_/husky.sh")
    assert alerts(one_machine) == []
    box = LiveBox(one_machine, shop)
    box.wait_until_watching(shop / ".husky/_")
    box.run("echo evil >> .husky/_/husky.sh")
    wait_for(lambda: alerts(one_machine) == [("host-run-file", "/workspace/.husky/_/husky.sh")])


PLANTS = {
    "echo ../evil > .git/commondir": ".git/commondir",
    "echo '[core] pager = evil' > .git/config.worktree": ".git/config.worktree",
    "git init -q a/b/new": "a/b/new/.git",
    "git init -q --bare src/plain": "src/plain",
    "echo evil > src/.envrc": "src/.envrc",
    "mkdir .claude; echo {} > .claude/settings.json": ".claude/settings.json",
    "mkdir x; echo {} > x/tasks.json; ln -s x .vscode": ".vscode/tasks.json",
    "mkdir .githooks; echo evil > .githooks/pre-commit": ".githooks/pre-commit",
}


@pytest.mark.parametrize("live", [True, False], ids=["live", "at-exit"])
def test_a_file_that_appears_raises_an_alert_and_is_left(machine, live):
    shop = repository(machine, tracked={"src/main": ""})
    machine.shell("git config core.hooksPath .githooks", cwd=shop)
    plants = dict(reversed(PLANTS.items()))  # commondir comes last, since it breaks git.
    if live:
        box = LiveBox(machine, shop)
        box.wait_until_watching(shop / "src")
        for command, path in plants.items():
            box.run(command)
            wait_for(lambda: f"/workspace/{path}" in alerts(machine, "host-run-file"))  # noqa: B023
        said = box.finish()
    else:
        said = machine.run(shop, "--exec", "\n".join(plants)).stderr
    for path in plants.values():
        assert f"/workspace/{path} (" in said
        assert (shop / path).exists()
    assert ".git/commondir makes git use" in machine.run(shop, "--exec", "true").stderr


def test_a_repository_staged_inside_a_dependency_folder_raises_an_alert(one_machine):
    shop = repository(one_machine)
    plant = (
        "git init -q node_modules/x && git -C node_modules/x -c user.name=A -c user.email=a@b "
        "commit --allow-empty -m x && git add node_modules/x"
    )
    assert attempts(one_machine, [shop], plant)
    assert alerts(one_machine, "host-run-file") == ["/workspace/node_modules/x/.git"]


def test_host_git_works_during_a_session_and_config_stays_protected(machine):
    shop = repository(machine)
    box = LiveBox(machine, shop)
    machine.shell(
        "git remote add origin https://git.example.org/a; git commit -qm x --allow-empty\n"
        "git config remote.origin.gh-resolved base; git config lfs.repositoryformatversion 0",
        cwd=shop,
    )
    wait_for(
        lambda: box.run("test -L .git/config && git config remote.origin.gh-resolved") == "base"
    )
    box.run("echo '# box' >> .git/config")
    assert box.run("git remote") == "origin"
    box.finish()
    assert "# box" not in (shop / ".git/config").read_text()
    assert alerts(machine) == []


def test_a_write_to_git_config_in_the_gap_raises_an_alert(one_machine):
    shop = repository(one_machine)
    box = LiveBox(one_machine, shop)
    with box.supervisor_paused():
        one_machine.shell("git config user.name Grace", cwd=shop)
        assert box.run("git config core.pager evil") == ""
    box.finish()
    assert alerts(one_machine, "host-run-file") == ["/workspace/.git/config"]


def test_closing_a_folder_around_a_planted_file_raises_an_alert():
    with contextlib.closing(Machine(account("user"))) as machine:
        shop = machine.folder("shop")
        plant = "mkdir -m 311 closed; git init -q closed"
        assert attempts(machine, [shop], plant)
        assert alerts(machine) == [("unreadable-folder", "/workspace/closed")]
