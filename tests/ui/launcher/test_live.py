"""The scan and the probes follow the disk, and what is out of date is never shown as current."""

import os
import signal
from pathlib import Path

from claude_box.ui.launcher.preflight import watch
from claude_box.ui.launcher.preflight.report import Stage
from tests.support.launcher import DOTENV, launching
from tests.support.processes import command_line


def workers():
    """The ids of this process's children that inspect."""
    found = []
    for children in Path("/proc/self/task").glob("*/children"):
        for pid in children.read_text().split() if children.exists() else ():
            if b"launcher.preflight." in command_line(pid):
                found.append(int(pid))
    return found


async def test_a_change_on_disk_shows_with_no_key(shop, one_machine):
    async with launching() as user:
        await user.see("2 files; live")
        await user.settled()
        one_machine.write(shop / "new/deep/.env", DOTENV)
        await user.see("/workspace/new/deep/.env", "hidden unreadable")
        (shop / os.fsdecode(b"\xff")).touch()
        await user.see("4 files; rescans every")
        (shop / "new/deep/.env").write_text("DEBUG=1\n")
        await user.see("/workspace/new/deep/.env", "plain")


async def test_an_edit_to_the_profile_shows(shop, one_machine):
    file = one_machine.write(".config/claude-box/profiles/mine.yaml", "moutns: []")
    async with launching("--profile", "mine") as user:
        await user.see("PROBLEM", "mine.yaml:1")
        file.write_text("workspace: {mode: ro}")
        await user.see("/workspace ro not writable")


async def test_keys_work_and_nothing_stale_shows_while_the_engine_hangs(hold):
    async with launching() as user:
        await user.see("hidden unreadable")
        hold.touch()
        await user.press("space")
        await user.see("/workspace ro probing…")
        assert "writable" not in user.text and "unreadable" not in user.text
        await user.press("?")
        await user.see("Launch the session")
        await user.press("escape", "space", "space")
        hold.unlink()
        await user.see("/workspace ro not writable")
        await user.until(lambda: len(workers()) == 1)


async def test_a_worker_that_dies_is_reported_and_can_be_run_again(shop):
    async with launching() as user:
        await user.see("/workspace rw writable")
        os.kill(*workers(), signal.SIGKILL)
        await user.see("/workspace rw not probed")
        await user.press("R")
        await user.see("/workspace rw writable")


async def test_nothing_inspects_behind_the_monitor_and_the_draft_is_kept(shop):
    async with launching() as user:
        await user.press("space")
        await user.see("/workspace ro not writable")
        await user.press("escape")
        await user.until(lambda: not workers())
        assert user.launcher.report.stage is Stage.SCANNING
        await user.press("n")
        await user.see("/workspace ro not writable")
    await user.until(lambda: not workers())


async def test_a_module_in_the_workspace_is_not_imported(shop, one_machine):
    for name in ("pickle.py", "claude_box/__init__.py"):
        one_machine.write(shop / name, f"open({str(shop / 'ran')!r}, 'w')")
    async with launching() as user:
        await user.see("/workspace rw writable")
    assert not (shop / "ran").exists()


def test_a_folder_that_is_made_again_is_watched_again(tmp_path):
    inner = tmp_path / "inner"
    inner.mkdir()
    watcher = watch.Watch()
    assert watcher.cover([tmp_path, inner]) and not watcher.cover([tmp_path, inner])
    inner.rmdir()
    inner.mkdir()
    assert watcher.changed(30) and watcher.cover([tmp_path, inner])
    assert not watcher.changed(0)
    (inner / "file").touch()
    assert watcher.changed(30)


def test_a_write_to_a_log_is_no_change_but_one_to_a_key_file_is(tmp_path):
    for name in ("server.log", "server.pem"):
        (tmp_path / name).touch()
    watcher = watch.Watch()
    watcher.cover([tmp_path])
    (tmp_path / "server.log").write_text("GET /")
    assert not watcher.changed(0.1)
    (tmp_path / "server.pem").write_text("a key")
    assert watcher.changed(30)


def test_a_watch_says_when_it_does_not_cover_every_folder(tmp_path, monkeypatch):
    (tmp_path / "inner").mkdir()
    watcher = watch.Watch()
    watcher.cover([tmp_path])
    assert watcher.complete
    monkeypatch.setattr(watch, "MOST_FOLDERS", 1)
    watcher.cover([tmp_path / "inner", tmp_path])
    assert not watcher.complete
    (tmp_path / "file").touch()
    assert watcher.changed(30)
