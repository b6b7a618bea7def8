"""Functions that are called in a process of their own."""

import os
import subprocess
from pathlib import Path

import pytest

from claude_box.errors import UsageError
from claude_box.launch import child_process

ENV = {"PYTHONPATH": str(Path(__file__).parents[2])}


def start(name, *arguments):
    from tests.launch import test_child_process as importable

    return child_process.start(getattr(importable, name), *arguments, env=ENV)


def count(parent, limit):
    for number in range(limit):
        parent.progress(str(number) * 500_000)
    return os.getpid()


def double(parent):
    for number in parent.requests():
        parent.progress(2 * number)


def refuse(parent):
    raise UsageError("no", "Try another.")


def crash(parent):
    raise KeyError("a bug")


def outlive(parent, marker):
    parent.wait_until_gone()
    marker.touch()


def inherited(parent):
    return subprocess.check_output(["ls", "-l", "/proc/self/fd/"], close_fds=False, text=True)


def test_progress_comes_in_order_before_the_result():
    seen = []
    with start("count", 3) as child:
        assert child.result(seen.append) == child.process.pid
    assert seen == [digit * 500_000 for digit in "012"]


async def test_progress_can_be_awaited():
    with start("count", 2) as child:
        assert [each async for each in child.progress()] == ["0" * 500_000, "1" * 500_000]


async def test_a_child_that_stays_answers_each_request():
    with start("double") as child:
        answers = child.progress()
        for number in (1, 2):
            child.send(number)
            assert await anext(answers) == 2 * number


def test_an_error_is_raised_in_the_parent():
    with start("refuse") as child, pytest.raises(UsageError, match="no\nTry another"):
        child.result()


def test_a_crash_is_reported_with_its_traceback():
    with start("crash") as child, pytest.raises(child_process.NoResult, match="a bug"):
        child.result()


def test_a_child_can_tell_that_its_parent_has_gone(tmp_path):
    with start("outlive", tmp_path / "marker") as child:
        pass
    assert (tmp_path / "marker").exists() and child.process.returncode == 0


def test_programs_that_the_child_runs_do_not_get_its_socket():
    with start("inherited") as child:
        descriptors = child.result()
    assert "/dev/null" in descriptors and "socket:" not in descriptors
