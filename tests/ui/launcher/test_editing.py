"""The launcher's keys, with each result proved by a probe in a real box."""

import json
import os
import uuid
from dataclasses import replace

from claude_box.agents.claude.conversations import conversations_folder
from claude_box.folders import Folders
from claude_box.store.record import MountRecord
from tests.support.launcher import DOTENV, launching


async def test_a_new_mount_is_read_only_until_space(shop, one_machine):
    one_machine.folder("reference")
    async with launching() as user:
        await user.press("a", *"~/ref", "tab")
        await user.see("~/reference/")
        await user.press("enter")
        await user.see("~/reference", "/mnt/reference ro not writable")
        await user.see("$ claude-box --ro ~/reference ~/shop")
        await user.press("space")
        await user.see("/mnt/reference rw writable")
        await user.see("WRITE ~/shop, ~/reference")
        await user.press("d", "space")
        await user.see("/workspace ro not writable")
        await user.see("WRITE none of your folders")
        assert "reference" not in user.text


async def test_space_cycles_a_finding_and_the_probe_proves_it(shop):
    async with launching() as user:
        await user.see("/workspace/.env", "hidden unreadable")
        await user.press("2", "space")
        await user.see("/workspace/.env", "shown readable")
        await user.see("EXPOSED 1 secret can be read")
        await user.press("space")
        await user.see("/workspace/.env", "watched readable")
        await user.see("--watch /workspace/.env")
        await user.press("space")
        await user.see("--mask /workspace/.env")
        await user.press("space")
        await user.see("/workspace/.env", "hidden unreadable")
        assert DOTENV.split("=")[1].strip() not in user.text


async def test_a_tracked_finding_says_why_it_cannot_be_hidden(shop, one_machine):
    one_machine.shell("git init -q && git add .env", cwd=shop)
    async with launching() as user:
        await user.see("/workspace/.env", "in git readable")
        await user.press("2", "space")
        assert "git tracks this file" in user.toasts[0]
        assert user.command == "claude-box ~/shop"


async def test_a_collision_shows_in_place_until_one_is_renamed(shop, one_machine):
    office, personal = one_machine.folder("office/utils"), one_machine.folder("personal/utils")
    async with launching("--ro", office, "--ro", personal) as user:
        await user.see("~/office/utils", "name taken")
        await user.see("~/personal/utils", "name taken")
        await user.see("press n to rename")
        await user.press("enter")
        await user.see("Could not launch")
        await user.press("escape", "end")
        await user.fill_in("n", "a/b")
        await user.see("cannot be the name of a folder")
        await user.fill_in(None, "mine")
        await user.see("~/personal/utils", "/mnt/mine ro not writable")


async def test_the_home_is_refused_and_the_tree_picks_a_project(shop, monkeypatch):
    monkeypatch.chdir(shop.parent)
    async with launching() as user:
        await user.see("PROBLEM", "it is your home directory")
        await user.see("Press w to pick")
        await user.press("w")
        await user.see("▸ shop")
        await user.press("down", "right")
        await user.see("▸ src")
        await user.press("down", "enter")
        await user.see("~/shop/src", "/workspace rw writable")


async def test_the_picker_offers_recent_folders_and_refuses_a_file(shop, one_machine, stage):
    far = one_machine.folder("far/away")
    hosts = (far, one_machine.home / "deleted")
    stage.session("aaaaaa", mounts=tuple(MountRecord(str(h), "/workspace", True) for h in hosts))
    async with launching() as user:
        await user.fill_in("w", ".env")
        await user.see("~/shop/.env is not a folder")
        await user.press("ctrl+u")
        await user.see("~/far/away")
        assert "deleted" not in user.text
        await user.click("~/far/away")
        await user.see("~/far/away", "/workspace rw writable")


async def test_settings_reach_the_plan_and_survive_saving(shop, one_machine):
    reference = one_machine.folder("reference")
    async with launching("--ro", reference, "--show", "/workspace/.env") as user:
        await user.fill_in("h", "githb")
        await user.see("did you mean github?")
        await user.fill_in(None, "a.test, b.test")
        await user.fill_in("x", "c.test")
        await user.pick("o", "refuse")
        await user.fill_in("m", "opus")
        await user.fill_in("t", "Fix it")
        await user.see("REACH the model API, a.test, b.test; no other host; never c.test")
        before = (await user.settled()).plan
        assert (before.claude.model, before.claude.prompt) == ("opus", "Fix it")

        await user.press("s", "enter")
        await user.see("$ claude-box --profile shop")
        assert user.command == "claude-box --profile shop"
        after = (await user.settled()).plan
        assert "not this folder" not in user.text
        assert replace(after, profile="default", notes=(), origin=before.origin) == before


async def test_an_installed_agent_is_chosen_without_the_others_model(shop, one_machine):
    one_machine.write(one_machine.root / "bin/codex", "#!/bin/sh\n").chmod(0o755)
    async with launching("--model", "opus", "-c") as user:
        await user.pick("A", "codex")
        await user.see("is a wrapper, and a box needs Codex itself")
        assert user.command == "claude-box --agent codex ~/shop"


