"""`apply`, `discard` and `rm`, on real `--copy` sessions. The copy is hostile input."""

import os
import subprocess

import pytest

from tests.support.copies import Project
from tests.support.model import bash
from tests.support.servers import wait_for
from tests.support.sessions import detached
from tests.support.trees import account

SECRET = "API_KEY=sk-made-up-0123456789abcdef"


def test_three_agents_on_one_repository_keep_one_branch_one_discard_one(one_machine, model):
    shop = Project(one_machine)
    work = {
        "keep": "sed -i 1s/.*/kept/ a",
        "branch": "echo b >b; git add b; git commit -qm 'Add b'; echo c >c",
        "drop": "rm -rf a .git",
    }
    for label, command in work.items():
        model.script(bash(command), when=f"task {label}")
    agents = [
        one_machine.spawn("--copy", "--label", x, shop.top, "-p", f"task {x}", env=model.env)
        for x in work
    ]
    assert [agent.communicate(timeout=240) and agent.returncode for agent in agents] == [0, 0, 0]
    assert shop.host("git status -s; sed -i 9s/.*/mine/ a") == ""
    assert shop.states() == dict.fromkeys(work, "unapplied")

    shop.box("apply", "keep", "--yes")
    shop.box("apply", "branch", "--branch", "feature", "--yes")
    assert "claude-box discard" in shop.box("rm", "drop", status=1).stderr
    assert "D a" in shop.box("discard", "drop", "--yes").stderr

    assert shop.host("sed -n '1p;9p' a; git status -sb") == "kept\nmine\n## main\n M a\n"
    assert shop.host("git log --format=%s feature; git show feature:c").splitlines() == [
        *("Uncommitted work of claude-box session branch", "Add b", "one", "c")
    ]
    assert shop.states() == {"keep": "applied", "branch": "applied", "drop": "discarded"}
    for label in work:
        shop.box("rm", label)
    assert list(one_machine.state.glob("workspaces/*/copies/*")) == []


def test_apply_is_repeated_as_the_agent_goes_on_and_is_undone_and_redone(machine):
    shop = Project(machine)
    shop.start_agent()
    shop.more("sed -i 1s/.*/one/ a; echo b >b; mkdir node_modules; echo x >node_modules/x")
    assert "--yes" in shop.box("apply", "work", status=2).stderr
    assert "M a  +1 −1" in shop.apply("a")
    assert list(shop.files()) == ["a"]
    shop.host("sed -i 9s/.*/mine/ a")
    shop.more("sed -i 1s/.*/two/ a")
    assert "left out (dependencies or build output): node_modules" in shop.apply()
    assert shop.host("sed -n '1p;9p' a; ls") == "two\nmine\na\nb\n"
    shop.box("undo", "work", "--yes")
    assert shop.host("sed -n '1p;9p' a; ls") == "one\nmine\na\n"
    shop.box("undo", "work", "--redo", "--yes")

    shop.more("sed -i 9s/.*/its/ a; echo c >c")
    before = shop.files()
    assert "conflict: ~/shop/a: your changes and the session's overlap" in shop.apply(status=1)
    assert shop.files() == before
    assert "still running" in shop.box("discard", "work", "--yes", status=2).stderr


def test_apply_does_not_write_beside_a_session_that_runs_in_place(one_machine):
    shop = Project(one_machine)
    shop.agent("echo b >b")
    other = detached(one_machine, "--exec", "sleep 600")
    assert f"claude-box stop {other}" in shop.apply(status=1)
    assert f"claude-box stop {other}" in shop.apply("--branch", "x", status=1)
    shop.box("stop", other)
    shop.apply()
    assert "b" in shop.files()


def test_files_that_the_host_runs_are_taken_only_by_name(one_machine):
    shop = Project(
        one_machine,
        """
        mkdir hooks tools .claude editor; ln -s editor .vscode; ln -s tools/env .envrc
        echo './tools/lint --all' >hooks/pre-commit; touch tools/{lint,env,notify,free} team.cfg
        echo '{"hooks": {"Stop": [{"command": "tools/notify"}]}}' >.claude/settings.json
        echo {} >editor/tasks.json; git add -A; git commit -qm tools
        git config core.hooksPath hooks; git config include.path ../team.cfg
        """,
    )
    held = ["hooks/pre-commit", "hooks/post-merge", "tools/lint", "tools/env", "tools/notify"]
    held += ["team.cfg", "editor/tasks.json", "sub/.ENVRC", ".mcp.json"]
    shop.agent(
        f"mkdir sub; for f in {' '.join(held)} tools/free Makefile; do echo '# new' >>$f; done\n"
        "ln -s ../editor sub/.vscode; ln -s tools .husky"
    )
    before = shop.files()
    said = shop.apply(".")
    changed = {path for path, each in shop.files().items() if before.get(path) != each}
    assert changed == {"tools/free", "Makefile"}
    assert "A Makefile    +1  (runs outside the box)" in said
    assert "left out (the host runs it by itself)" in said
    assert shop.states() == {"work": "unapplied"}
    shop.apply(*held, "sub/.vscode", ".husky")
    assert shop.files() == account(shop.copy, [".git"])


