"""`--copy` on a disk that is too small, and on one that has reflinks."""

import os
import shutil

import pytest

from tests.support.workspaces import repository


def on_own_disk(machine, mount, script):
    """Runs a script in a mount namespace in which `mount` has put a disk at `disk`."""
    if os.getuid() != 0:
        pytest.skip("needs root")
    machine.folder("disk")
    env = {"XDG_STATE_HOME": machine.home / "disk/state", "BOX": machine.program[0]}
    env["PATH"] = f"{machine.env['PATH']}:/usr/sbin:/sbin"
    machine.write("script", f"{mount}\n{script}")
    return machine.shell("unshare --mount bash -e script", env=env)


def test_too_little_room_is_refused_and_nothing_is_left(one_machine):
    repository(one_machine, "small")
    repository(one_machine, untracked={f"data/{n}": os.urandom(100_000) for n in range(300)})
    done = on_own_disk(
        one_machine,
        "mount -t tmpfs -o size=20m none disk",
        "$BOX --copy shop --exec 'echo ran' || echo $?\n"
        "find disk -path '*copies/*' -o -name '*.pack' -o -name '*.draft'\n"
        "$BOX --copy small --exec 'cat README'",
    )
    assert done.stdout == "125\nshop\n"
    assert "cannot copy ~/shop into ~/disk/state/claude-box: No space left" in done.stderr


def test_with_reflinks_dependencies_take_no_room_and_still_part_when_written(one_machine):
    if not shutil.which("mkfs.xfs", path="/usr/sbin:/sbin:/usr/bin"):
        pytest.skip("needs mkfs.xfs")
    done = on_own_disk(
        one_machine,
        "truncate -s 600M image; mkfs.xfs -q image; mount -o loop image disk",
        "mkdir -p disk/shop/node_modules; cd disk/shop; yes | head -c 300M > node_modules/large\n"
        "$BOX --copy --exec 'echo x 1<> node_modules/large; head -n 2 node_modules/large'\n"
        "head -n 1 node_modules/large",
    )
    assert done.stdout == "x\ny\ny\n"
