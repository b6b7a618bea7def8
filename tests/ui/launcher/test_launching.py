"""Enter starts a real box with what the launcher showed."""

from claude_box.engines.choice import ImageMissing
from claude_box.folders import Folders
from claude_box.policy.profile import EngineName
from claude_box.session import daemon
from claude_box.store.sessions import Store
from claude_box.ui.launcher import launch
from tests.support.launcher import DOTENV, launching


async def test_enter_starts_one_box_whose_egress_the_monitor_shows(shop, one_machine, http_server):
    notes = one_machine.folder("notes")
    script = (
        f"cp .env /mnt/notes/copy; curl -s {http_server.url}; curl -s http://other.test/; sleep 60"
    )
    async with launching("--detach", *http_server.allowed, "--ro", notes, "--exec", script) as user:
        await user.see("hidden unreadable")
        await user.press("down", "space", "2", "space", "1", "enter", "enter")
        await user.see("allow", f"shop.test:{http_server.port}")
        await user.see("DENY", "other.test:80")
    assert (notes / "copy").read_text() == DOTENV
    assert [each["state"] for each in one_machine.sessions()] == ["running"]


async def test_a_detached_launch_tells_the_notes_that_the_summary_had_not(shop):
    async with launching("--detach", "--env", "UNSET", "--exec", "true") as user:
        await user.see("NOTE UNSET is not set")
        await user.settled()
        await user.press("enter")
        [toast] = await user.until(lambda: user.toasts)
        assert "/workspace/.env" in toast and "UNSET" not in toast


async def test_a_missing_credential_is_offered_a_login_that_does_not_start_unasked(shop):
    async with launching() as user:
        await user.see("PROBLEM Claude Code has no credential")
        await user.see("/workspace rw writable")
        await user.press("enter")
        await user.see("Log in now?")
        await user.press("enter")
        await user.until(lambda: user.app.screen is user.launcher)
    assert not Store(Folders.of_user()).list()


async def test_a_missing_image_is_built_only_on_a_yes(shop, monkeypatch):
    ran, real_launch = [], daemon.launch

    def lacking_an_image(plan, folders, **options):
        if not ran:
            raise ImageMissing(EngineName.PODMAN)
        return real_launch(plan, folders, **options)

    monkeypatch.setattr(daemon, "launch", lacking_an_image)
    monkeypatch.setattr(launch, "_build", lambda _, engine: ran.append(engine) or 0)
    async with launching("--detach", "--exec", "true") as user:
        monkeypatch.setattr(user.app, "lend_terminal", lambda work, _: work())
        for answer, built in (("enter", []), ("y", ["podman"])):
            await user.press("enter")
            await user.see("Build it now?")
            await user.press(answer)
            await user.launch_is_over()
            assert ran == built
        await user.see("claude-box › sessions")


async def test_quitting_while_the_box_is_made_is_no_error(hold):
    hold.touch()
    async with launching("--detach", "--exec", "true") as user:
        await user.press("enter", "escape")
        await user.see("Making the box")
        await user.app.action_quit()
    hold.unlink()
    assert user.app.return_code == 0


async def test_a_launch_that_fails_says_why_and_keeps_the_draft(shop, one_machine):
    gone = one_machine.folder("gone")
    async with launching("--ro", gone, "--exec", "true") as user:
        await user.see("/mnt/gone ro not writable")
        gone.rmdir()
        await user.press("enter")
        await user.see("Could not launch")
        await user.see("no such directory: ~/gone")
        await user.press("escape")
        await user.see("/mnt/gone ro not probed")