def test_nothing_reaches_git_folders_secrets_protected_files_or_what_is_outside(one_machine):
    outside = one_machine.folder("outside", {"x": "untouched"})
    shop = Project(
        one_machine, f"echo {SECRET} >.env; echo A=1 >.env.local; mkdir docs; touch docs/x"
    )
    shop.agent(
        """
        echo evil >.git/hooks/post-merge; git config core.fsmonitor evil; echo b >b
        rm -f .env; echo A=2 | tee .env .env.local new.lock docs/x
        git init -q --bare bare; git init -q nested; echo n >nested/n
        for d in .GIT git~1 '.git. '; do mkdir "$d"; echo evil >"$d/config"; done
        mkdir objects refs; echo 'ref: refs/heads/x' | tee HEAD refs/x objects/x
        """,
        *("--protect", "*.lock"),
    )
    shop.host(f"echo {SECRET} >.env.local; rm -r docs; ln -s {outside} docs")
    git_before, before = account(shop.top / ".git"), shop.files()
    assert "conflict: ~/shop/docs/x" in shop.apply(status=1)
    shop.host("rm docs; mkdir docs; touch docs/x")
    for path in (".env", ".env.local", "new.lock", "bare/HEAD", ".git/config"):
        assert f"cannot apply {path}" in shop.apply(path, status=1)
    shop.apply()
    changed = {path for path, each in shop.files().items() if before.get(path) != each}
    assert changed == {"b", "docs", "docs/x", "nested", "nested/n"}
    assert not (shop.top / "nested/.git").exists()
    assert account(shop.top / ".git") == git_before
    assert (outside / "x").read_text() == "untouched"
    stored = b"".join(
        x.read_bytes() for x in one_machine.state.glob("workspaces/*/snapshots/objects/*")
    )
    assert SECRET.encode() not in stored


@pytest.fixture
def small_disk(one_machine):
    """Mounts a tmpfs on a folder in the home."""
    if os.getuid() != 0:
        pytest.skip("needs root")
    mounted = []

    def mount(name):
        mounted.append(one_machine.folder(name))
        subprocess.run(["mount", "-t", "tmpfs", "-o", "size=2m", "small", mounted[-1]], check=True)
        return mounted[-1]

    yield mount
    for folder in mounted:
        subprocess.run(["umount", "-l", folder], check=True)


@pytest.mark.parametrize("disk", ["shop", ".local/state"])
def test_a_full_disk_changes_nothing_and_the_apply_works_later(one_machine, small_disk, disk):
    filler = small_disk(disk) / "filler"
    shop = Project(one_machine)
    shop.agent("rm a; echo b >b; head -c 200000 /dev/urandom >large")
    one_machine.shell(f"cat /dev/zero >{filler} || truncate -s -8K {filler}", check=False)
    before = account(shop.top)
    for options in ((), ("--branch", "x")):
        said = shop.box("apply", "work", "--yes", *options, status=None)
        assert said.returncode != 0 and "No space left" in said.stderr
        assert account(shop.top) == before
    filler.unlink()
    shop.apply()
    assert sorted(shop.files()) == ["b", "large"]


@pytest.mark.parametrize(
    ("work", "shown"),
    [
        ("echo b >b", "A b"),
        ("truncate -s 101M large", "large (larger than 100 MiB)"),
        ("git switch -qc x; git commit -q --allow-empty -m x; git switch -q main", "branch x"),
        ("echo 1 >>a; git stash -q", "stash@{0}"),
        ("git switch -q --detach; git commit -q --allow-empty -m x", "a detached HEAD"),
    ],
)
def test_unapplied_work_is_neither_pruned_nor_removed_until_it_is_discarded(
    one_machine, work, shown
):
    shop = Project(one_machine)
    shop.agent(f"{work}; mkdir -p closed/in; chmod 0 closed/in closed")
    copy = shop.copy
    shop.host(f"touch -d '400 days ago' {one_machine.state}/sessions/*")
    shop.box("--snapshot", "--label", "next", "--exec", "true")
    shop.box("rm", "next")
    assert "claude-box discard" in shop.box("rm", "work", status=1).stderr
    assert shown in shop.box("discard", "work", status=2).stderr
    assert copy.exists()
    shop.box("discard", "work", "--yes")
    assert not copy.exists()
    assert "discarded" in shop.apply(status=1)
    shop.box("rm", "work")


def test_an_old_copy_with_nothing_to_apply_goes_with_its_session(machine):
    shop = Project(machine, "git commit -q --allow-empty -m two")
    shop.agent("echo b >b; git branch older HEAD~; mkdir -p r/o; chmod 500 r")
    shop.apply()
    copy = shop.copy
    shop.host(f"touch -d '400 days ago' {machine.state}/sessions/*")
    shop.box("--snapshot", "--label", "next", "--exec", "true")
    wait_for(lambda: shop.states() == {"next": None})
    assert not copy.exists()
