"""A session shows as ended a moment before its supervisor has gone. Actions on it wait for that."""

import contextlib
import threading
from dataclasses import replace

from claude_box.cli.main import main
from claude_box.policy.profile import Label
from claude_box.policy.taint import Taint
from claude_box.store.record import State
from tests.support.monitor import monitoring


@contextlib.contextmanager
def still_leaving(stage, record):
    """Within half a second its supervisor saves the record a last time, and unlocks it."""
    leaving = threading.Timer(0.5, stage.update, [record], {"denied": 7})
    leaving.start()
    try:
        yield
    finally:
        leaving.join()


def just_ended(stage, **fields):
    record = replace(stage.session("aaaaaa", **fields), state=State.EXITED, exit_code=0)
    stage.store.save(record)
    return record


def test_rm_waits(stage):
    with still_leaving(stage, just_ended(stage)):
        assert main(["rm", "aaaaaa"]) == 0
    assert stage.store.list() == []


async def test_the_monitors_remove_waits(stage):
    record = just_ended(stage)
    async with monitoring(stage.folders) as viewer:
        await viewer.press("d")
        await viewer.see("Remove aaaaaa?")
        with still_leaving(stage, record):
            await viewer.press("y")
            await viewer.see("No sessions yet")


def test_the_supervisors_last_save_does_not_bring_cleared_taint_back(stage):
    record = just_ended(stage, taint=(Taint(Label.SECRET, "/workspace/.env", False),))
    with still_leaving(stage, record):
        assert main(["untaint", "aaaaaa"]) == 0
    assert [(each.taint, each.denied) for each in stage.store.list()] == [((), 7)]


def test_the_supervisors_last_save_does_not_undo_a_rename(stage):
    with still_leaving(stage, just_ended(stage)):
        assert main(["rename", "aaaaaa", "shop"]) == 0
    assert [(each.label, each.denied) for each in stage.store.list()] == [("shop", 7)]
