"""In a copy git is self-contained, wherever the user's repository keeps its parts."""

import pytest

from tests.support.engines import answers
from tests.support.trees import account
from tests.support.workspaces import SECRET, repository

STATE = "git status -sb; git log --format='%H %s'; git stash list; git submodule status --recursive"
WORK = (
    "git config user.name Box && git config user.email box@example.org && echo more >> README && "
    "git commit -qam boxed && git gc -q && git fsck --no-dangling && git log -1 --format=%s"
)
ADD = "git -c protocol.file.allow=always submodule -q"


def works_as_on_the_host(machine, folder, **more):
    """Returns the answers to `more`."""
    on_host = machine.shell(STATE, cwd=folder).stdout.strip()
    before = account(machine.home, leave_out=(".local", ".cache", ".config"))
    said = answers(machine, "--copy", folder, state=STATE, **more, work=WORK)
    assert (said.pop("state"), said.pop("work")) == (on_host, "boxed")
    assert account(machine.home, leave_out=(".local", ".cache", ".config")) == before
    return said


def with_submodule(machine):
    library, shop = repository(machine, "library"), repository(machine)
    machine.shell(f"{ADD} add {library} lib; git commit -qm lib", cwd=shop)
    return shop


def test_a_linked_worktree_becomes_a_repository_of_its_own(engine_machine):
    machine, shop = engine_machine, with_submodule(engine_machine)
    machine.shell(
        "git worktree add -q ../other; git worktree add -q ../feature; git bisect start\n"
        f"git remote add origin https://ada:{SECRET}@example.org/shop; cd ../feature\n"
        f"{ADD} update --init; git commit -qm own --allow-empty; echo staged > new; git add new",
        cwd=shop,
    )
    said = works_as_on_the_host(
        machine,
        machine.home / "feature",
        own=f"git rev-parse --git-common-dir; git worktree list | wc -l; ls {shop} 2>&- | wc -l",
        switch="git switch -q other && git switch -q feature",
        lib="cd lib && git config a.b c && git log --format=%s",
        login=f"grep -r {SECRET} .git",
    )
    assert said == {"own": ".git\n1\n0", "switch": "", "lib": "first", "login": ""}


def test_a_worktree_of_a_bare_repository_has_a_work_tree(one_machine):
    shop = repository(one_machine)
    one_machine.shell(f"git clone -q --bare {shop} bare; git -C bare worktree add -q ../tree main")
    works_as_on_the_host(one_machine, one_machine.home / "tree")


def test_a_submodule_becomes_a_repository_of_its_own(machine):
    works_as_on_the_host(machine, with_submodule(machine) / "lib")


def test_submodules_and_inner_worktrees_lead_within_the_copy(one_machine):
    shop = with_submodule(one_machine)
    one_machine.shell("git worktree add -q inner; touch .git/index.lock", cwd=shop)
    said = works_as_on_the_host(
        one_machine,
        shop,
        inner="cd inner && git commit -qm inner --allow-empty && git rev-parse --absolute-git-dir",
        listed="git worktree prune; git worktree list --porcelain | grep ^worktree",
        lib="git submodule -q deinit lib && git submodule -q update --init && cat lib/README",
    )
    assert said == {
        "inner": "/workspace/.git/worktrees/inner",
        "listed": "worktree /workspace\nworktree /workspace/inner",
        "lib": "shop",
    }


def test_borrowed_history_comes_along_and_the_lenders_other_objects_do_not(machine):
    lender = repository(machine, "lender")
    machine.shell(
        'git clone -q --shared lender shop; git -C shop config core.fsmonitor "touch $HOME/ran #"'
    )
    later = machine.shell(f"echo {SECRET} | git hash-object -w --stdin", cwd=lender).stdout.strip()
    shop, work = machine.home / "shop", f"git config --unset core.fsmonitor && {WORK}"
    said = answers(
        machine, "--copy", shop, other=f"git cat-file -e {later} || echo absent", work=work
    )
    assert said == {"other": "absent", "work": "boxed"}
    assert "the history that git borrows from ~/lender/.git/objects" in said.stderr
    assert not (machine.home / "ran").exists()


def test_a_git_file_that_a_box_rewrote_gets_no_other_repository_copied(one_machine):
    bank = repository(one_machine, "bank")
    shop = one_machine.folder("shop", {".git": f"gitdir: {bank}/.git\n"})
    said = answers(one_machine, "--copy", shop, files="find . -type f")
    assert said == {"files": "./.git"}
    assert "git will not work" in said.stderr


def test_lfs_works_in_the_copy_of_a_worktree(one_machine):
    shop = repository(one_machine)
    one_machine.shell(
        "git lfs install; git lfs track '*.bin'; echo one > a.bin; git add -A; git commit -qm one\n"
        "echo two > a.bin; git commit -qam two; git worktree add -q ../feature",
        cwd=shop,
    )
    said = works_as_on_the_host(
        one_machine,
        one_machine.home / "feature",
        old="git checkout -q HEAD~ a.bin && cat a.bin",
        new="echo three > a.bin && git add a.bin && git show :a.bin | head -c 7",
    )
    assert said == {"old": "one", "new": "version"}


@pytest.mark.parametrize("version", [2, 4])
def test_the_copys_index_describes_the_copys_files_unless_they_had_changed(machine, version):
    shop = repository(machine, tracked={"src/same": "1\n", "src/swapped": "2\n"})
    machine.shell(
        f"touch -d 2001-01-01 README src/*; git update-index --refresh --index-version {version}\n"
        "echo 3 > new; touch -r src/swapped new; mv new src/swapped",
        cwd=shop,
    )
    # This command compares the index with the files' times and inodes, and reads no file.
    said = answers(machine, "--copy", shop, stale="git diff-files --name-only")
    assert said == {"stale": "src/swapped"}
