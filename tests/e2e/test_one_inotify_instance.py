"""A session takes one inotify instance, and its guards do not suffer from sharing it."""

from tests.support.inotify import flood, instances, kernel_queue_size
from tests.support.processes import children_of
from tests.support.servers import wait_for
from tests.support.workspaces import DOTENV, LiveBox, alerts, repository, taints

EVERY_GUARD = ("--watch", "rows", "--mask", ".env", "--snapshot")
FILES = {".env": DOTENV, "rows": "1\n", "build/0": "", "build/1": ""}


def family(pid):
    return [pid, *(each for child in children_of(pid) for each in family(child))]


def test_one_instance_serves_every_guard_through_a_flood(one_machine):
    shop = repository(one_machine, untracked=FILES)
    box = LiveBox(one_machine, *EVERY_GUARD, shop)
    box.wait_until_watching(shop / "build")
    assert len(instances(family(box.process.pid))) == 1
    touch = f"for n in range({3 * kernel_queue_size()}): os.utime(str(n % 2))"
    assert box.run(f"cd build; python3 -c 'import os\n{touch}'") == ""
    one_machine.shell("echo NEW_TOKEN=8f3a91c07be2 > draft; mv draft .env", cwd=shop)
    wait_for(lambda: "/workspace/.env " in box.run("cat /proc/self/mountinfo"))
    box.run("cat rows")
    box.finish()
    assert taints(one_machine) == [("secret", "/workspace/rows")]
    assert alerts(one_machine, "watch-limit") == []


def test_a_copy_takes_one_instance_too(one_machine):
    shop = repository(one_machine, untracked=FILES)
    box = LiveBox(one_machine, "--copy", *EVERY_GUARD, shop)
    box.run("echo TOKEN=8f3a91c07be2 > build/.env")
    wait_for(lambda: alerts(one_machine, "new-secret"))
    assert len(instances(family(box.process.pid))) == 1


def test_an_open_that_the_kernel_dropped_gives_an_alert_and_possible_taint(one_machine):
    shop = repository(one_machine, untracked=FILES)
    box = LiveBox(one_machine, "--watch", "rows", shop)
    box.wait_until_watching(shop / "build")
    with box.supervisor_paused():
        flood(shop / "build", kernel_queue_size() + 2)
        box.run("cat rows")
    assert "/workspace/rows may have been opened unseen" in box.finish()
    (taint,) = one_machine.sessions()[0]["taint"]
    assert (taint["source"], taint["certain"]) == ("/workspace/rows", False)
