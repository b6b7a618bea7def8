"""Where mounts go under the host layout, and how their paths are named."""

from pathlib import Path

import pytest

from claude_box.policy.layout import Bind, File, Link, Scratch
from claude_box.policy.mounts import Mount
from claude_box.policy.places import at_host_paths, in_the_way, name_of, place_of, relocated


def mounted(*sources, copies=False):
    targets = ("/workspace", *(f"/mnt/{Path(each).name}" for each in sources[1:]))
    mounts = [Mount(Path(s), t, True) for s, t in zip(sources, targets, strict=True)]
    return at_host_paths(mounts, copies=copies)


@pytest.mark.parametrize(
    ("sources", "places"),
    [
        ("/h/shop /mnt/c/lib /tmp/x /opt/app", "/h/shop /mnt/c/lib /tmp/x /opt/app"),
        ("/usr/src/app /tmp /opt /var", "/workspace /mnt/tmp /mnt/opt /mnt/var"),
        ("/mnt/data/shop /h/data", "/workspace /h/data"),
        ("/h/shop /workspace/lib", "/h/shop /mnt/lib"),
        ("/h/shop /h/shop/data /h", "/h/shop /mnt/data /h"),
    ],
)
def test_a_mount_moves_unless_the_box_needs_its_path(sources, places):
    assert [mount.place for mount in mounted(*sources.split())] == places.split()


def test_no_mount_is_placed_around_or_inside_a_copy():
    mounts = mounted("/h/shop", "/h", "/h/shop/data", copies=True)
    assert [mount.place for mount in mounts] == ["/h/shop", "/mnt/h", "/mnt/data"]


def test_a_path_is_named_by_the_innermost_mount():
    mounts = mounted("/h/code/shop", "/h/code")
    assert name_of(mounts, place_of(mounts, "/mnt/code/shop/a")) == "/workspace/a"
    assert name_of(mounts, "/h/code/shop2") == "/mnt/code/shop2"
    assert name_of(mounts, "/tmp/a") == "/tmp/a"


def test_nothing_but_a_mounts_own_guards_is_placed_in_it():
    mounts = mounted("/h/code/shop", "/h/code")
    given = [File(path, b"") for path in ("/workspace/a", "/mnt/code/shop/b", "/h/code/c", "/d")]
    assert list(relocated(mounts, given)) == [
        File("/h/code/shop/a", b""),
        File("/d", b""),
        Link("/workspace", "/h/code/shop"),
        Link("/mnt/code", "/h/code"),
    ]


def test_a_grant_or_a_stand_in_can_send_a_mount_back_to_its_name():
    shop, code = mounts = mounted("/h/code/old/shop", "/h/code")
    assert in_the_way(mounts, [Scratch("/h")], ["/mnt/code/.env"]) == set()
    assert in_the_way(mounts, [File("/h/code/a", b"")], []) == {code}
    assert in_the_way(mounts, [Bind(Path("/x"), "/h")], []) == {shop, code}
    assert in_the_way(mounts, [], ["/mnt/code/old"]) == {code}
