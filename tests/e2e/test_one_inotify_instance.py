"""A session's guards share one inotify instance and lose nothing by it. Tripwires have another."""

from tests.support.inotify import flood, instances, kernel_queue_size
from tests.support.processes import children_of
from tests.support.servers import wait_for
from tests.support.workspaces import DOTENV, LiveBox, alerts, repository, taints

GUARDS = ("--mask", ".env", "--snapshot")
FILES = {".env": DOTENV, "rows": "1\n", "build/0": "", "build/1": ""}


def family(pid):
    return [pid, *(each for child in children_of(pid) for each in family(child))]


def test_two_instances_serve_every_guard_and_tripwire_through_a_flood(one_machine):
    shop = repository(one_machine, untracked=FILES)
    box = LiveBox(one_machine, "--watch", "rows", *GUARDS, shop)
    box.wait_until_watching(shop / "build")
    assert len(instances(family(box.process.pid))) == 2
    touch = f"for n in range({3 * kernel_queue_size()}): os.utime(str(n % 2))"
    assert box.run(f"cd build; python3 -c 'import os\n{touch}'") == ""
    one_machine.shell("echo NEW_TOKEN=8f3a91c07be2 > draft; mv draft .env", cwd=shop)
    wait_for(lambda: "/workspace/.env " in box.run("cat /proc/self/mountinfo"))
    box.run("cat rows")
    box.finish()
    assert taints(one_machine) == [("secret", "/workspace/rows")]
    assert alerts(one_machine, "watch-limit") == []


def test_a_session_without_labels_takes_one_instance(one_machine):
    shop = repository(one_machine, untracked=FILES)
    box = LiveBox(one_machine, "--copy", *GUARDS, shop)
    box.run("echo TOKEN=8f3a91c07be2 > build/.env")
    wait_for(lambda: alerts(one_machine, "new-secret"))
    assert len(instances(family(box.process.pid))) == 1


def test_an_overflow_in_the_workspace_neither_taints_nor_hides_an_open(one_machine):
    shop = repository(one_machine, untracked=FILES)
    box = LiveBox(one_machine, "--watch", "rows", "--watch", ".env", shop)
    box.wait_until_watching(shop / "build")
    with box.supervisor_paused():
        flood(shop / "build", kernel_queue_size() + 2)
        box.run("cat rows")
    box.finish()
    assert one_machine.sessions()[0]["taint"] == [{"kind": "secret", "source": "/workspace/rows"}]


def test_a_box_cannot_hide_an_open_among_too_many_others(one_machine):
    shop = repository(one_machine, untracked=FILES)
    box = LiveBox(one_machine, "--watch", "rows", "--watch", "build", shop)
    opens = f"for n in range({kernel_queue_size() + 2}): open(str(n % 2)).close()"
    with box.supervisor_paused():
        assert box.run(f"(cd build; python3 -c '{opens}'); cat rows") == "1"
    box.finish()
    assert {"kind": "secret", "source": "/workspace/rows"} in one_machine.sessions()[0]["taint"]
