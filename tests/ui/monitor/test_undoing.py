"""The Changes tab's keys undo and redo, after a dialog that says what will be done."""

from claude_box.policy.verdict import Question
from claude_box.store.record import Activity
from tests.support.monitor import monitoring

STATUS = "git status --short; git log --oneline; cat src/pay.py notes.md"


async def back_at_the_tab(viewer):
    await viewer.until(lambda: viewer.app.screen is viewer.monitor)


async def test_undo_brings_back_files_and_history_and_redo_takes_that_back(stage, recorded):
    before = recorded.shell(STATUS)
    recorded.start()
    recorded.work("rm -rf src .git", last=True)
    async with monitoring(stage.folders) as viewer:
        await viewer.press("c")
        await viewer.see("D src/pay.py")
        await viewer.press("U")
        await viewer.see("This changes 1 file and git's own state in ~/project.")
        await viewer.see("Undo shop?")
        await viewer.press("enter")  # Cancel has the focus.
        await back_at_the_tab(viewer)
        assert not (recorded.source / "src").exists()

        await viewer.press("U")
        await viewer.see("A src/pay.py +20")
        await viewer.press("y")
        await viewer.see("D src/pay.py undone")
        assert recorded.shell(STATUS) == before

        await viewer.press("r")
        await viewer.see("Take back the last undo of shop?")
        await viewer.press("y")
        await back_at_the_tab(viewer)
        await viewer.lose_sight_of("undone")
    assert not (recorded.source / "src").exists()


async def test_one_file_or_one_turn_is_undone_and_the_rest_stays(stage, recorded):
    recorded.start()
    recorded.work("echo 1 > a; echo 1 > b")
    recorded.work("echo 2 >> b; echo 2 > c", last=True)
    async with monitoring(stage.folders) as viewer:
        await viewer.press("c")
        await viewer.see("> A a")
        await viewer.press("t")
        await viewer.see("Turn 2 of 2")
        await viewer.press("U")
        await viewer.see("Undo turn 2 of shop?")
        await viewer.press("y")
        await viewer.see("M b undone")
        await viewer.press("T")
        await viewer.see("A b partly undone")
        assert recorded.shell("ls; cat b").split() == ["a", "b", "notes.md", "src", "1"]
        await viewer.press("g")
        await viewer.press("u")
        await viewer.see("Undo shop in a?")
        await viewer.press("y")
        await viewer.see("A a undone")
    assert recorded.shell("ls; cat b").split() == ["b", "notes.md", "src", "1"]


async def test_the_dialog_names_a_conflict_which_is_left_alone(stage, recorded):
    recorded.start()
    recorded.work("echo agent > notes.md; echo new > new.txt", last=True)
    recorded.shell("echo mine > notes.md")
    async with monitoring(stage.folders) as viewer:
        await viewer.press("c")
        await viewer.see("A new.txt")
        await viewer.press("U")
        await viewer.see("conflict: ~/project/notes.md: it has changed since the session ended")
        await viewer.press("y")
        await viewer.see("new.txt undone")
    assert recorded.shell("cat notes.md; ls").split() == ["mine", "notes.md", "src"]


async def test_undo_is_refused_while_the_session_runs(stage, recorded):
    recorded.start(activity=Activity.IDLE)
    recorded.work("echo new > new.txt")
    async with monitoring(stage.folders) as viewer:
        await viewer.press("c")
        await viewer.see("A new.txt")
        await viewer.press("U")
        await viewer.see("session shop is running, and can write ~/project")
        await viewer.see("Stop shop first?")
        await viewer.press("enter")  # Cancel has the focus.
        await back_at_the_tab(viewer)
    assert (recorded.source / "new.txt").exists()


async def test_an_undo_from_the_command_line_shows_in_the_tab(stage, recorded):
    recorded.start()
    recorded.work("echo new > new.txt", last=True)
    async with monitoring(stage.folders) as viewer:
        await viewer.press("c")
        await viewer.see("A new.txt")
        recorded.undo()
        await viewer.see("A new.txt undone")


async def test_quitting_at_the_question_changes_nothing(stage, recorded):
    recorded.start()
    recorded.work("echo new > new.txt", last=True)
    async with monitoring(stage.folders) as viewer:
        await viewer.press("c")
        await viewer.see("A new.txt")
        await viewer.press("U")
        await viewer.see("Undo shop?")
        await viewer.app.action_quit()
    assert viewer.app.return_code == 0
    assert (recorded.source / "new.txt").exists()


async def test_a_means_apply_only_inside_the_tab_and_the_bar_says_so(stage, recorded):
    held = Question(1, "cdn.example.org", 443, "not on the allowlist", 4e9)
    recorded.start(copy=True, questions=(held,), activity=Activity.IDLE)
    recorded.work("echo new > new.txt")
    async with monitoring(stage.folders) as viewer:
        await viewer.see("HELD", "a session")
        await viewer.press("c")
        await viewer.see("a apply")
        await viewer.see("HELD", "y once A this project x deny")
        await viewer.press("escape")
        await viewer.see("HELD", "a session")
        assert "a apply" not in viewer.text