async def test_saving_over_another_profile_asks_first(shop, one_machine):
    file = one_machine.write(".config/claude-box/profiles/shop.yaml", "claude: {model: haiku}\n")
    async with launching() as user:
        await user.press("s", "enter")
        await user.see("There is already a profile shop")
        await user.press("enter")
        assert "haiku" in file.read_text()
        await user.press("s", "enter")
        await user.see("There is already a profile shop")
        await user.press("y")
        await user.until(lambda: "haiku" not in file.read_text())


async def test_a_profile_for_every_folder_does_not_get_a_workspace_unasked(shop, one_machine):
    file = one_machine.write(".config/claude-box/profiles/default.yaml", "claude: {model: haiku}\n")
    async with launching() as user:
        await user.fill_in("s", "default")
        await user.see("Every later launch that uses default")
        await user.press("enter", "s", "enter")
        await user.see("$ claude-box --profile shop")
    assert "shop" not in file.read_text()


async def test_a_saved_mount_can_be_removed_and_the_profile_saved_again(shop, one_machine):
    file = one_machine.home / ".config/claude-box/profiles/shop.yaml"
    async with launching("--ro", one_machine.folder("reference"), "--model", "opus") as user:
        await user.press("s", "enter")
        await user.see("$ claude-box --profile shop")
        await user.press("down", "d")
        assert "--without mounts=" in user.command
        assert "reference" in file.read_text()
        await user.press("s", "enter")
        await user.until(lambda: user.command == "claude-box --profile shop")
    assert "reference" not in file.read_text() and "opus" in file.read_text()


async def test_only_the_notes_that_repeat_the_table_are_left_out(shop, one_machine):
    for folder in ("watched", "tracked"):
        one_machine.write(shop / folder / ".env", DOTENV)
    one_machine.shell("git init -q && git add tracked", cwd=shop)
    async with launching("--watch", "/workspace/watched/.env") as user:
        report = await user.settled()
    assert {each.treatment for each in report.secrets} == {"hidden", "watched", "in git"}
    [note] = [note for note in report.notes if ".env" in note]
    assert "/workspace/tracked/.env" in note


async def test_choosing_review_makes_every_mount_read_only(shop):
    async with launching() as user:
        await user.pick("p", "review")
        await user.see("/workspace ro not writable")


async def test_only_engines_that_work_are_offered(shop, one_machine):
    for name in ("podman", "docker"):
        one_machine.write(one_machine.root / "bin" / name, "#!/bin/sh\nexit 1\n").chmod(0o755)
    async with launching() as user:
        await user.press("e")
        await user.see("auto", "the first that works")
        options = user.app.screen.query_one("Choices").options
        assert [each.prompt.plain[2:].split()[0] for each in options] == ["auto", "bubblewrap"]
        await user.see("Not offered: podman")
        await user.press("down", "enter")
        await user.see("$ claude-box --engine bubblewrap")


async def test_an_earlier_conversation_can_be_resumed(shop, one_machine):
    name = uuid.UUID(int=7)
    said = json.dumps({"type": "user", "message": {"content": "[b]add retries"}})
    one_machine.write(conversations_folder(Folders.of_user(), shop) / f"{name}.jsonl", said)
    async with launching() as user:
        await user.pick("r", "[b]add retries")
        assert (await user.settled()).plan.claude.flags == (f"--resume={name}",)


async def test_each_grant_shows(shop, http_server):
    async with launching("--host-port", http_server.port, size=(200, 60)) as user:
        report = await user.settled()
        assert any(str(http_server.port) in grant for grant in report.grants)
        await user.see("USE", f"your port {http_server.port}")
        assert "ALSO" not in user.text
        await user.press("i")
        for grant in report.grants:
            await user.see(" ".join(grant.split())[:150])


async def test_a_variables_value_is_copied_but_not_shown(shop):
    async with launching("--env", "TOKEN=made-up") as user:
        await user.see("--env TOKEN=...")
        await user.press("c")
        assert user.app.clipboard == "claude-box --env TOKEN=made-up ~/shop"
        assert "made-up" not in user.text


async def test_names_with_markup_escapes_and_bad_bytes_stay_text(shop, one_machine):
    odd = one_machine.folder(os.fsdecode(b"[b]\x1b[2J\xff"), {"[@click=app.quit]/.env": DOTENV})
    spelled = r"[b]\x1b[2J\udcff"
    async with launching(size=(160, 40)) as user:
        await user.press("a")
        await user.see(spelled)
        await user.press(*"~/[", "tab")
        await user.see(f"~/{spelled}/")
        await user.press("enter")
        await user.see(f"~/{spelled}", f"/mnt/{spelled} ro not writable")
        await user.see(f"/mnt/{spelled}/[@click=app.quit]/.env", "hidden unreadable")
        await user.press("2", "end", "space")
        await user.see("[@click=app.quit]/.env", "shown readable")
        assert user.launcher.report.plan.mounts[1].source == odd
        assert "".join(user.lines).isprintable()


async def test_the_mouse_flips_a_mount_and_opens_a_tab(shop):
    async with launching(size=(80, 24)) as user:
        await user.click("~/shop", times=2)
        await user.see("/workspace ro not writable")
        assert "Profile" not in user.text
        await user.click("Settings")
        await user.see("Profile default")
        await user.click("help")
        await user.see("Launch the session")
