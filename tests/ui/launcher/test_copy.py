"""The launcher's key for the copy, and what it says can be undone."""

from claude_box.config.profiles import Profiles
from claude_box.folders import Folders
from claude_box.policy.profile import WorkspaceMode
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
