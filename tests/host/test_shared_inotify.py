"""Each user of the one instance sees what it would have seen with an instance of its own."""

import asyncio
import os
import random
from pathlib import Path

import pytest

from claude_box.host import inotify, shared_inotify
from claude_box.host.shared_inotify import SharedInotify
from tests.support.inotify import flood, kernel_queue_size
from tests.support.servers import wait_for

KINDS = (inotify.OPEN, inotify.MODIFY, inotify.CLOSE_WRITE, inotify.ARRIVED, inotify.LEFT)


@pytest.fixture
def shared():
    yield (made := SharedInotify())
    made.close()


def lost(events):
    return any(event.mask & inotify.OVERFLOW for event in events)


@pytest.mark.parametrize("seed", range(5))
def test_each_subscription_reads_what_an_instance_of_its_own_does(shared, tmp_path, seed):
    chance = random.Random(seed)
    users = [(shared.subscribe(print), inotify.Inotify(), {}, {}) for _ in range(3)]
    folders = [tmp_path / name for name in "ab"]
    for _ in range(400):
        (folder := chance.choice(folders)).mkdir(exist_ok=True)
        file, (ours, own, our_paths, own_paths) = folder / chance.choice("xy"), chance.choice(users)
        match chance.choice(["watch", "write", "write", "delete", "read"]):
            case "watch":
                path, mask = str(file if file.exists() else folder), chance.choice(KINDS)
                our_paths[ours.watch(path, mask)] = own_paths[own.watch(path, mask)] = path
            case "write":
                file.write_text("x")
            case "delete":
                file.unlink(missing_ok=True)
            case "read":
                assert [(our_paths[watch], *rest) for watch, *rest in ours.read()] == [
                    (own_paths[watch], *rest) for watch, *rest in own.read()
                ]
    for _, own, _, _ in users:
        own.close()


def test_a_watch_lasts_until_its_last_user_leaves(shared, tmp_path):
    stays, leaves = shared.subscribe(print), shared.subscribe(print)
    stays.watch(str(tmp_path), inotify.CREATE)
    leaves.watch(str(tmp_path), inotify.CREATE)
    (tmp_path / "own").mkdir()
    leaves.watch(str(tmp_path / "own"), inotify.CREATE)
    leaves.read()
    info = Path(f"/proc/self/fdinfo/{shared._inotify.fileno()}")
    assert info.read_text().count("inotify wd") == 2
    shared.unwatch(leaves)
    assert info.read_text().count("inotify wd") == 1
    (tmp_path / "later").touch()
    assert ([event.name for event in stays.read()], leaves.read()) == (["own", "later"], [])


def test_the_kernels_overflow_reaches_all_and_a_subscriptions_only_itself(
    shared, tmp_path, monkeypatch
):
    quiet, busy = shared.subscribe(print), shared.subscribe(print)
    quiet.watch(str(tmp_path), inotify.DELETE)
    busy.watch(str(tmp_path), inotify.ATTRIB)
    flood(tmp_path, kernel_queue_size() + 2)
    assert (lost(quiet.read()), lost(busy.read())) == (True, True)
    monkeypatch.setattr(shared_inotify, "MOST_QUEUED", 10)
    flood(tmp_path, 20)
    assert (lost(quiet.read()), lost(busy.read())) == (False, True)


async def test_a_flood_while_the_loop_is_held_up_loses_nothing_and_waits_its_turn(shared, tmp_path):
    calls, done = [], asyncio.Event()

    def take_some():
        calls.append(len(busy.read(1000)))
        if not busy.queue:
            done.set()

    urgent = shared.subscribe(lambda: calls.append([event.name for event in urgent.read()]))
    busy = shared.subscribe(take_some)
    shared.start()
    shared.expect_floods()
    urgent.watch(str(tmp_path), inotify.DELETE)
    busy.watch(str(tmp_path), inotify.ATTRIB)
    half = kernel_queue_size() // 4 * 2
    for count in range(1, 4):
        flood(tmp_path, half)
        wait_for(lambda: sum(map(len, shared._unsorted)) == count * half * 32)  # noqa: B023
    os.unlink(tmp_path / "0")
    await done.wait()
    assert (calls[0], sum(calls[1:])) == (["0"], 3 * half)


async def test_a_lasting_flood_leaves_the_loop_a_turn_after_two_calls_at_most(shared, tmp_path):
    calls = []

    def fall_behind():
        calls[-1] += 1
        for _ in range(2):
            busy.read()
            flood(tmp_path, 2)
            wait_for(lambda: shared._unsorted)

    busy = shared.subscribe(fall_behind)
    shared.start()
    shared.expect_floods()
    busy.watch(str(tmp_path), inotify.ATTRIB)
    flood(tmp_path, 2)
    for _ in range(5):
        calls.append(0)
        await asyncio.sleep(0)
    assert 0 < max(calls) <= 2
