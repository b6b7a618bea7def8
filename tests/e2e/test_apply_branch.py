"""`apply --branch`: a copy's commits come over, and the checkout is left alone."""

import pytest

from tests.support.copies import Project
from tests.support.remotes import need
from tests.support.trees import account

WORK = "echo b >b; git add b; git commit -qm two; echo c >c"
LAST = "Uncommitted work of claude-box session work"


def branch(shop, name="x", status=0):
    return shop.apply("--branch", name, status=status)


def subjects(shop, name="x"):
    return shop.host(f"git fsck --strict >&2; git log --format=%s {name} --").splitlines()


def test_only_objects_and_the_branch_are_written_and_nothing_of_the_copys_runs(engine_machine):
    shop = Project(engine_machine, "echo '*.log' >.git/info/exclude; echo mine >>a")
    shop.agent(
        f"""{WORK}; touch junk.log; : >.git/info/exclude
        echo '* filter=evil' >.git/info/attributes; git config filter.evil.clean 'echo evil'
        git config core.fsmonitor 'kill -9 $PPID'; git config user.name Evil
        for h in post-index-change pre-commit reference-transaction; do
            printf '#!/bin/sh\\nkill -9 $PPID\\n' >.git/hooks/$h; chmod +x .git/hooks/$h
        done"""
    )
    before, copy_before = account(shop.top), account(shop.copy)
    assert "junk.log" in branch(shop, "agent/x")
    changed = {path for path, each in account(shop.top).items() if before.get(path) != each}
    others = {path for path in changed if not path.startswith(".git/objects/pack/pack-")}
    assert others == {".git/refs/heads/agent", ".git/refs/heads/agent/x"}
    assert account(shop.copy) == copy_before
    assert subjects(shop, "agent/x") == [LAST, "two", "one"]
    shown = shop.host(
        "git log -1 --format=%an agent/x; git ls-tree --name-only agent/x; git show agent/x:c"
    )
    assert shown.split() == ["Ada", "a", "b", "c", "c"]


def test_branch_is_repeated_and_undone_and_never_loses_the_users_commit(one_machine):
    shop = Project(one_machine)
    shop.start_agent()
    shop.more(WORK)
    assert "the branch is checked out" in branch(shop, "main", status=1)
    assert "does not allow" in branch(shop, "a..b", status=2)
    branch(shop)
    assert "has all of it already" in branch(shop)
    assert shop.more("git status -s; git add c; git commit -qm three; echo d >d") == "?? c\n"
    branch(shop)
    assert subjects(shop) == [LAST, "three", "two", "one"]
    shop.host("git pack-refs --all")
    shop.box("undo", "work", "--yes")
    assert subjects(shop) == [LAST, "two", "one"]
    shop.box("undo", "work", "--yes")
    assert shop.host("git branch") == "* main\n"
    shop.box("undo", "work", "--redo", "--yes")

    shop.host("git worktree add -q ../other x")
    assert "the branch is checked out" in branch(shop, status=1)
    shop.host("git -C ../other commit -q --allow-empty -m mine; git worktree remove ../other")
    assert "has commits that the copy lacks" in branch(shop, status=1)
    assert "has been moved since" in shop.box("undo", "work", "--yes", status=1).stderr
    assert subjects(shop) == ["mine", LAST, "two", "one"]


ONE = "seq 9 >a; git add .; git commit -qm one"
STARTS = {
    "sha256": f"git init -q --object-format=sha256; {ONE}",
    "detached": f"git init -q; {ONE}; git switch -q --detach",
    "worktree": f"git init -q ../main; cd ../main; {ONE}; git worktree add -q ../shop",
    "shallow": f"git init -q ../main; cd ../main; git commit -q --allow-empty -m zero; {ONE}; "
    "git clone -q --depth 1 file://$PWD ../shop",
    "unborn": "git init -q",
}


@pytest.mark.parametrize("start", STARTS)
def test_every_kind_of_repository_gets_its_branch(one_machine, start):
    shop = Project(one_machine, start=STARTS[start])
    shop.agent("echo c >c" if start == "unborn" else WORK)
    status = shop.host("git status -sb")
    branch(shop)
    assert subjects(shop) == ([LAST] if start == "unborn" else [LAST, "two", "one"])
    assert (shop.host("git status -sb"), shop.states()) == (status, {"work": "applied"})


