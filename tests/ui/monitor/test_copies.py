"""Real sessions on a copy: one is applied, one becomes a branch, and one is discarded."""

import pytest

from claude_box.folders import Folders
from tests.support.monitor import monitoring


@pytest.fixture
def repository(shop, one_machine):
    commit = "git -c user.name=Ada -c user.email=ada@example.org commit -qm first"
    one_machine.shell(f"git init -qb main && git add src && {commit}", cwd=shop)
    return shop


def work(machine, folder, script):
    assert machine.run("--copy", "--label", "try", "--exec", script, cwd=folder).returncode == 0


async def test_a_copy_is_applied_and_the_apply_undone(repository, one_machine):
    work(one_machine, repository, "echo new > new.txt; echo 'export A=1' > .envrc")
    async with monitoring(Folders.of_user()) as viewer:
        await viewer.see_row("try", "unapplied")
        await viewer.see("Its copy has unapplied work")
        await viewer.press("c")
        await viewer.see("changed 2 files (+2 −0) in its copy")
        await viewer.press("a")
        await viewer.see("apply try to ~/shop")
        assert not (repository / "new.txt").exists()
        await viewer.press("y")
        await viewer.see("A new.txt applied")
        assert (repository / "new.txt").read_text() == "new\n"
        assert not (repository / ".envrc").exists()

        await viewer.see("> A! .envrc")
        await viewer.press("p")
        await viewer.see("Change 1 file?")
        await viewer.press("y")
        await viewer.see_row("try", " applied")
        await viewer.lose_sight_of("unapplied")
        assert (repository / ".envrc").exists()

        await viewer.press("U")
        await viewer.see("Undo the last apply of try?")
        await viewer.press("y")
        await viewer.see_row("try", "unapplied")
    assert not (repository / ".envrc").exists()


async def test_a_conflict_is_named_and_nothing_is_applied(repository, one_machine):
    work(one_machine, repository, "echo theirs > src/app.py; echo new > new.txt")
    (repository / "src/app.py").write_text("mine\n")
    async with monitoring(Folders.of_user()) as viewer:
        await viewer.press("c")
        await viewer.see("M src/app.py")
        await viewer.press("a")
        await viewer.see("Nothing was changed")
        await viewer.see("conflict: ~/shop/src/app.py")
    assert not (repository / "new.txt").exists()


async def test_a_copy_becomes_a_branch_and_the_checkout_stays(repository, one_machine):
    work(one_machine, repository, "echo new > new.txt")
    async with monitoring(Folders.of_user()) as viewer:
        await viewer.press("c")
        await viewer.see("A new.txt")
        await viewer.press("b", "ctrl+u", *"idea", "enter")
        await viewer.see("Branch Cancel")
        await viewer.press("y")
        await viewer.until(lambda: viewer.toasts)
    assert one_machine.shell("git show idea:new.txt", cwd=repository).stdout == "new\n"
    assert not (repository / "new.txt").exists()


async def test_unapplied_work_is_not_removed_until_it_is_discarded(repository, one_machine):
    work(one_machine, repository, "echo new > new.txt")
    async with monitoring(Folders.of_user()) as viewer:
        await viewer.press("d", "y")
        await viewer.see("has work that is only in its copy")
        await viewer.press("escape", "c")
        await viewer.see("d discard")
        await viewer.press("d")
        await viewer.see("Discard the copy of try?")
        await viewer.press("enter")  # Cancel has the focus.
        await viewer.until(lambda: viewer.app.screen is viewer.monitor)
        await viewer.see_row("try", "unapplied")
        await viewer.press("d")
        await viewer.see("Delete the copy, and lose that?")
        await viewer.press("y")
        await viewer.see_row("try", "discarded")
        await viewer.lose_sight_of("a apply")
        await viewer.press("d")
        await viewer.see("Remove try?")
        await viewer.press("y")
        await viewer.see("No sessions yet")
