"""The launcher's key for the copy, and what it says can be undone."""

import threading

from claude_box.changes.store import SnapshotStore
from claude_box.config.profiles import Profiles
from claude_box.errors import BoxError
from claude_box.folders import Folders, private_folder
from claude_box.policy.profile import WorkspaceMode
from claude_box.session import daemon
from claude_box.store.record import MountRecord
from tests.support.launcher import launching


async def test_one_key_asks_for_a_copy_which_the_command_and_a_profile_keep(shop):
    async with launching() as user:
        await user.see("UNDO any change, git's too")
        await user.press("C")
        await user.see("/workspace copy")
        await user.see("WRITE ~/shop (a copy)")
        await user.see("UNDO your workspace stays as it is until you apply the copy")
        assert "--copy" in user.command.split()
        await user.fill_in("s", "own")
        await user.until(lambda: user.toasts)
        assert Profiles(Folders.of_user()).for_launch("own")[0].workspace_mode is WorkspaceMode.COPY
        await user.press("space", "space")
        await user.see("/workspace copy")
        await user.press("C")
        await user.see("/workspace rw")
        assert "--rw-workspace" in user.command.split()


async def test_it_says_when_nothing_can_be_undone(shop):
    async with launching("--exec", "true") as user:
        await user.see("UNDO nothing: no snapshot is taken")
        await user.pick("u", "always")
        await user.see("UNDO any change")
        assert "--snapshot" in user.command.split()
        await user.press("space")
        await user.see("WRITE none of your folders")
        assert "UNDO" not in user.text


async def test_a_copy_turns_snapshots_back_on(shop):
    async with launching("--no-snapshot") as user:
        await user.see("UNDO nothing")
        await user.press("C")
        await user.see("UNDO your workspace stays")
        assert "--no-snapshot" not in user.command


async def test_a_second_agent_is_warned_of_and_offered_a_copy(shop, stage, monkeypatch):
    stage.session(
        "first1",
        command="claude",
        workspace=str(shop),
        mounts=(MountRecord(str(shop), "/workspace", True),),
    )
    (private_folder(stage.folders.running) / "first1").touch()
    launched = []

    def refusing(plan, *_, **__):
        launched.append(plan.copies)
        raise BoxError("enough")

    monkeypatch.setattr(daemon, "launch", refusing)
    async with launching() as user:
        await user.see("NOTE the agent first1 is already working in ~/shop")
        for keys, copies in ((["escape"], []), (["enter"], [True]), (["down", "enter"], [False])):
            launched.clear()
            await user.press("enter")
            await user.see("Give this one a copy")
            await user.press(*keys)
            await user.launch_is_over()
            assert launched == copies
            if copies:
                await user.press("escape")


async def test_a_snapshot_that_cannot_be_made_is_asked_about(shop, one_machine, model, monkeypatch):
    for name, value in model.env.items():
        monkeypatch.setenv(name, value)
    store = SnapshotStore.of(Folders.of_user(), shop).folder
    private_folder(store.parent)
    store.write_text("in the way")
    async with launching("--detach") as user:
        for answer, sessions in (("enter", 0), ("y", 1)):
            await user.press("enter")
            await user.see("Start anyway, with no diff and no undo?")
            await user.press(answer)
            await user.launch_is_over()
            assert len(one_machine.sessions()) == sessions
        await user.press("c")
        await user.see("Not recorded")


async def test_a_slow_snapshot_shows_its_progress(shop, monkeypatch):
    seen = threading.Event()

    def slow(plan, folders, progress):
        progress("taking a snapshot", 1200, 9000)
        seen.wait(60)
        raise BoxError("enough")

    monkeypatch.setattr(daemon, "launch", slow)
    async with launching() as user:
        await user.press("enter")
        await user.see("taking a snapshot: 1,200 of 9,000 files")
        seen.set()