def test_last_commit_has_the_tree_that_the_hosts_git_commits(one_machine):
    start = """
        mkdir -p d/e ~/.config/git; touch d/e/f file; echo '*.tmp' >~/.config/git/ignore
        printf '*.txt text\\n*.up filter=up\\n' >.gitattributes; echo '*.log' >.gitignore
        git config filter.up.clean 'tr a-z A-Z'; git add -A; git commit -qm more
    """
    work = """
        rm -r d file; ln -s /etc d; mkdir file; touch file/x 'new
        line' -- -rf a.tmp a.log b.log; git add -f b.log; chmod +x a
        printf 'a\\r\\n' >crlf.txt; echo small >a.up
    """
    shop = Project(one_machine, start)
    shop.agent(work)
    branch(shop)
    expected = shop.host(f"{work}\ngit add -A; git write-tree")
    assert shop.host("git rev-parse x:") == expected


def test_hidden_files_are_neither_deleted_nor_replaced_nor_added(one_machine):
    start = "mkdir private; echo s | tee private/x key; git add -A; git commit -qm secrets; "
    shop = Project(one_machine, start + "echo API_KEY=sk-made-up-0123456789abcdef >.env")
    work = "git rm -qr --cached private; git commit -qm two; git rm -q --cached key; echo b >b"
    shop.agent(work, "--hide", "private", "--hide", "key")
    branch(shop)
    assert shop.host("git diff --name-status main x") == "A\tb\n"


def test_submodules_and_lfs_objects_come_too(machine):
    need("git-lfs")
    shop = Project(
        machine,
        """
        git lfs install >&2; git lfs track '*.bin' >&2
        git init -q ../lib; git -C ../lib commit -q --allow-empty -m lib
        git submodule -q add ../lib lib; git submodule -q add ../lib same
        git add .; git commit -qm sub
        """,
    )
    shop.agent(
        "echo one >1.bin; git add .; git commit -qm bin; echo two >2.bin\n"
        "cd lib; echo x >x; git add x; git commit -qm inner; echo y >y"
    )
    branch(shop)
    assert shop.host("git status -s; git -C same branch --list x") == ""
    assert shop.states() == {"work": "applied"}
    shop.box("rm", "work")
    shown = shop.host(
        "git -C lib gc -q --prune=now; git switch -q x; git submodule -q update --no-fetch\n"
        "cat 1.bin 2.bin lib/x lib/y; git show x:2.bin | head -c 7"
    )
    assert shown.split() == ["one", "two", "x", "y", "version"]


HOSTILE = {
    "a tree with .git in it": (
        """inner=$(git rev-parse HEAD:)
        tree=$(printf '040000 tree %s\\t.Git\\n' $inner | git mktree)
        bad=$(git commit-tree -p HEAD -m bad $tree)
        git update-ref HEAD $(git commit-tree -p $bad -m fine $inner)""",
        "do not pass git's checks",
    ),
    "a forged LFS object": (
        """git lfs track '*.bin'; echo one >1.bin; git add .; git commit -qm bin
        f=$(find .git/lfs/objects -type f); chmod +w $f; echo two >$f; rm 1.bin""",
        "does not hold what it should",
    ),
    "objects that lead to the host's": (
        "rm -rf .git/objects; ln -s ~/private/.git/objects .git/objects",
        "cannot read the copy's repository|no git repository",
    ),
}


@pytest.mark.parametrize("case", HOSTILE)
def test_what_does_not_pass_the_checks_never_enters_the_repository(one_machine, case):
    need("git-lfs")
    shop = Project(one_machine, "git lfs install >&2; git clone -q . ../private")
    shop.agent(HOSTILE[case][0])
    before = account(shop.top)
    said = branch(shop, status=1)
    assert any(each in said for each in HOSTILE[case][1].split("|")), said
    assert account(shop.top) == before


def test_what_the_branch_leaves_out_is_still_unapplied_work(one_machine):
    shop = Project(one_machine, "echo '*.out' >.git/info/exclude")
    shop.agent(f"{WORK}; truncate -s 101M model.out; echo result >small.out")
    assert "model.out, small.out" in branch(shop)
    lost = shop.box("discard", "work", status=2).stderr
    assert "model.out" in lost and "small.out" in lost and "commits" not in lost


def test_a_branch_that_is_killed_before_its_ref_is_written_is_finished(one_machine):
    shop = Project(one_machine)
    shop.agent(WORK)
    git = '#!/bin/sh\n[ "$1" != update-ref ] || exec kill -9 $PPID\nexec /usr/bin/git "$@"\n'
    (killer := one_machine.write(one_machine.root / "bin/git", git)).chmod(0o755)
    branch(shop, status=-9)
    killer.unlink()
    assert shop.host("git branch") == "* main\n"
    assert "is finished" in shop.box("diff", "work", "--stat").stderr
    assert subjects(shop) == [LAST, "two", "one"]
