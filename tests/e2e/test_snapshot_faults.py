"""Snapshots on a disk that is really full."""

import os
import subprocess

import pytest

from tests.support.changes import changed, undo
from tests.support.machine import account
from tests.support.model import bash
from tests.support.workspaces import LiveBox, alerts

BIG = 3 << 20


@pytest.fixture
def small_disk(one_machine):
    """What is kept for workspaces has 2 MiB."""
    account("root")
    folder = one_machine.folder(one_machine.state / "workspaces")
    subprocess.run(["mount", "-t", "tmpfs", "-o", "size=2m", "small", folder], check=True)
    yield folder
    subprocess.run(["umount", "--lazy", folder], check=True)


@pytest.fixture
def too_large(one_machine, small_disk):
    return one_machine.folder("shop", {"data": os.urandom(BIG)})


def test_explicit_snapshot_that_has_no_room_refuses_the_launch(one_machine, too_large):
    done = one_machine.run("--snapshot", too_large, "--exec", "touch ran")
    assert done.returncode == 125 and "no room" in done.stderr
    assert not (too_large / "ran").exists() and one_machine.sessions() == []


def test_headless_launch_warns_and_runs(one_machine, too_large, model):
    model.script(bash("touch ran"))
    done = one_machine.run(too_large, "-p", "go", env=model.env)
    assert done.returncode == 0 and "no diff and no undo" in done.stderr
    assert (too_large / "ran").exists() and one_machine.sessions()[0]["changes"] is None


def test_interactive_launch_asks(one_machine, too_large, terminals, model):
    refusing = terminals(one_machine, too_large, env=model.env)
    refusing.wait_for("[y/N]")
    refusing.type("\r")
    assert refusing.wait() == 125 and "no room" in refusing.text and one_machine.sessions() == []
    agreeing = terminals(one_machine, too_large, env=model.env)
    agreeing.wait_for("[y/N]")
    agreeing.type("y\r")
    agreeing.wait_for("bypass permissions")


def test_failed_checkpoint_says_so_and_undo_works_once_there_is_room(one_machine, small_disk):
    shop = one_machine.folder("shop", {"a": "old"})
    box = LiveBox(one_machine, "--snapshot", "--label", "x", shop)
    box.run("echo new > a")
    subprocess.run(f"cat /dev/zero > {small_disk}/filler", shell=True, capture_output=True)
    assert "the session's end is not recorded" in box.finish()
    assert alerts(one_machine) == [("checkpoint-failed", None)]
    done = one_machine.run("undo", "x", "--yes")
    assert done.returncode == 1 and "room" in done.stderr and (shop / "a").read_text() == "new\n"
    (small_disk / "filler").unlink()
    assert changed(one_machine, "x") == {"/workspace/a": "modified"}
    undo(one_machine, "x")
    assert (shop / "a").read_text() == "old"
