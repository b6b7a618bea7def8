"""Putting guards back, on real files and inotify, with a box that only records its calls."""

import asyncio
import contextlib
import os
from pathlib import Path

import pytest

from claude_box.errors import BoxError
from claude_box.folders import Folders
from claude_box.guards import guard_set as guard_set_module
from claude_box.guards.guard_set import GuardSet
from claude_box.guards.survey import survey
from claude_box.policy.mounts import Mount
from claude_box.policy.plan import Plan
from claude_box.policy.profile import Label, PathRule
from tests.support.inotify import flood, kernel_queue_size
from tests.support.workspaces import DOTENV


class Scene:
    shortfalls = ()

    def __init__(self, root):
        self.env = root / "shop/.env"
        self.env.parent.mkdir()
        self.env.write_text(DOTENV)
        self.covered, self.taints, self.ended = [], [], []
        self.pauses, self.steps, self.killed, self.error = 0, 1, False, None
        self.env.with_name("rows").write_text("1")
        plan = Plan(
            Path.home(),
            mounts=(Mount(self.env.parent, "/workspace", True),),
            paths=(PathRule("rows", label=Label.SECRET),),
        )
        self.guard_set = GuardSet(
            plan,
            survey(plan, Folders.of_user()),
            root / "run/guards",
            lambda event: None,
            lambda *taint: self.taints.append(taint),
            self.ended.append,
        )

    def cover(self, source, target):
        if self.error:
            raise self.error
        self.covered.append(target)

    def pause(self):
        self.pauses += 1

    def resume(self):
        self.pauses -= 1

    def progress(self):
        return self.steps

    def kill(self):
        self.killed = True

    def save(self, content=DOTENV):
        self.env.with_name("draft").write_text(content)
        self.env.with_name("draft").replace(self.env)


@pytest.fixture
def scene(tmp_path):
    async def call(function, *arguments):
        return function(*arguments)

    with asyncio.Runner() as runner:
        made = Scene(tmp_path)
        made.run = lambda function, *arguments: runner.run(call(function, *arguments))
        made.wait = lambda: runner.run(asyncio.sleep(guard_set_module.POLL_SECONDS * 1.5))
        made.guard_set.stage()
        made.run(made.guard_set.start, made)
        yield made
        with contextlib.suppress(ZeroDivisionError):
            made.run(made.guard_set.close)


@pytest.mark.parametrize(
    ("content", "has_run", "taints"),
    [(DOTENV, True, True), (DOTENV, False, False), ("", True, False)],
)
def test_an_open_in_the_gap_taints_only_if_the_box_could_have_read(scene, content, has_run, taints):
    scene.save(content)
    os.close(os.open(scene.env, os.O_RDONLY))
    scene.steps += has_run
    scene.run(scene.guard_set.drain)
    assert scene.covered == ["/workspace/.env"]
    assert scene.taints == [("secret", "/workspace/.env", False)] * taints


def test_a_save_during_a_pause_is_covered_before_the_box_resumes_and_taints_nothing(scene):
    def suspend():
        with scene.guard_set.paused():
            scene.steps += 1
            scene.save()
            scene.env.read_text()

    scene.run(suspend)
    assert (scene.covered, scene.taints, scene.pauses) == (["/workspace/.env"], [], 0)


def test_events_lost_during_a_pause_cost_no_guard_and_taint_nothing(scene):
    def suspend():
        with scene.guard_set.paused():
            flood(scene.env.parent, 2 * kernel_queue_size())
            scene.save()

    scene.wait()  # Until the mount is watched.
    scene.run(suspend)
    assert (scene.covered, scene.taints) == (["/workspace/.env"], [])


@pytest.mark.parametrize("recovers", [True, False])
def test_a_failed_guard_pauses_the_box_until_it_is_back_or_time_is_up(scene, monkeypatch, recovers):
    scene.error = BoxError("no room")
    scene.save()
    scene.run(scene.guard_set.drain)
    assert (scene.pauses, scene.killed) == (1, False)
    monkeypatch.setattr(guard_set_module, "RETRY_SECONDS", 0)
    scene.error = None if recovers else scene.error
    scene.wait()
    assert (scene.pauses, scene.killed, len(scene.ended)) == (0, not recovers, not recovers)


def test_an_unexpected_error_ends_the_box(scene):
    def save():
        scene.save()
        scene.guard_set.drain()

    scene.error = ZeroDivisionError("a bug")
    with pytest.raises(ZeroDivisionError):
        scene.run(save)
    assert scene.killed
    assert "a bug" in scene.ended[0]
